package txsink

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A run is the part of a batch that one transaction commits.
type run struct {
	start, end int
	// spans are those that move, each with its step.
	spans []*Span
	// tolerances has, by span, what its cursor's becomes.
	tolerances map[*Span]*Tolerance
	targets    []*relation.Target
	// letters become dead letters. reread may have one from an earlier reading.
	letters, reread []*entry
	// approve, if set, runs before the writes, and can forbid them.
	approve func(context.Context, pgx.Tx) error
	// rows, if set, are written in place of the records' own, and meet no hook.
	rows []relation.Row
}

// commit writes the records in [start, end) with their offsets and dead
// letters. A run that ends the batch also takes each span to its End.
func (w *Writer) commit(ctx context.Context, start, end int) error {
	r := w.tally(start, end)
	if len(r.spans) == 0 {
		return nil
	}
	steps := list.Map(r.spans, func(span *Span) offsets.Step { return span.step })
	err := w.transact(ctx, r,
		func(statements *pgx.Batch) { w.Store.Advance(statements, w.Owner, steps) },
		func(ctx context.Context, tx pgx.Tx) error {
			if err := w.storeLetters(ctx, tx, r); err != nil {
				return w.holdLetters(err, r)
			}
			return w.verify()
		})
	if err != nil {
		return err
	}
	for _, span := range r.spans {
		cursor, step := span.Cursor, span.step
		span.From, cursor.Offset, cursor.LeaderEpoch = step.To, step.To, step.LeaderEpoch
		cursor.Counts, cursor.Tolerance, cursor.HoldReason = cursor.Plus(step.Counts), *r.tolerances[span], ""
		if !step.RecordTime.IsZero() {
			cursor.RecordTime = &step.RecordTime
		}
	}
	for _, e := range r.letters {
		w.report.Rejects = append(w.report.Rejects, e.reject.Code)
	}
	return nil
}

// tally works out what the run does to each partition, and stops a partition
// at the first bad record that the policy will not let pass.
func (w *Writer) tally(start, end int) *run {
	r := &run{start: start, end: end, tolerances: map[*Span]*Tolerance{}}
	now := time.Now()
	for _, span := range w.batch.Spans {
		span.step = offsets.Step{Partition: span.Cursor.Partition, From: span.From, To: span.From}
		tolerance := span.Cursor.Tolerance
		tolerance.roll(&w.Policy, now)
		r.tolerances[span] = &tolerance
	}
	var span *Span
	var tolerance *Tolerance
	for i := start; i < end; i++ {
		e := &w.batch.entries[i]
		if e.dropped() {
			continue
		}
		if e.span != span {
			span, tolerance = e.span, r.tolerances[e.span]
		}
		switch {
		case e.fate == rejected:
			if hold := tolerance.admit(&w.Policy, e, span.Cursor.RejectThrough, now); hold != nil {
				span.Cursor.wait = tolerance.wait
				span.stopAt(e.Offset, hold)
				continue
			}
			span.step.Rejected++
			r.letters = append(r.letters, e)
		case w.applies(e):
			span.step.Applied++
			tolerance.noteGood()
		default:
			span.step.Skipped++
		}
		if e.Offset <= span.Cursor.LastDeadLetter {
			r.reread = append(r.reread, e)
		}
		span.step.To, span.step.LeaderEpoch, span.step.RecordTime = e.Offset+1, e.LeaderEpoch, e.timestamp()
	}
	for _, span := range w.batch.Spans {
		if _, held := errors.AsType[*Hold](span.Err); end == len(w.batch.entries) && span.step.To < span.End && !held {
			span.step.To, span.step.LeaderEpoch = span.End, span.endEpoch
		}
		if span.step.To > span.From {
			r.spans = append(r.spans, span)
			r.addTargets(span.targets)
		}
	}
	return r
}

func (r *run) addTargets(targets []*relation.Target) {
	for _, target := range targets {
		if !slices.Contains(r.targets, target) {
			r.targets = append(r.targets, target)
		}
	}
}

// holdLetters stops the partitions whose dead letters cannot be stored.
func (w *Writer) holdLetters(err error, r *run) error {
	if pg.Passing(err) || errors.Is(err, record.ErrPassing) {
		return err
	}
	hold := holdf(Database, "storing a dead letter in kafka_dead_letters: %w", databaseHold(err, nil))
	for _, e := range slices.Concat(r.letters, r.reread) {
		e.span.stopAt(e.Offset, hold)
	}
	return errSpansStopped
}
