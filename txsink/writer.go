package txsink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// minWindow is the shortest attempt that is tried, however often records are refused.
const minWindow = 16

// A Writer writes one batch at a time.
type Writer struct {
	*Sink
	planner *plan.Planner
	encoder plan.Encoder
	// timeout bounds a transaction. It doubles when one runs out, so that a slow
	// statement ends in the end, while a dead network is still noticed.
	timeout    time.Duration
	timedOutAt time.Time
	// clean counts the records since Postgres last refused one, and gap the usual
	// distance between two. They size the attempts, so that a refusal wastes little.
	clean, gap int

	// The batch in hand.
	spans    []*span
	entries  []entry
	verify   func() error
	checking plan.Checking
	report   Report
	// affected counts the rows that the transaction's statements have written.
	affected int64
}

// NewWriter returns a writer for one goroutine.
func (s *Sink) NewWriter() *Writer {
	return &Writer{Sink: s, planner: plan.New(s.Store.Table("lockstep_moved_rows").Sanitize()), timeout: minTimeout, clean: math.MaxInt32}
}

// A Report tells how a batch went.
type Report struct {
	Outcomes map[offsets.Partition]Outcome
	// Commits are the transactions that were done, and Failures the others.
	Commits, Failures int
	// Write and Commit are the time spent in statements, and in COMMIT.
	Write, Commit time.Duration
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
		switch {
		case errors.Is(err, ErrStale), errors.Is(err, record.ErrPassing):
		case errors.Is(err, context.DeadlineExceeded):
			err = record.Retry(fmt.Errorf("the database did not finish a transaction in time: %w", err))
		case pg.Passing(err):
			err = record.Retry(pg.Redact(err))
		default:
			err = databaseHold(err, nil)
		}
		w.stopSpans(err, func(*span) bool { return true })
	}
	w.report.Outcomes = make(map[offsets.Partition]Outcome, len(w.spans))
	for _, s := range w.spans {
		w.report.Outcomes[s.cursor.Partition] = Outcome{s.cursor, s.err}
	}
	return w.report
}

// isolate commits the batch attempt by attempt. A refusal narrows the suspects, and
// only a record that fails alone, on top of all before it, is blamed.
func (w *Writer) isolate(ctx context.Context) error {
	count := len(w.entries)
	// Records before start are committed. One in [from, to) is expected to fail.
	start, from, to := 0, 0, 0
	confirmed := -1
	for {
		end := min(count, start+max(minWindow, max(w.gap, w.clean)/2))
		if start < from {
			end = from
		} else if start < to {
			end = start + (to-start+1)/2
		}
		if start == 0 && w.resumesHold() {
			end = 1
		}

		err := w.commit(ctx, start, end)
		if fenced, ok := errors.AsType[*offsets.FencedError](err); ok {
			w.stopSpans(err, func(s *span) bool { return slices.Contains(fenced.Partitions, s.cursor.Partition) })
			continue
		}
		if locked, ok := errors.AsType[*lockedError](err); ok {
			w.stopWriting(locked.target, w.holdForLock(ctx, locked.target))
			continue
		}
		refused, ok := errors.AsType[*refusal](err)
		switch {
		case errors.Is(err, errSpansStopped):
			continue
		case err == nil && end == count:
			w.clean += end - start
			return nil
		case err == nil:
			w.clean += end - start
			start = end
			continue
		case !ok:
			return err
		}

		first, last, suspects := w.suspects(start, end)
		switch {
		case suspects == 0:
			return err
		case suspects > 1 && refused.overdue != nil:
			return refused.overdue
		case suspects > 1:
			if refused.located {
				first, last = refused.first, refused.last
			}
			from, to = first, last+1
			if w.planner.HasDeferred() {
				w.checking = plan.AfterEachRecord
			}
		case refused.racy && confirmed != first && (refused.hold == nil || !w.entries[first].isHeld()):
			confirmed = first
		default:
			if err := w.settle(ctx, &w.entries[first], refused); err != nil {
				return err
			}
			from, to = 0, 0
		}
	}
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
		e.fate = stage.Skipped
	default:
		e.fate, e.refusal = stage.Rejected, refused
	}
	e.settled = true
	const widest = 1 << 16
	w.clean, w.gap = 0, (w.gap+min(w.clean, widest))/2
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
