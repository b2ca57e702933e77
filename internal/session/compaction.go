package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/table"
)

// Compaction removes a tombstone delete.retention.ms after it was written, at the
// earliest, and leaves only offsets without records. Transactions leave such gaps
// too. So a gap is lost data only if the unread offsets may be older than that.

// catchUpSlack allows for a running instance measuring the logs' ends only now and then.
const catchUpSlack = 30 * time.Second

// appliesDeletes reports whether a tombstone of a topic may change an entry's table.
func appliesDeletes(spec *table.Spec, topic string) bool {
	return spec.Mode.Idempotent() && spec.OnDelete.Action != table.Ignore && TakesTopic(spec, topic)
}

func (c *Pipeline) AppliesDeletes(topic string) bool {
	return slices.ContainsFunc(c.Tables, func(spec table.Spec) bool { return appliesDeletes(&spec, topic) })
}

// GapsSafeUntil returns the time up to which no gap from a position on can hide a delete.
func (s *Session) GapsSafeUntil(ctx context.Context, at offsets.Position) (time.Time, error) {
	askAgain := time.Now().Add(kafka.CompactionRefresh)
	if !s.AppliesDeletes(at.Topic) {
		return askAgain, nil
	}
	compaction, err := s.Cluster.Compaction(ctx, at.Topic)
	if err != nil || !compaction.Enabled {
		return askAgain, err
	}
	safe := s.CatchUps.latest(at).Add(max(compaction.DeleteRetention, catchUpSlack))
	if time.Now().After(safe) {
		since, err := s.unreadSince(ctx, at)
		if err != nil {
			return time.Time{}, err
		}
		safe = since.Add(compaction.DeleteRetention)
	}
	return slices.MinFunc([]time.Time{safe, askAgain}, time.Time.Compare), nil
}

// unreadSince returns a time that no record from a position on is older than, which may be zero.
func (s *Session) unreadSince(ctx context.Context, at offsets.Position) (time.Time, error) {
	since, err := s.Store.UnreadSince(ctx, at.Partition)
	if err != nil {
		return time.Time{}, err
	}
	if since != nil {
		return *since, nil
	}
	// Someone else has read up to here, as before an import.
	logs, err := s.Cluster.Bounds(ctx, []offsets.Partition{at.Partition}, false)
	if err != nil {
		return time.Time{}, err
	}
	logs[at.Partition] = kafka.Bounds{Low: logs[at.Partition].Low, High: at.Offset}
	before, err := s.Cluster.Sample(ctx, logs, 1, kafka.Newest)
	if len(before) == 0 {
		return time.Time{}, err
	}
	return before[0].Timestamp, nil
}

// CheckDeletes returns a [kafka.Loss] if a position is at a gap that may hide a delete.
func (s *Session) CheckDeletes(ctx context.Context, topology kafka.Topology, at offsets.Position) error {
	safe, err := s.GapsSafeUntil(ctx, at)
	if err != nil || time.Now().Before(safe) {
		return err
	}
	end, err := s.Cluster.GapEnd(ctx, at)
	if err != nil || end == at.Offset {
		return err
	}
	return &kafka.Loss{
		Cause: fmt.Sprintf("offsets %d to %d have no records, and may have gone unread for longer than the topic's delete.retention.ms, "+
			"so compaction may have removed deletes, there or later, whose rows would stay", at.Offset, end-1),
		Remedy: "to find those rows, let a new group load an empty table from the topic, and compare the two",
		Resume: new(topology.Position(at.Partition, end)),
	}
}

// AcceptGaps notes that no delete which partitions have lost so far matters.
func (s *Session) AcceptGaps(ctx context.Context, partitions ...offsets.Partition) error {
	var catchUps []offsetstore.CatchUp
	for _, partition := range partitions {
		catchUp := offsetstore.CatchUp{Partition: partition, At: time.Now()}
		s.CatchUps.setReached(catchUp)
		catchUps = append(catchUps, catchUp)
	}
	return s.StoreCatchUps(ctx, catchUps)
}

// AcceptGapsOfEmptyTables is AcceptGaps for those of partitions whose deletes have no row to remove.
func (s *Session) AcceptGapsOfEmptyTables(ctx context.Context, named []*relation.Target, partitions []offsets.Partition) error {
	partitions = list.Filter(partitions, func(p offsets.Partition) bool { return s.AppliesDeletes(p.Topic) })
	if len(partitions) == 0 {
		return nil
	}
	targets, err := s.ExistingTargets(ctx, named)
	if err != nil {
		return err
	}
	for _, target := range targets {
		feeds := func(p offsets.Partition) bool { return appliesDeletes(target.Spec, p.Topic) }
		if !slices.ContainsFunc(partitions, feeds) {
			continue
		}
		filled, err := HasRows(ctx, s.Pool, target.Table)
		if err != nil {
			return err
		}
		if filled {
			partitions = slices.DeleteFunc(partitions, feeds)
		}
	}
	return s.AcceptGaps(ctx, partitions...)
}

func (s *Session) StoreCatchUps(ctx context.Context, catchUps []offsetstore.CatchUp) error {
	return s.Store.NoteCatchUps(ctx, slices.DeleteFunc(catchUps, func(c offsetstore.CatchUp) bool { return !s.AppliesDeletes(c.Topic) }))
}
