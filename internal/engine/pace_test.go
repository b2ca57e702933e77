package engine

import (
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/txsink"
)

var usualBounds = session.Batch{Interval: 5 * time.Millisecond, MaxRecords: 50000, MaxBytes: 16 << 20}

func TestWhenABatchIsDue(t *testing.T) {
	now := time.Now()
	p := newPace(usualBounds)
	p.startedAt = now
	few, full := load{records: 1, pieces: 1}, load{records: firstLimit, pieces: 1}
	for name, c := range map[string]struct {
		ready   readiness
		backlog bool
		want    time.Duration
	}{
		"after the interval":     {readiness{load: few, oldest: now}, false, usualBounds.Interval},
		"later under a backlog":  {readiness{load: few, oldest: now}, true, longestFill},
		"later while staging":    {readiness{load: few, oldest: now, growing: true}, false, longestFill},
		"at once when full":      {readiness{load: full, oldest: now}, true, 0},
		"at once when too large": {readiness{load: load{1, 16 << 20, 1}, oldest: now}, true, 0},
	} {
		if got := max(0, p.dueAt(c.ready, c.backlog).Sub(now)); got != c.want {
			t.Errorf("%s: due in %s, want %s", name, got, c.want)
		}
	}
}

func TestBatchesShrinkOnlyWhereThatHelps(t *testing.T) {
	for name, c := range map[string]struct {
		fixed, each time.Duration
		least, most int
	}{
		"a quick table":            {time.Millisecond, 2 * time.Microsecond, 50000, 50000},
		"a slow row trigger":       {time.Millisecond, 5 * time.Millisecond, 90, 200},
		"a slow statement trigger": {2 * time.Second, 2 * time.Microsecond, 50000, 50000},
		"both":                     {2 * time.Second, time.Millisecond, 900, 5000},
	} {
		p := newPace(usualBounds)
		for range 15 {
			p.learn(p.records, txsink.Report{Commits: 1, Slowest: c.fixed + time.Duration(p.records)*c.each})
		}
		if p.records < c.least || p.records > c.most {
			t.Errorf("%s: batches of %d, want %d to %d", name, p.records, c.least, c.most)
		}
	}
}

func TestBatchesThatCostMuchWhateverTheirSizeComeLessOften(t *testing.T) {
	p := newPace(usualBounds)
	gapAfter := func(batches int, overhead time.Duration) time.Duration {
		for range batches {
			p.learn(10, txsink.Report{Commits: 1, Overhead: overhead, Slowest: overhead})
		}
		return p.dueAt(readiness{load: load{records: 1, pieces: 1}}, false).Sub(p.startedAt)
	}
	for _, c := range []struct {
		name           string
		batches        int
		overhead, want time.Duration
	}{
		{"a plain table", 100, 500 * time.Microsecond, usualBounds.Interval},
		{"one stall", 1, 900 * time.Millisecond, usualBounds.Interval},
		{"an old snapshot, or many partitions", 20, 10 * time.Millisecond, 50 * time.Millisecond},
		{"the worst", 100, 900 * time.Millisecond, time.Second},
		{"once the snapshot has ended", 1, 500 * time.Microsecond, usualBounds.Interval},
	} {
		if got := gapAfter(c.batches, c.overhead); got != c.want {
			t.Errorf("%s: batches are %s apart, want %s", c.name, got, c.want)
		}
	}
}
