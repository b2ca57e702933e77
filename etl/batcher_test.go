package etl

import (
	"testing"
	"time"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

func fill(b *batcher, now time.Time, count int, value []byte) {
	span := b.open.Open(&txsink.Cursor{}, 0)
	b.openedAt = now
	for n := 0; n < count && !b.full(); n++ {
		b.open.Add(span, &record.Record{Value: value}, nil, nil)
	}
}

func defaultBatcher(t *testing.T) batcher {
	var bounds Batch
	if err := bounds.resolve(); err != nil {
		t.Fatal(err)
	}
	return newBatcher(bounds)
}

func TestWhenABatchIsDue(t *testing.T) {
	b, now := defaultBatcher(t), time.Now()
	expect := func(want bool, why string, drained bool, after time.Duration) {
		t.Helper()
		if b.due(drained, now.Add(after)) != want {
			t.Errorf("due is not %t %s", want, why)
		}
	}
	expect(false, "with nothing to write", true, 0)
	fill(&b, now, 1, nil)
	expect(true, "at once on an idle worker", true, 0)
	b.swap(now)
	fill(&b, now, 1, nil)
	expect(false, "while the writer works", true, time.Second)
	b.reclaim(txsink.Report{Commits: 1})
	expect(false, "within the interval", true, 4*time.Millisecond)
	expect(true, "after the interval", true, 5*time.Millisecond)
	expect(false, "while a backlog fills it", false, 5*time.Millisecond)
	expect(true, "when filling takes long", false, longestFill)
	fill(&b, now, firstLimit, nil)
	expect(true, "when full, within the interval", false, 0)
}

func TestBatchesFollowTheDatabase(t *testing.T) {
	b := defaultBatcher(t)
	cycle := func(value []byte, took time.Duration) int {
		fill(&b, time.Now(), 1e6, value)
		count := b.swap(time.Now()).Len()
		b.reclaim(txsink.Report{Commits: 1, Slowest: took})
		return count
	}
	for range 6 {
		cycle(nil, time.Millisecond)
	}
	if got := cycle(nil, 10*time.Second); got != 50000 {
		t.Errorf("a quick database got %d records", got)
	}
	if got := cycle(nil, time.Second); got != 5000 {
		t.Errorf("a slow database got %d records", got)
	}
	if got := cycle(make([]byte, 1<<20), time.Second); got != 16 {
		t.Errorf("%d records of 1 MiB went into 16 MiB", got)
	}
}
