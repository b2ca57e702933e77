package etl

import (
	"time"

	"github.com/lockstep/lockstep/txsink"
)

const (
	// firstLimit is small, since nothing is known yet of how slow the tables are.
	firstLimit = 2048
	// slowTransaction is the time past which batches shrink.
	slowTransaction = time.Second
	// longestFill is how long a batch may gather from a backlog before it goes, full or not.
	longestFill = 200 * time.Millisecond
)

// A batcher decides when a worker's open batch goes to the writer. It does no I/O.
type batcher struct {
	bounds Batch
	// open is being filled. writing is with the writer, or nil; spare is then free.
	open, writing, spare *txsink.Batch
	// limit is the most records in a batch, as long as transactions take what they do.
	limit        int
	dispatchedAt time.Time
	openedAt     time.Time
	// mapping is the time spent filling the open batch, and mapped the one being written.
	mapping, mapped time.Duration
}

func newBatcher(bounds Batch) batcher {
	return batcher{bounds: bounds, open: &txsink.Batch{}, spare: &txsink.Batch{}, limit: min(firstLimit, bounds.MaxRecords)}
}

func (b *batcher) idle() bool { return b.writing == nil && len(b.open.Spans) == 0 }

func (b *batcher) full() bool {
	return b.open.Len() >= b.limit || b.open.Size() >= int(b.bounds.MaxBytes)
}

// due reports whether to write the open batch now. drained says that Kafka has
// nothing more at hand; while it has, a larger batch is cheaper.
func (b *batcher) due(drained bool, now time.Time) bool {
	if b.writing != nil || len(b.open.Spans) == 0 {
		return false
	}
	return b.full() || (drained || now.Sub(b.openedAt) >= longestFill) && now.Sub(b.dispatchedAt) >= *b.bounds.Interval
}

// patience is how long to wait, with nothing to read, before looking again.
func (b *batcher) patience(now time.Time) time.Duration {
	if b.writing != nil {
		return min(max(busyWait, now.Sub(b.dispatchedAt)/8), tendInterval)
	}
	return min(*b.bounds.Interval-now.Sub(b.dispatchedAt), tendInterval)
}

// swap hands the open batch to the writer.
func (b *batcher) swap(now time.Time) *txsink.Batch {
	b.writing, b.open, b.spare, b.dispatchedAt = b.open, b.spare, nil, now
	b.mapped, b.mapping = b.mapping, 0
	return b.writing
}

// reclaim takes the batch back from the writer, and sizes the next by its report.
func (b *batcher) reclaim(report txsink.Report) {
	switch count, slowest := b.writing.Len(), report.Slowest; {
	case report.TimedOut && slowest < 4*slowTransaction:
		b.limit = max(1, min(b.limit, count/4))
	case slowest > slowTransaction:
		b.limit = max(1, min(b.limit, int(float64(count)*float64(slowTransaction)/float64(slowest))))
	case count >= b.limit && report.Commits > 0 && slowest < slowTransaction/2:
		b.limit = min(b.bounds.MaxRecords, 2*b.limit)
	}
	b.writing.Reset()
	b.writing, b.spare = nil, b.writing
}
