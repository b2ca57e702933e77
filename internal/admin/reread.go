package admin

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/table"
)

// checkGoingBack notes what going back could do beyond doubling rows, and refuses to undo the work of another group.
func (m *mover) checkGoingBack(ctx context.Context, positions []offsets.Position) error {
	back := list.Filter(positions, func(to offsets.Position) bool {
		row := m.rows[to.Partition]
		return row != nil && to.Offset < row.Offset && m.topology.CheckIdentity(row.Position) == nil
	})
	if len(back) == 0 {
		return nil
	}
	if err := m.CheckOtherGroups(ctx, m.targets, session.ReadPlan{From: back}); err != nil {
		return err
	}
	cut, err := m.AtDeletedRecords(ctx, back)
	if err != nil {
		return err
	}
	if len(cut) > 0 {
		m.note("Warning: Kafka has deleted the records before the new offsets of %s. Keep the rows that those wrote: "+
			"nothing can write them again.",
			session.SomePartitions(cut))
	}
	targets, err := m.ExistingTargets(ctx, m.targets)
	if err != nil {
		return err
	}
	tables := catalog.New(m.Store, m.Tables)
	for entry := range m.Tables {
		spec := &m.Tables[entry]
		takes := func(to offsets.Position) bool { return session.TakesTopic(spec, to.Topic) }
		if !spec.Mode.Idempotent() || !slices.ContainsFunc(back, takes) {
			continue
		}
		for _, found := range list.Filter(targets, func(found *relation.Target) bool { return found.Spec == spec }) {
			// A table that only matches allow need not fit the entry, and then no record has reached it.
			target, err := tables.Target(ctx, entry, found.Table.Name)
			if err == nil {
				err = m.warnOfOldValues(ctx, target)
			}
			if session.Passing(err) {
				return err
			}
		}
	}
	return nil
}

func (m *mover) warnOfOldValues(ctx context.Context, target *relation.Target) error {
	hazard := rereadHazard(target)
	if hazard == "" {
		return nil
	}
	filled, err := session.HasRows(ctx, m.Pool, target.Table)
	if filled || err != nil {
		m.note("Warning: the rows of %s go back to old values on the way, and %s. "+
			"%s makes it right without that, and needs no move.", target.Table.Name, hazard, session.RebuildCommand(target.Table.Name.String()))
	}
	return err
}

// rereadHazard says how old records, applied among the present rows, could do other than they did at first.
func rereadHazard(target *relation.Target) string {
	const outcome = ", which holds the partition or makes a dead letter"
	t, spec := target.Table, target.Spec
	for _, unique := range t.Uniques {
		if !target.IsKey(unique) {
			return "those can collide with newer rows in " + unique.Name + outcome
		}
	}
	switch {
	case len(t.Referenced) > 0 && spec.OnDelete.Action == table.DeleteRow:
		return "an old delete can remove a row that others refer to again, which fails or cascades to them"
	case len(t.ForeignKeys) > 0:
		return "those can refer to rows that are gone" + outcome
	case spec.OnMissing == table.Reject && spec.OnDelete.Action == table.DeleteRow:
		return "an old update can miss a row that was deleted since" + outcome
	case t.Triggers:
		return "its triggers fire for each again"
	}
	return ""
}

// findMirrored doubts a position in another log whose first record is no newer than the last that was read: mirrors keep timestamps.
func (m *mover) findMirrored(ctx context.Context, positions []offsets.Position) error {
	var moved []offsets.Partition
	for _, to := range positions {
		if row := m.rows[to.Partition]; row != nil && row.RecordTime != nil && m.topology.CheckIdentity(row.Position) != nil {
			moved = append(moved, to.Partition)
		}
	}
	unread, err := m.Cluster.Bounds(ctx, moved, true)
	if err != nil {
		return err
	}
	for _, to := range positions {
		if log, found := unread[to.Partition]; found {
			unread[to.Partition] = kafka.Bounds{Low: to.Offset, High: log.High}
		}
	}
	firsts, err := m.Cluster.Sample(ctx, unread, len(unread), kafka.Oldest)
	var mirrored []offsets.Partition
	for _, rec := range firsts {
		partition := partitionOf(rec)
		if !rec.Timestamp.After(*m.rows[partition].RecordTime) && !slices.Contains(mirrored, partition) {
			mirrored = append(mirrored, partition)
		}
	}
	if len(mirrored) > 0 {
		m.note("The next records of %s are no newer than the last that were read in the former log, so they may be copies of those.",
			session.SomePartitions(mirrored))
		m.unsure = append(m.unsure, mirrored...)
	}
	return err
}
