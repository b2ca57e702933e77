package engine

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/sequence"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

const (
	scoutAfter = time.Second
	// overdueAfter is when what has not come is a hold, unless there are records left to scout, for up to longestScouting.
	overdueAfter    = 5 * time.Second
	longestScouting = 2 * time.Minute
)

// An ordering is how the one worker of a pipeline with a transaction topic commits. After any
// failure it lets go of every record, and all partitions go back to their rows.
type ordering struct {
	markers offsets.Partition
	memory  *sequence.Memory
	writer  *txsink.OrderedWriter
	// rowsLast changes each time that a row has lacked its parent.
	rowsLast bool
	round
}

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
	// paused has, for each partition that has taken more than its share of that room, the size at which it is read again.
	paused map[*member]int
	// written has the partitions that the open transaction has moved.
	written map[offsets.Partition]txsink.Cursor
	// measureAt is the earliest time to ask for the logs' ends.
	measureAt time.Time
}

func newOrdering(s *service) *ordering {
	if s.Kafka.TransactionTopic == "" {
		return nil
	}
	markers := offsets.Partition{Topic: s.Kafka.TransactionTopic}
	return &ordering{markers: markers, memory: sequence.NewMemory(), writer: s.Sink.NewOrderedWriter(markers)}
}

// commitInOrder passes the staged chunks through the sequencer, and hands the writer what is due.
func (w *worker) commitInOrder() {
	o, c := w.ordering, &w.usual
	whole := w.joinMembers()
	s := o.sequencer
	if s == nil {
		return
	}
	room := w.service.Batch.MaxBytes
	joined := func(m *member) bool { has, _ := s.Has(m.name); return has }
	for _, chunk := range w.queue.take(joined, load{math.MaxInt, math.MaxInt, math.MaxInt}) {
		s.Add(chunk, 2*room/len(w.members))
	}
	if o.spoilt || !whole {
		o.movedAt = w.now
		w.shareRoom(false)
		w.endSpoiltRound()
		return
	}

	limit, patience := c.pace.limit(), o.patience(w.now)
	moved, starved := s.Advance(limit.records, limit.bytes, patience)
	if s.Spoilt() {
		o.spoilt = true
		w.endSpoiltRound()
		return
	}
	if moved {
		w.fetchAgain(s.EndScouting())
	}
	units, records, bytes := s.Ready()
	if moved || c.busy || units > 0 {
		o.movedAt, patience = w.now, sequence.Moving
	}
	if units == 0 || o.readyAt.IsZero() {
		o.readyAt = w.now
	}
	w.shareRoom(starved)
	ready := readiness{load: load{records: records, bytes: bytes}, oldest: o.readyAt, growing: len(w.queue.pieces) > 0}
	switch due := c.pace.dueAt(ready, w.fetcher.backlog); {
	case c.busy:
	case !starved || units > 0 && !due.After(w.now):
		w.writeCut(s.Cut())
	case units > 0:
		w.wakeBy(due)
	default:
		w.waitInOrder(patience)
	}
	if s.NeedsEnds() {
		w.measureEnds()
	}
}

