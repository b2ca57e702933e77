package txsink

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// minWindow is the shortest run that is tried, however often records are refused.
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
	// distance between two. They size the runs, so that a refusal wastes little.
	clean, gap int

	batch    *Batch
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

// A Report tells how a write went. Each span tells its own outcome.
type Report struct {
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

// Write commits as much of the batch as it can. Afterwards each span either
// has no Err and is committed to its End, or must be claimed and read again.
// verify runs before each commit, and can forbid it.
func (w *Writer) Write(ctx context.Context, batch *Batch, verify func() error) Report {
	w.batch, w.verify, w.checking, w.report = batch, verify, plan.AtOnce, Report{}
	for _, span := range batch.Spans {
		if span.Cursor.stopped {
			span.End, span.Err = span.From, nil
		}
	}
	if err := w.isolate(ctx); err != nil {
		if pg.Passing(err) {
			err = record.Retry(w.explain(ctx, err))
		} else if !errors.Is(err, ErrStale) && !errors.Is(err, record.ErrPassing) {
			err = databaseHold(err, nil)
		}
		for _, span := range batch.Spans {
			if span.From < span.End {
				span.stopAt(span.From, err)
			}
		}
	}
	for _, span := range batch.Spans {
		span.Cursor.stopped = span.Cursor.stopped || span.Err != nil
	}
	return w.report
}

// isolate commits the batch run by run. A refusal narrows the suspects, and
// only a record that fails alone, on top of all before it, is blamed.
func (w *Writer) isolate(ctx context.Context) error {
	count := len(w.batch.entries)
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
			w.stopSpans(err, func(span *Span) bool { return slices.Contains(fenced.Partitions, span.Cursor.Partition) })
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
		case refused.racy && confirmed != first && (refused.hold == nil || !w.batch.entries[first].isHeld()):
			confirmed = first
		default:
			if err := w.convict(ctx, &w.batch.entries[first], refused); err != nil {
				return err
			}
			from, to = 0, 0
		}
	}
}

// resumesHold reports whether the batch begins with a record that has held its
// partition, and so is likely to fail again.
func (w *Writer) resumesHold() bool {
	return len(w.batch.entries) > 1 && w.batch.entries[0].isHeld()
}

// canFail reports whether anything is done for the entry that could be refused.
func (w *Writer) canFail(e *entry) bool {
	return e.fate == pending && !e.dropped() && (e.rows > 0 || w.Hook != nil)
}

func (w *Writer) suspects(start, end int) (first, last, count int) {
	for i := start; i < end; i++ {
		if w.canFail(&w.batch.entries[i]) {
			if count++; count == 1 {
				first = i
			}
			last = i
		}
	}
	return first, last, count
}

// convict gives its fate to a record that was refused alone.
func (w *Writer) convict(ctx context.Context, e *entry, refused *refusal) error {
	if refused.duplicate {
		repeat, err := w.isRepeat(ctx, e)
		if err != nil {
			return err
		}
		if !repeat {
			refused = partlyRepeated(refused)
		}
	}
	switch hold := refused.hold; {
	case hold != nil && e.Offset <= e.span.Cursor.RejectThrough:
		e.fate, e.reject = rejected, hold.Reject()
	case hold != nil:
		if refused.particular {
			hold = holdf(hold.Reason, "record %d: %w. Or make it a dead letter with %s", e.Offset, hold.Err, RejectCommand(e.partition(), e.Offset))
		}
		e.span.stopAt(e.Offset, hold)
		return nil
	case refused.duplicate:
		e.fate = duplicate
	default:
		e.fate, e.reject, e.late, e.constraint = rejected, refused.reject, refused.late, refused.constraint
	}
	const widest = 1 << 16
	w.clean, w.gap = 0, (w.gap+min(w.clean, widest))/2
	return nil
}

// errSpansStopped says that a failure has stopped the spans that met it, and
// the others may be tried again.
var errSpansStopped = errors.New("some partitions have stopped")

// stopSpans ends the spans that meet err where they stand.
func (w *Writer) stopSpans(err error, meets func(*Span) bool) {
	for _, span := range w.batch.Spans {
		if span.From < span.End && meets(span) {
			span.stopAt(span.From, err)
		}
	}
}
