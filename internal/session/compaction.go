package session

import (
	"context"
	"fmt"
	"slices"
	"sync"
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

// CatchUps follows, for each partition, the latest time up to which its records
// have been written. It compares the log's measured ends with the stored offset,
// so that time also advances in a partition that is idle, or always somewhat behind.
type CatchUps struct {
	mu         sync.Mutex
	partitions map[offsets.Partition]*catchingUp
}

type catchingUp struct {
	stored int64
	// ahead is the oldest measured end that stored has yet to reach, if any.
	ahead   *offsetstore.CatchUp
	reached offsetstore.CatchUp
}

func (c *CatchUps) update(partition offsets.Partition, change func(*catchingUp)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.partitions == nil {
		c.partitions = map[offsets.Partition]*catchingUp{}
	}
	p := c.partitions[partition]
	if p == nil {
		p = &catchingUp{stored: -1}
		c.partitions[partition] = p
	}
	change(p)
	if p.ahead != nil && p.stored >= p.ahead.Offset {
		if p.ahead.At.After(p.reached.At) {
			p.reached = *p.ahead
		}
		p.ahead = nil
	}
}

// SetEnds takes the ends that logs had at some moment after askedAt.
func (c *CatchUps) SetEnds(logs map[offsets.Partition]kafka.Bounds, askedAt time.Time) {
	for partition, log := range logs {
		c.update(partition, func(p *catchingUp) {
			if p.ahead == nil || log.High <= p.ahead.Offset {
				p.ahead = &offsetstore.CatchUp{Partition: partition, Offset: log.High, At: askedAt}
			}
		})
	}
}

func (c *CatchUps) SetStored(partition offsets.Partition, offset int64) {
	c.update(partition, func(p *catchingUp) { p.stored = offset })
}

func (c *CatchUps) setReached(catchUp offsetstore.CatchUp) {
	c.update(catchUp.Partition, func(p *catchingUp) { p.reached = catchUp })
}

// latest returns the time for a reader at a position, which is zero if it has gone back to before what was reached.
func (c *CatchUps) latest(at offsets.Position) (latest time.Time) {
	c.update(at.Partition, func(p *catchingUp) {
		if at.Offset >= p.reached.Offset {
			latest = p.reached.At
		}
	})
	return latest
}

func (c *CatchUps) All() (reached []offsetstore.CatchUp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		if !p.reached.At.IsZero() {
			reached = append(reached, p.reached)
		}
	}
	return reached
}
