package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/internal/checkpoint"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
)

// An Origin is where another job has left its offsets: a [FromGroup], a
// [FromCheckpoint] or a [FromTable].
type Origin interface {
	// read also tells the mover what the history and the operator should know.
	read(ctx context.Context, m *mover) (nextOffsets, error)
}

// ImportOffsets is [Admin.SetOffsets] to where another job, now stopped, has
// got. Each configured partition that holds records needs an offset, from there
// or stored already.
func (a Console) ImportOffsets(ctx context.Context, origin Origin, options MoveOptions) (MovePlan, error) {
	return a.moveOffsets(ctx, options, func(m *mover) (nextOffsets, error) {
		m.imported = true
		next, err := origin.read(ctx, m)
		if err != nil {
			return nil, err
		}
		var unread []offsets.Partition
		for _, partition := range slices.SortedFunc(maps.Keys(next), offsets.Partition.Compare) {
			if !m.Kafka.Wants(partition.Topic, partition.Number) {
				unread = append(unread, partition)
				delete(next, partition)
			} else if next[partition] < 0 || !m.topology.Has(partition) {
				return nil, fmt.Errorf("%w: %s has no offset %d in %s; check that the other job read this cluster",
					kafka.ErrPosition, partition, next[partition], m.Kafka)
			}
		}
		if len(unread) > 0 {
			m.note("The other job also read %s, which this configuration does not.", session.SomePartitions(unread))
		}
		if len(next) == 0 {
			return nil, fmt.Errorf("%w: the other job has left no offset for any partition that this configuration reads; "+
				"check its name, and kafka.topics", kafka.ErrPosition)
		}
		return next, m.addEmpty(ctx, next)
	})
}

// addEmpty adds the partitions that have no offset because they hold nothing to read.
func (m *mover) addEmpty(ctx context.Context, next nextOffsets) error {
	bounds, err := m.Cluster.Bounds(ctx, m.partitions, false)
	for _, state := range m.stored {
		delete(bounds, state.Partition)
	}
	for partition, log := range bounds {
		if _, found := next[partition]; !found && log.Low == log.High {
			next[partition] = log.Low
		}
	}
	return err
}

func (m *mover) note(format string, args ...any) {
	m.plan.Notes = append(m.plan.Notes, fmt.Sprintf(format, args...))
}

// FromGroup is the name of a Kafka consumer group that has no members left.
type FromGroup string

func (g FromGroup) read(ctx context.Context, m *mover) (nextOffsets, error) {
	m.why = fmt.Sprintf("imported from Kafka group %s", g)
	m.note("If the job crashed, its commits trail its writes, and the difference is written again. " +
		"To be sure, start it and stop it cleanly.")
	return m.Cluster.Committed(ctx, string(g))
}

// FromCheckpoint is the checkpoint folder of a Spark Structured Streaming query.
type FromCheckpoint string

func (dir FromCheckpoint) read(ctx context.Context, m *mover) (nextOffsets, error) {
	found, err := checkpoint.Read(string(dir))
	if err != nil {
		return nil, err
	}
	m.why = fmt.Sprintf("imported from batch %d of Spark checkpoint %q", found.Batch, dir)
	m.note("Batch %d is the last that Spark committed.", found.Batch)
	logs, err := m.Cluster.Bounds(ctx, m.partitions, false)
	if err != nil {
		return nil, err
	}
	var begun []offsets.Partition
	for _, partition := range m.partitions {
		next, read := found.Committed[partition]
		if found.Begun[partition] > next {
			begun = append(begun, partition)
		}
		if read && logs[partition].High > next {
			m.unsure = append(m.unsure, partition)
		}
	}
	if len(m.unsure) > 0 {
		m.note("Records follow in %s. Under Trigger.RealTime, Trigger.Continuous or asynchronous progress tracking, Spark may have "+
			"written some of them, and its checkpoint does not tell whether it ran so. Otherwise only a batch that was begun can have.",
			session.SomePartitions(m.unsure))
	}
	m.unsure = append(m.unsure, begun...)
	if len(begun) > 0 {
		m.note("A later batch was begun, and may have written records of %s up to %s. To be sure, let Spark finish it, and import again.",
			session.SomePartitions(begun), nextOffsets(found.Begun).position())
	}
	if found.Stateful {
		m.note("The query keeps state. What it has read but not yet written, such as an open window, is not carried over.")
	}
	return found.Committed, nil
}
