package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/sequence"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// A round lasts up to the next failure.
type round struct {
	// sequencer is nil until the transaction topic is claimed.
	sequencer *sequence.Sequencer
	// spoilt ends the round once the writer is free.
	spoilt bool
	// movedAt is when a step was last made or written, and readyAt when the oldest that waits was made.
	movedAt, readyAt time.Time
	// full is set while the records that wait for their turn fill their room, and no more are needed.
	full bool
	// suspended has, for each partition that has taken more than its share of that room, the size at which it is read again.
	suspended map[*member]int
	// written has the partitions that the open transaction has moved.
	written map[offsets.Partition]txsink.Cursor
	// measureAt is the earliest time to ask for the logs' ends.
	measureAt time.Time
}

func (r *round) patience(now time.Time) sequence.Patience {
	switch waited := now.Sub(r.movedAt); {
	case waited >= overdueAfter:
		return sequence.Overdue
	case waited >= scoutAfter:
		return sequence.Scouting
	case waited >= stalledAfter:
		return sequence.Stalled
	}
	return sequence.Moving
}

// joinMembers gives the sequencer the partitions that have been claimed, and reports whether that is all of them.
func (w *worker) joinMembers() bool {
	o := w.ordering
	if m := w.members[o.markers]; o.sequencer == nil && m != nil && w.isReadable(m) {
		var state sequence.State
		_ = json.Unmarshal([]byte(m.Cursor().Sequence), &state) // There is none at first.
		o.round = round{sequencer: sequence.New(o.memory, w.startOf(m), state, w.service.wantsTopic), movedAt: w.now, suspended: map[*member]int{}}
		o.sequencer.RowsLast = o.rowsLast
	}
	whole, present := true, 0
	for _, m := range w.members {
		joined := false
		if o.sequencer != nil {
			joined, _ = o.sequencer.Has(m.name)
		}
		switch readable := w.isReadable(m); {
		case joined:
			o.spoilt, present = o.spoilt || !readable, present+1
		case readable && m.name.Topic == o.markers.Topic && m.name != o.markers:
			w.letGo(m)
			m.Failed(hold.Errorf(hold.Setup, "%w", session.ErrManyMarkerPartitions), false, w.now)
			w.update(m)
			whole = false
		case readable && o.sequencer != nil:
			o.sequencer.Join(w.startOf(m))
			present++
		case readable:
		case m.InHand():
			w.letGo(m)
			w.update(m)
			whole = false
		case m.Status().Phase == partition.Standby && o.sequencer != nil:
			// Whoever has the transaction topic must have all.
			m.Assigned(offsetstore.DisplaceAny)
			w.update(m)
			fallthrough
		default:
			whole = false
		}
	}
	// A partition that has been released takes the round with it.
	o.spoilt = o.spoilt || o.sequencer != nil && present < o.sequencer.Partitions()
	return whole
}

// isReadable reports whether a partition's records follow its cursor. If they end at a failure, that counts once it is their turn.
func (w *worker) isReadable(m *member) bool {
	switch m.Status().Phase {
	case partition.Reading, partition.Throttled, partition.Finished:
		return true
	case partition.Claiming:
		failed := false
		if s := w.ordering.sequencer; s != nil {
			_, failed = s.Has(m.name)
		}
		fails := func(p *piece) bool { return p.member == m && p.chunk != nil && p.chunk.Err != nil }
		return m.InHand() && (failed || slices.ContainsFunc(w.queue.pieces, fails))
	}
	return false
}

func (w *worker) startOf(m *member) sequence.Start {
	cursor := m.Cursor()
	return sequence.Start{Partition: m.name, Offset: cursor.Offset, Until: w.service.endOf(m.name), RejectThrough: cursor.RejectThrough}
}

func (s *service) wantsTopic(topic string) bool { return s.Kafka.Wants(topic, 0) }

// failInOrder ends the round at a fault of the sequencer's.
func (w *worker) failInOrder(fault *sequence.Fault) {
	cause := w.service.blameOutcomes(map[offsets.Partition]txsink.Outcome{fault.Partition: {Err: fault.Err}})[fault.Partition]
	w.rollBack(func() { w.endRound(fault.Partition, fault.Err, cause) })
}

// endSpoiltRound ends a round that has been spoilt, once the writer is free and no table is being changed.
func (w *worker) endSpoiltRound() {
	if !w.ordering.spoilt || w.usual.busy {
		return
	}
	w.rollBack(func() {
		if w.stopping || !slices.ContainsFunc(w.queue.pieces, func(p *piece) bool { return p.waitsTurn }) {
			w.endRound(offsets.Partition{}, nil, nil)
		}
	})
}

// rollBack gives up the open transaction, if there is one, and then goes on.
func (w *worker) rollBack(then func()) {
	if !w.queue.frozen {
		then()
		return
	}
	w.usual.busy = true
	w.start(func() func() {
		ctx, cancel := context.WithTimeout(w.work, choreTimeout)
		defer cancel()
		w.ordering.writer.Rollback(ctx)
		return func() {
			w.usual.busy, w.queue.frozen = false, false
			then()
		}
	})
}

// endRound sends every partition back to its row. The one that has met err, if any, rests first, and shows cause.
func (w *worker) endRound(failed offsets.Partition, err error, cause *hold.Error) {
	o := w.ordering
	sequencer := o.sequencer
	o.round = round{}
	if cause != nil && (cause.Reason == hold.ForeignKeyWait || cause.Reason == hold.BadRecord) {
		o.rowsLast = !o.rowsLast
	}
	for _, m := range w.members {
		if joined, _ := sequencer.Has(m.name); !joined {
			continue
		}
		w.letGo(m)
		if m.name == failed && !isOutdated(err) {
			m.Failed(cause, errors.Is(err, errSuspectGap), w.now)
		}
		w.update(m)
	}
}

func (w *worker) letGo(m *member) {
	w.queue.drop(func(p *piece) bool { return p.member == m })
	m.Suspend(false)
	m.Outdated()
}
