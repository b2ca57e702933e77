package session

import (
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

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