// fetchAgain takes some partitions' fetches back. What they have in hand before that stays.
func (w *worker) fetchAgain(positions []offsets.Position) {
	for _, from := range positions {
		m := w.members[from.Partition]
		w.queue.drop(func(p *piece) bool { return p.member == m })
		m.Dropped(from.Offset)
		w.update(m)
	}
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

// waitInOrder acts on a sequencer that has nothing to write.
func (w *worker) waitInOrder(patience sequence.Patience) {
	o, s := w.ordering, w.ordering.sequencer
	fault := s.Stuck()
	switch {
	case s.Finished():
		w.service.finish(errFinished)
	case patience == sequence.Moving:
	case w.queue.frozen && slices.ContainsFunc(w.queue.pieces, func(p *piece) bool { return p.waitsTurn }):
		// A table must change, which the open transaction's own lock forbids. The round ends once it has.
		o.spoilt = true
		w.endSpoiltRound()
	case fault != nil && (patience < sequence.Overdue || !s.Scouts() || w.now.Sub(o.movedAt) > longestScouting):
		w.failInOrder(fault)
	}
	w.wakeBy(w.now.Add(tick << patience))
}

// joinMembers gives the sequencer the partitions that have been claimed, and reports whether that is all of them.
func (w *worker) joinMembers() (whole bool) {
	o := w.ordering
	if m := w.members[o.markers]; o.sequencer == nil && m != nil && w.isReadable(m) {
		var state sequence.State
		_ = json.Unmarshal([]byte(m.Cursor().Sequence), &state) // There is none at first.
		o.round = round{sequencer: sequence.New(o.memory, w.startOf(m), state, w.service.wantsTopic), movedAt: w.now, paused: map[*member]int{}}
		o.sequencer.RowsLast = o.rowsLast
	}
	whole = true
	for _, m := range w.members {
		joined := false
		if o.sequencer != nil {
			joined, _ = o.sequencer.Has(m.name)
		}
		switch readable := w.isReadable(m); {
		case joined:
			o.spoilt = o.spoilt || !readable
		case readable && m.name.Topic == o.markers.Topic && m.name != o.markers:
			w.letGo(m)
			m.Failed(hold.Errorf(hold.Setup, "%w", session.ErrManyMarkerPartitions), false, w.now)
			w.update(m)
			whole = false
		case readable && o.sequencer != nil:
			o.sequencer.Join(w.startOf(m))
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
		return m.InHand() && (failed || slices.ContainsFunc(w.queue.pieces, func(p *piece) bool { return p.member == m && p.chunk != nil && p.chunk.Err != nil }))
	}
	return false
}

func (w *worker) startOf(m *member) sequence.Start {
	return sequence.Start{Partition: m.name, Offset: m.Cursor().Offset, Until: w.service.endOf(m.name), RejectThrough: m.Cursor().RejectThrough}
}

func (s *service) wantsTopic(topic string) bool { return s.Kafka.Wants(topic, 0) }

// shareRoom keeps the records that wait for their turn within about two batches. While the
// sequencer lacks some, it stops the partitions that are ahead, so that the others can be fetched.
func (w *worker) shareRoom(starved bool) {
	o, room, total := w.ordering, w.service.Batch.MaxBytes, 0
	sizes := make(map[*member]int, len(w.members))
	for _, m := range w.members {
		if joined, _ := o.sequencer.Has(m.name); joined {
			sizes[m] = o.sequencer.Size(m.name)
			total += sizes[m]
		}
	}
	o.full = total >= room && !starved && !o.spoilt
	scouting := o.patience(w.now) >= sequence.Scouting && o.sequencer.Awaits()
	for m, size := range sizes {
		resumeAt, paused := o.paused[m]
		switch {
		case paused && (size <= resumeAt || scouting):
			delete(o.paused, m)
		case !paused && !scouting && total >= room && !o.full && size > room/len(sizes):
			o.paused[m] = size / 2
		default:
			continue
		}
		m.Pause(!paused)
		w.update(m)
	}
}

// measureEnds finds out where the logs end, and which there are.
func (w *worker) measureEnds() {
	o, s := w.ordering, w.service
	if w.now.Before(o.measureAt) {
		w.wakeBy(o.measureAt)
		return
	}
	sequencer, known := o.sequencer, make([]offsets.Partition, 0, len(w.members))
	for name := range w.members {
		known = append(known, name)
	}
	o.measureAt = w.now.Add(choreTimeout)
	w.start(func() func() {
		ctx, cancel := context.WithTimeout(w.reading, choreTimeout)
		defer cancel()
		ends, err := s.endsOf(ctx, known)
		_ = s.blame("asking Kafka for offsets", offsets.Partition{}, err) // The claims find any fault that lasts.
		return func() {
			if o.sequencer != sequencer {
				return
			}
			if o.measureAt = w.now.Add(tick); err == nil {
				sequencer.SetEnds(ends)
			}
		}
	})
}

// endsOf measures some partitions, and any others that are then there to be read.
func (s *service) endsOf(ctx context.Context, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	if s.Replay != nil {
		return s.until, nil // A replay ends where the group stands, between transactions.
	}
	for {
		logs, err := s.Cluster.Bounds(ctx, partitions, true)
		if err != nil {
			return nil, err
		}
		ends := make(map[offsets.Partition]int64, len(logs))
		for name, log := range logs {
			ends[name] = log.High
		}
		if !s.Until.IsZero() {
			return ends, nil
		}
		if _, partitions, err = s.Cluster.Discover(ctx, s.RelayTopic); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(partitions, func(name offsets.Partition) bool { _, found := ends[name]; return !found }) {
			return ends, nil
		}
	}
}

// writeCut has a cut written, and acts on its outcome.
func (w *worker) writeCut(cut sequence.Cut) {
	o, c, s := w.ordering, &w.usual, w.service
	cursors := map[offsets.Partition]txsink.Cursor{o.markers: w.members[o.markers].Cursor()}
	batch := txsink.Batch{Cursors: cursors}
	seen := map[*stage.Chunk]bool{}
	for _, step := range cut.Steps {
		if chunk := step.Chunk; !seen[chunk] {
			seen[chunk], cursors[chunk.Partition] = true, w.members[chunk.Partition].Cursor()
		}
		if step.Index == step.Chunk.Len()-1 {
			batch.Chunks = append(batch.Chunks, step.Chunk)
		}
	}
	for name := range o.written {
		cursors[name] = w.members[name].Cursor()
	}
	o.written = nil
	if len(cut.Units) == 0 {
		o.written = maps.Clone(cursors)
	}
	c.busy, c.pace.startedAt, w.queue.frozen, o.readyAt = true, w.now, w.queue.frozen || len(cut.Units) == 0, time.Time{}
	w.start(func() func() {
		report := s.write(w.work, batch, func(verified func() error) txsink.Report {
			return o.writer.Commit(w.work, cut, maps.Clone(cursors), verified)
		})
		holds := s.blameOutcomes(report.Outcomes)
		return func() {
			c.busy, c.endedAt, o.movedAt, w.queue.frozen = false, w.now, w.now, len(cut.Units) == 0
			c.pace.learn(len(cut.Steps), report)
			for name, outcome := range report.Outcomes {
				w.members[name].Committed(outcome.Cursor)
			}
			for name, outcome := range report.Outcomes {
				if outcome.Err != nil {
					w.queue.frozen = false
					w.endRound(name, outcome.Err, holds[name])
				}
			}
			for name := range report.Outcomes {
				if m := w.members[name]; m != nil {
					w.update(m)
				}
			}
		}
	})
}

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
	m.Pause(false)
	m.Outdated()
}
