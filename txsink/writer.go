package txsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/screen"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A Writer writes one batch at a time.
type Writer struct {
	*Sink
	planner *plan.Planner
	encoder plan.Encoder
	rollups *rollup.Follower
	// timeout bounds a transaction. It doubles when one runs out, so that a slow
	// statement ends in the end, while a dead network is still noticed.
	timeout    time.Duration
	timedOutAt time.Time
	search     search

	// toInterleave counts down the records whose batches are interleaved, after a parent was last missing.
	toInterleave int

	// The batch in hand. doubts are the entries that seem to lack their parents, in order.
	batch    Batch
	doubts   []int
	spans    []*span
	entries  []entry
	screened []screen.Row
	verify   func() error
	checking plan.Checking
	report   Report
	// affected counts the rows that the transaction's statements have written.
	affected int64
}

// NewWriter returns a writer for one goroutine.
func (s *Sink) NewWriter() *Writer {
	planner := plan.New(s.Store.Table("lockstep_moved_rows").Sanitize())
	return &Writer{Sink: s, planner: planner, rollups: s.Rollups.NewFollower(), timeout: minTimeout, search: newSearch()}
}

// A Report tells how a batch went.
type Report struct {
	Outcomes map[offsets.Partition]Outcome
	// Commits are the transactions that were done, and Failures the others.
	Commits, Failures int
	// Write and Commit are the time spent in statements, and in COMMIT.
	Write, Commit time.Duration
	// Overhead is the server's time for moving the offsets and checking the tables, which a larger batch would not add to.
	Overhead time.Duration
	// Slowest is the time of the longest transaction.
	Slowest time.Duration
	// TimedOut is set if one was cut short, by our limit or by the server's.
	TimedOut bool
	// Rejects has the code of each dead letter that was committed.
	Rejects []string
}

// Commit commits as much of a batch as it can, and changes nothing of it.
// verify runs before each commit, and can forbid it.
func (w *Writer) Commit(ctx context.Context, batch Batch, verify func() error) Report {
	w.load(batch)
	defer w.unload()
	w.verify, w.checking = verify, plan.AtOnce
	if err := w.isolate(ctx); err != nil {
		w.stopSpans(explain(err), func(*span) bool { return true })
	}
	w.report.Outcomes = make(map[offsets.Partition]Outcome, len(w.spans))
	for _, s := range w.spans {
		w.report.Outcomes[s.cursor.Partition] = Outcome{s.cursor, s.err}
	}
	return w.report
}

// explain sorts a failure that is no record's into passing or the operator's.
func explain(err error) error {
	switch {
	case errors.Is(err, ErrStale), errors.Is(err, record.ErrPassing):
	case errors.Is(err, context.DeadlineExceeded):
		err = record.Retry(fmt.Errorf("the database did not finish a transaction in time: %w", err))
	case pg.Code(err) == pg.Deadlock:
		err = record.Retry(fmt.Errorf("%w; the workers take turns to write for the next %s", pg.Redact(err), turnsLast))
	case pg.Passing(err):
		err = record.Retry(pg.Redact(err))
	default:
		err = databaseHold(err, nil)
	}
	return err
}

// isolate commits the batch attempt by attempt. A refusal narrows the suspects, and
// only a record that fails alone, on top of all before it, is blamed.
func (w *Writer) isolate(ctx context.Context) error {
	w.interleave(ctx)
	w.search.begin(len(w.entries))
	for {
		start := w.search.start
		end := w.isolateDoubt(start, w.search.end())
		if start == 0 && w.resumesHold() {
			end = 1
		}
		var err error
		if w.search.screening == due {
			var settled int
			settled, err = w.screen(ctx, start)
			w.search.screened(settled)
		} else if err = w.commit(ctx, start, end); err == nil {
			w.search.committed(end)
			if end == len(w.entries) {
				return nil
			}
		}

		if fenced, ok := errors.AsType[*offsetstore.FencedError](err); ok {
			w.stopSpans(err, func(s *span) bool { return slices.Contains(fenced.Partitions, s.cursor.Partition) })
		} else if locked, ok := errors.AsType[*lockedError](err); ok {
			w.stopWriting(locked.target, w.holdForLock(ctx, locked.target))
		} else if refused, ok := errors.AsType[*refusal](err); ok {
			if err := w.narrow(ctx, refused, start, end); err != nil {
				return err
			}
		} else if err != nil && !errors.Is(err, errSpansStopped) {
			return err
		}
	}
}

