package session

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/table"
)

// routedPrefix begins a target that a group remembers by its allow.
const routedPrefix = "tables matching "

// A ReadPlan is where a group is about to read.
type ReadPlan struct {
	From []offsets.Position
	// Until has the ends of a run that has any.
	Until map[offsets.Partition]int64
	// First is set before the group has rows.
	First bool
}

// PlanReading returns where a run would begin in partitions.
func (s *Session) PlanReading(
	ctx context.Context, t kafka.Topology, partitions []offsets.Partition, stored []offsets.State,
) (ReadPlan, error) {
	if len(stored) == 0 && len(partitions) > 0 {
		from, err := s.LocateStart(ctx, t, s.Kafka.Start, partitions)
		return ReadPlan{From: from, First: true}, err
	}
	next := NextOffsets(stored)
	return ReadPlan{From: list.Map(partitions, func(p offsets.Partition) offsets.Position { return t.Position(p, next[p]) })}, nil
}

// NextOffsets returns where the stored rows stand.
func NextOffsets(stored []offsets.State) map[offsets.Partition]int64 {
	next := make(map[offsets.Partition]int64, len(stored))
	for _, state := range stored {
		next[state.Partition] = state.Offset
	}
	return next
}

// CheckOtherGroups refuses to spoil a table that another group writes from the same partitions.
func (s *Session) CheckOtherGroups(ctx context.Context, named []*relation.Target, plan ReadPlan) error {
	others, err := s.Store.OtherRows(ctx, plan.From)
	if err != nil || len(others) == 0 {
		return err
	}
	targets, err := s.ExistingTargets(ctx, named)
	if err != nil {
		return err
	}
	ours := list.By(plan.From, offsets.Position.TopicPartition)
	for _, other := range others {
		at := ours[other.Partition]
		for _, target := range targets {
			if other.Cluster != at.ClusterID || !TakesTopic(target.Spec, other.Topic) {
				continue
			}
			if harm := plan.harm(target.Spec, at.Offset, other); harm != "" && isAmong(target.Table.Name, other.Targets) {
				return WrongSetup(fmt.Errorf("group %s also writes %s from %s, where it stands at offset %d, so group %s %s",
					other.Group, target.Table.Name, other.Partition, other.Offset, s.Group, harm))
			}
		}
	}
	return nil
}

// harm says, with the remedy, what an entry that reads from an offset would do to another group's rows, or returns "".
func (plan ReadPlan) harm(spec *table.Spec, from int64, other offsetstore.OtherRow) string {
	until, ends := plan.Until[other.Partition]
	races := other.Live && (plan.First || from < other.Offset)
	// A run that gets as far as a stopped group has made up for its old values.
	stopsShort := ends && from < until && until < other.Offset
	addsAll := (spec.Mode == table.Aggregate || spec.OnConflict == table.Reject) && spec.Where == ""
	switch {
	case spec.Mode.Idempotent() && spec.Version == "" && (races || stopsShort):
		return "could put old values over its newer ones; to mend the table, run " + RebuildCommand("TABLE") + " as that group. " +
			"Or write to another table, or give the entry a version, or read at least that far while the other is stopped"
	case addsAll && other.Live && plan.First && !ends:
		return "would write each new record a second time; write to another table, or start another instance of the same group"
	}
	return ""
}

// isAmong reports whether a table is among the targets that a group remembers, some of them as they were written.
func isAmong(name sqlname.Name, targets []string) bool {
	qualified, bare := name.String(), sqlname.Name{Table: name.Table}.String()
	return slices.ContainsFunc(targets, func(target string) bool {
		allow, routed := strings.CutPrefix(target, routedPrefix)
		if !routed {
			return target == qualified || target == bare
		}
		pattern, err := regexp.Compile(`^(?:` + allow + `)$`)
		return err == nil && (pattern.MatchString(qualified) || pattern.MatchString(bare))
	})
}
