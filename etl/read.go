package etl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// readBurst is how many records are read between two looks at the writer.
const readBurst = 256

// read maps fetched records into the open batch, waiting up to wait for the
// first. It reports whether it has run out of them.
func (w *worker) read(ctx context.Context, wait time.Duration) (drained bool) {
	var rec record.Record
	var began time.Time
	defer func() { w.mapping += time.Since(began) }()
	for n := 0; n < readBurst && !w.full(); n, wait = n+1, 0 {
		event, err := w.reader.Poll(wait, &rec)
		if n == 0 {
			began = time.Now()
		}
		switch event {
		case kafka.Nothing:
			return true
		case kafka.Troubled:
			w.warn("reading from Kafka", err)
		case kafka.Broken:
			w.broken(err)
			return true
		case kafka.Fetched, kafka.CaughtUp:
			// After a stop, the client may still deliver what it had begun to.
			if p := w.find(&rec); p != nil && p.phase == Reading && rec.Offset >= p.next {
				w.take(ctx, p, event, &rec)
			}
		}
	}
	return false
}

func (w *worker) find(rec *record.Record) *partition {
	if p := w.recent; p == nil || p.Number != rec.Partition || p.Topic != rec.Topic {
		w.recent = w.partitions[offsets.Partition{Topic: rec.Topic, Number: rec.Partition}]
	}
	return w.recent
}

func (w *worker) take(ctx context.Context, p *partition, event kafka.Event, rec *record.Record) {
	rate := w.config.Kafka.MaxRatePerPartition
	switch {
	case event == kafka.CaughtUp && rec.Offset == p.next:
		w.monitor.caughtUp(p.Partition, rec.Offset)
		return
	case event.Skips(p.next, rec.Offset) && !w.mayCrossGap(ctx, p):
		return
	case event == kafka.CaughtUp || rec.Offset >= p.until:
		// Transaction markers, aborted records and compaction leave offsets without records.
		next := min(rec.Offset, p.until)
		p.epoch = w.reader.EpochAt(p.Partition, next)
		w.spanOf(p).Extend(next, p.epoch)
		p.next = next
	case rate > 0 && !p.admit(rate, time.Now()):
		w.enter(p, Throttled)
		return
	default:
		w.add(ctx, p, rec)
	}
	if p.next >= p.until && p.phase == Reading {
		w.enter(p, Finished)
	}
}

func (w *worker) spanOf(p *partition) *txsink.Span {
	if p.span == nil {
		if len(w.open.Spans) == 0 {
			w.openedAt = time.Now()
		}
		p.span = w.open.Open(p.cursor, p.next)
		p.pending++
	}
	return p.span
}

func (w *worker) add(ctx context.Context, p *partition, rec *record.Record) {
	rec.Topic = p.Topic // One copy of the name compares faster.
	w.tables.Span = w.spanOf(p)
	rows, err := w.mapRecord(ctx, w.mapper, rec, &w.tables)
	reject := asReject(err)
	switch {
	case err == nil || reject != nil:
	case !passing(err) && rec.Offset <= p.cursor.RejectThrough:
		reject = (&txsink.Hold{Reason: Setup, Err: err}).Reject()
	default:
		if !passing(err) {
			err = fmt.Errorf("%w. Or make it a dead letter with %s", err, txsink.RejectCommand(p.Partition, rec.Offset))
		}
		// The records before it are still written; the span's end then tells why.
		p.span.Err = fmt.Errorf("record %d: %w", rec.Offset, err)
		w.enter(p, Claiming)
		return
	}
	w.open.Add(p.span, rec, rows, reject)
	p.next, p.epoch = rec.Offset+1, rec.LeaderEpoch
}

// broken drops the reader, and lets the claims find the partition at fault.
func (w *worker) broken(err error) {
	w.retrying("reading from Kafka has stopped", err)
	fault, _ := errors.AsType[*kafka.Fault](err)
	for _, p := range w.restartReading() {
		p.probe, p.wakeAt = fault.NeedsProbe(), time.Now().Add(p.pause.next())
	}
}

// restartReading drops the reader, and returns the partitions that it had, which are to be claimed again.
func (w *worker) restartReading() (stopped []*partition) {
	w.closeReader()
	for _, p := range w.partitions {
		if p.phase == Reading {
			w.enter(p, Claiming)
			stopped = append(stopped, p)
		}
	}
	return stopped
}

// resume starts fetching partitions where they stand.
func (w *worker) resume(partitions []*partition) {
	if len(partitions) == 0 {
		return
	}
	positions := make([]offsets.Position, len(partitions))
	for i, p := range partitions {
		positions[i] = offsets.Position{Partition: p.Partition, Offset: p.next, LeaderEpoch: p.epoch}
	}
	var err error
	if w.reader == nil {
		w.reader, err = kafka.NewReader(&w.config.Kafka)
	}
	if err == nil {
		err = w.reader.Read(positions)
	}
	if err != nil {
		w.fail(partitions, "starting to read", err)
		return
	}
	for _, p := range partitions {
		w.enter(p, Reading)
	}
}
