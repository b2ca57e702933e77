package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// Idle partitions look at their rows when those have changed, and otherwise after one of these times.
const (
	// soonGlance follows a look that had to leave some out.
	soonGlance = time.Second
	lateGlance = 15 * time.Second
)

// A claimer does a worker's work on kafka_offsets that is not a commit, one step at a time. So a hold is saved before the next claim reads it.
type claimer struct {
	busy     bool
	holds    []offsetstore.Hold
	claims   []*member
	glanceAt time.Time
	// changes is the service's count at the last glance.
	changes int64
}

func (w *worker) claim() {
	c := &w.claimer
	var step func() (finish func())
	switch {
	case c.busy:
		return
	case len(c.holds) > 0:
		step, c.holds = w.saveHolds(c.holds), nil
	case (w.now.After(c.glanceAt) || c.changes != w.service.changes.Load()) && !w.stopping:
		c.changes, c.glanceAt = w.service.changes.Load(), w.now.Add(lateGlance)
		step = w.glance()
	case len(c.claims) > 0:
		step, c.claims = w.claimRows(c.claims), nil
	default:
		return
	}
	c.busy = true
	w.start(func() func() {
		finish := step()
		return func() {
			c.busy = false
			finish()
		}
	})
}

func (w *worker) saveHolds(holds []offsetstore.Hold) func() func() {
	return func() func() {
		ctx, cancel := context.WithTimeout(w.work, choreTimeout)
		defer cancel()
		if err := w.service.Store.SetHolds(ctx, w.service.Sink.Owner, holds); err != nil {
			w.service.warn("saving holds", err) // The next claim sees that the row differs.
		}
		return func() {}
	}
}

// glance finds the idle partitions that should be claimed again. Those with records in hand are left to their commit's guard.
func (w *worker) glance() func() func() {
	s, stood := w.service, map[offsets.Partition]int64{}
	for name, m := range w.members {
		if m.Idle() {
			stood[name] = m.Cursor().Offset
		} else {
			w.claimer.glanceAt = w.now.Add(soonGlance)
		}
	}
	return func() func() {
		if len(stood) == 0 {
			return func() {}
		}
		ctx, cancel := context.WithTimeout(w.reading, choreTimeout)
		defer cancel()
		glances, err := s.Store.Glance(ctx, s.Sink.Owner, slices.Collect(maps.Keys(stood)))
		if err != nil && s.blame("reading the stored offsets", offsets.Partition{}, err) == nil {
			return func() {}
		}
		// After any other failure the rows count as gone, and their claim says what is wrong.
		rows := list.By(glances, offsetstore.Glance.TopicPartition)
		return func() {
			topology := s.topology.Load()
			for name, offset := range stood {
				if m := w.members[name]; m != nil {
					m.Glanced(offset, rows[name], topology.CheckIdentity(m.Cursor().Position) == nil)
					w.update(m)
				}
			}
		}
	}
}

// claimRows claims some members' rows, and tells each how that went.
func (w *worker) claimRows(members []*member) func() func() {
	claims := list.Map(members, func(m *member) *claim {
		request, probe := m.Request()
		held := m.Status().Hold
		return &claim{Request: request, probe: probe, lostItsRow: held != nil && held.Reason == string(hold.MissingOffset)}
	})
	return func() func() {
		ctx, cancel := context.WithTimeout(w.reading, choreTimeout)
		defer cancel()
		w.service.claim(ctx, claims)
		return func() { w.claimed(members, claims) }
	}
}

func (w *worker) claimed(members []*member, claims []*claim) {
	taken, displaced := 0, 0
	for i, m := range members {
		c := claims[i]
		if c.row != nil {
			wasOurs := c.row.Owner == w.service.Sink.Owner
			if !wasOurs {
				taken++
			}
			m.Granted(*c.row, wasOurs)
			m.gapsSafeUntil = time.Time{}
		}
		switch {
		case c.failed:
			m.ClaimFailed(c.hold, c.row != nil, w.now)
		case c.row != nil:
			m.Checked(c.logEnd)
		default:
			if m.Status().Owned || c.Force != offsetstore.DisplaceNone {
				displaced++
			}
			m.Denied()
		}
		// The client remembers the old log's leader epochs, and would wait for them.
		w.fetcher.spoilt = w.fetcher.spoilt || c.passedLoss
		w.update(m)
	}
	if taken > 0 {
		w.service.monitor.metrics.takeovers.Add(float64(taken))
		w.service.log.Info("claimed", "partitions", taken)
	}
	if displaced > 0 {
		w.service.log.Info("standing by: another instance has the partitions", "partitions", displaced)
	}
}