// narrow acts on the refusal of the entries in [start, end).
func (w *Writer) narrow(ctx context.Context, refused *refusal, start, end int) error {
	first, last, suspects := w.suspects(start, end)
	switch {
	case suspects == 0:
		return refused
	case suspects > 1 && refused.overdue != nil:
		return refused.overdue
	case suspects > 1:
		if refused.located {
			first, last = refused.first, refused.last
		}
		w.search.suspect(first, last)
		if w.planner.HasDeferred() {
			w.checking = plan.AfterEachRecord
		}
		return nil
	case refused.racy && (refused.hold == nil || !w.entries[first].isHeld()) && w.search.triesAgain(first):
		return nil
	}
	e := &w.entries[first]
	err := w.settle(ctx, e, refused)
	if refused.late {
		w.toInterleave = screenedRecords
	}
	foreseen := len(w.doubts) > 0 && w.doubts[0] == first
	w.search.found(e.settled && !foreseen)
	return err
}

// resumesHold reports whether the batch begins with a record that has held its
// partition, and so is likely to fail again.
func (w *Writer) resumesHold() bool {
	return len(w.entries) > 1 && w.entries[0].isHeld()
}

// canFail reports whether anything is done for the entry that could be refused.
func (w *Writer) canFail(e *entry) bool {
	return !e.settled && !e.dropped() && (e.fate == stage.Applied || w.Hook != nil)
}

func (w *Writer) suspects(start, end int) (first, last, count int) {
	for i := start; i < end; i++ {
		if w.canFail(&w.entries[i]) {
			if count++; count == 1 {
				first = i
			}
			last = i
		}
	}
	return first, last, count
}

// settle gives its fate to a record that was refused alone.
func (w *Writer) settle(ctx context.Context, e *entry, refused *refusal) error {
	if refused.duplicate {
		repeat, err := w.isRepeat(ctx, e)
		if err != nil {
			return err
		}
		if !repeat {
			refused = partlyRepeated(refused)
		}
	}
	switch cause := refused.hold; {
	case cause != nil && e.offset <= e.span.cursor.RejectThrough:
		e.fate, e.refusal = stage.Rejected, &refusal{reject: cause.Reject()}
	case cause != nil:
		if refused.particular {
			cause = cause.At(e.partition(), e.offset)
		}
		e.span.stopAt(e.offset, cause)
		return nil
	case refused.duplicate:
		e.fate, w.search.toScreen = stage.Skipped, screenedRecords
	default:
		e.fate, e.refusal = stage.Rejected, refused
	}
	e.settled = true
	return nil
}

// errSpansStopped says that a failure has stopped the spans that met it, and
// the others may be tried again.
var errSpansStopped = errors.New("some partitions have stopped")

// stopSpans ends the spans that meet err where they stand.
func (w *Writer) stopSpans(err error, meets func(*span) bool) {
	for _, span := range w.spans {
		if span.cursor.Offset < span.end && meets(span) {
			span.stopAt(span.cursor.Offset, err)
		}
	}
}

// stopWriting ends the spans that have to do with a target's table.
func (w *Writer) stopWriting(target *relation.Target, cause *hold.Error) {
	w.stopSpans(cause, func(s *span) bool {
		return slices.ContainsFunc(s.targets, func(theirs *relation.Target) bool { return theirs.Table.Name == target.Table.Name })
	})
}
