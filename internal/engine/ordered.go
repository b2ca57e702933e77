package engine

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/sequence"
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
	joined := func(m *member) bool { has, _ := s.Has(m.name); return has }
	for _, chunk := range w.queue.take(joined, load{math.MaxInt, math.MaxInt, math.MaxInt}) {
		s.Add(chunk, w.room()/len(w.members))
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
	// The wait may have ended the round.
	if o.sequencer == s && s.NeedsEnds() {
		w.measureEnds()
	}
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
			c.pace.learn(len(cut.Steps)+cut.Left, report) // A full batch falls short of its limit by a part of a transaction.
			for name, outcome := range report.Outcomes {
				// One that had nothing in hand may have been released meanwhile.
				if m := w.members[name]; m != nil {
					m.Committed(outcome.Cursor)
				}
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
