package txsink

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/record"
)

// An attempt is the part of a batch that one transaction tries to commit.
type attempt struct {
	// start and end bound its entries.
	start, end int
	// spans are those that move, each with its step.
	spans   []*span
	targets []*relation.Target
	// letters become dead letters. reread may have one from an earlier reading.
	letters, reread []*entry
	// approve, if set, runs before the writes, and can forbid them.
	approve func(context.Context, pgx.Tx) error
	// rows, if set, are written in place of the records' own, and meet no hook.
	rows []relation.Row
}

// commit writes the entries in [start, end) with their offsets and dead
// letters. An attempt that ends the batch also takes each span to its end.
func (w *Writer) commit(ctx context.Context, start, end int) error {
	a := w.tally(start, end)
	if len(a.spans) == 0 {
		return nil
	}
	steps := list.Map(a.spans, func(s *span) offsetstore.Step { return s.step })
	err := w.transact(ctx, a,
		func(statements *pgx.Batch) {
			w.Store.Advance(statements, w.Owner, steps)
			if len(w.batch.Rewinds) > 0 && steps[0].Applied > 0 {
				w.Store.Rewind(statements, w.batch.Rewinds, "back to a truncate on "+steps[0].String())
			}
		},
		func(ctx context.Context, tx pgx.Tx) error {
			if err := w.storeLetters(ctx, tx, a); err != nil {
				return w.holdLetters(err, a)
			}
			return w.verify()
		})
	if err != nil {
		return err
	}
	for _, s := range a.spans {
		s.cursor = s.moved()
	}
	for _, e := range a.letters {
		w.report.Rejects = append(w.report.Rejects, e.reject().Code)
	}
	return nil
}

// moved returns the span's cursor as its step leaves it.
func (s *span) moved() Cursor {
	cursor, step := s.cursor, s.step
	cursor.Offset, cursor.LeaderEpoch, cursor.Counts = step.To, step.LeaderEpoch, cursor.Plus(step.Counts)
	cursor.tolerance, cursor.HoldReason, cursor.HoldDetail = s.tolerance, "", ""
	if !step.RecordTime.IsZero() {
		cursor.RecordTime = &step.RecordTime
	}
	return cursor
}

// tally works out what an attempt does to each partition, and stops a partition
// at the first bad record that the policy will not let pass.
func (w *Writer) tally(start, end int) *attempt {
	a := &attempt{start: start, end: end}
	now := time.Now()
	for _, s := range w.spans {
		s.step, s.last = offsetstore.Step{Partition: s.cursor.Partition, From: s.cursor.Offset, To: s.cursor.Offset}, nil
		s.tolerance = s.cursor.tolerance
		s.tolerance.roll(&w.Policy, now)
	}
	for i := start; i < end; i++ {
		e := &w.entries[i]
		e.reconsider()
		s := e.span
		switch {
		case e.dropped():
			continue
		case e.fate == stage.Applied:
			s.step.Applied++
			s.tolerance.noteGood()
		case e.fate == stage.Skipped:
			s.step.Skipped++
		default:
			if at := w.gateOf(e); at != nil {
				s.stopAt(e.offset, at)
				continue
			}
			if cause := s.tolerance.admit(&w.Policy, e); cause != nil {
				s.stopAt(e.offset, cause)
				continue
			}
			s.step.Rejected++
			a.letters = append(a.letters, e)
		}
		if e.offset <= s.cursor.LastDeadLetter {
			a.reread = append(a.reread, e)
		}
		s.last = e
	}
	for _, s := range w.spans {
		if e := s.last; e != nil {
			s.step.To, s.step.LeaderEpoch, s.step.RecordTime = e.offset+1, e.chunk.Epoch(int(e.index)), e.chunk.Timestamp(int(e.index))
		}
		if _, held := errors.AsType[*hold.Error](s.err); end == len(w.entries) && s.step.To < s.end && !held {
			s.step.To, s.step.LeaderEpoch = s.end, s.endEpoch
		}
		if s.step.To > s.cursor.Offset {
			a.spans, a.targets = append(a.spans, s), union(a.targets, s.targets)
		}
	}
	return a
}

// holdLetters stops the partitions whose dead letters cannot be stored.
func (w *Writer) holdLetters(err error, a *attempt) error {
	if pg.Passing(err) || errors.Is(err, record.ErrPassing) {
		return err
	}
	cause := hold.Errorf(hold.Database, "storing a dead letter in kafka_dead_letters: %w", databaseHold(err, nil))
	for _, e := range slices.Concat(a.letters, a.reread) {
		e.span.stopAt(e.offset, cause)
	}
	return errSpansStopped
}
