package etl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// dispatch hands the open batch to the writer.
func (w *worker) dispatch(ctx context.Context) {
	batch := w.swap(time.Now())
	for _, span := range batch.Spans {
		w.partitions[span.Cursor.Partition].span = nil
	}
	go func() {
		identities := list.Map(batch.Spans, func(span *txsink.Span) offsets.Position { return span.Cursor.Position })
		verified := sync.OnceValue(func() error { return w.verifyTopics(ctx, identities) })
		go verified() //nolint:errcheck // Asked beside the writes; the commit waits for the answer.
		report := w.writer.Write(ctx, batch, verified)
		_ = verified() // It must not outlive the client.
		w.written <- report
	}()
}

// verifyTopics checks, after records were fetched, that their topics are still
// those that were claimed. Records carry no topic id, and the client reads on
// in a topic that was deleted and made again.
func (w *worker) verifyTopics(ctx context.Context, identities []offsets.Position) error {
	topology, err := w.cluster.Describe(ctx, list.Map(identities, func(at offsets.Position) string { return at.Topic }))
	for _, at := range identities {
		if err == nil {
			err = topology.CheckIdentity(at)
		}
	}
	if err != nil {
		return record.Retry(fmt.Errorf("confirming the topics before a commit: %v", err)) //nolint:errorlint // The next claim sorts out the cause.
	}
	return nil
}

// settle acts on the outcome of each span of the batch that the writer has finished.
func (w *worker) settle(report txsink.Report) {
	batch := w.writing
	w.monitor.metrics.observeWrite(batch, report, w.mapped)
	for _, span := range batch.Spans {
		p := w.partitions[span.Cursor.Partition]
		p.pending--
		p.tolerance = span.Cursor.Tolerance
		if from := w.noteProgress(p); from < span.Cursor.Offset && w.log.Enabled(context.Background(), slog.LevelDebug) {
			w.log.Debug("committed", "partition", p.String(), "from", from, "to", span.Cursor.Offset)
		}
		if span.Err != nil {
			w.stopped(p, span.Err)
		}
	}
	if len(report.Rejects) > 0 {
		w.warn("some records became dead letters; `lockstep dead-letters list` shows them", fmt.Errorf("%d of a batch, the first for %s%s",
			len(report.Rejects), report.Rejects[0], likelyCause(report.Rejects[0], &record.Record{})))
	}
	w.reclaim(report)
}

// noteProgress publishes where the cursor stands, and returns where it stood.
func (w *worker) noteProgress(p *partition) (before int64) {
	cursor := p.cursor
	before = w.monitor.setPosition(p.Partition, &cursor.State, cursor.Minus(p.counted))
	p.counted, p.stored = cursor.Counts, cursor.Offset
	w.catchUps.setStored(p.Partition, cursor.Offset)
	if cursor.Offset != before {
		p.pause = backoff{}
	}
	if p.hold != nil && cursor.Offset != p.heldAt {
		w.endHold(p)
	}
	return before
}

// stopped sends a partition whose span fell short back to its row: after
// anything but a commit, only the table knows where it stands.
func (w *worker) stopped(p *partition, err error) {
	if _, fenced := errors.AsType[*offsets.FencedError](err); fenced || errors.Is(err, txsink.ErrStale) || errors.Is(err, txsink.ErrDropped) {
		if errors.Is(err, txsink.ErrStale) {
			w.tables.Forget()
		}
		w.retry(p, 0)
		return
	}
	if !passing(err) {
		w.tables.Forget() // The remedy may be DDL.
	}
	w.fail([]*partition{p}, "writing to Postgres", err)
}

// retry has a partition claimed again after a pause, unless it is leaving.
func (w *worker) retry(p *partition, pause time.Duration) {
	if p.wakeAt = time.Now().Add(pause); p.phase != leaving {
		w.enter(p, Claiming)
	}
}

// fail has partitions try again after a pause. A failure that is not passing holds them meanwhile.
func (w *worker) fail(partitions []*partition, activity string, err error) {
	if len(partitions) == 0 {
		return
	}
	isPassing := passing(err)
	if isPassing && !errors.Is(err, context.Canceled) {
		w.retrying(activity, err)
	}
	// One pause for all, so that they are claimed together again.
	pause := partitions[0].pause.next()
	for _, p := range partitions {
		if p.pause = partitions[0].pause; !isPassing {
			w.beginHold(p, p.asHold(err))
		}
		w.retry(p, pause)
	}
}
