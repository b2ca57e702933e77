package engine

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

func TestAnOutageShowsWithoutABreakAndInTheSameWords(t *testing.T) {
	all, began := troubles{}, time.Now()
	all.note("discovering", record.Retry(errors.New("Kafka is down")), true, 0, began)
	for second := range 50 {
		now := began.Add(time.Duration(second) * time.Second)
		if second%8 == 1 {
			all.note("claiming", record.Retry(errors.New("Kafka is down, in other words")), false, 0, now)
		}
		all.expire(0, false, now)
		if got := all.of(false); got.text != "Kafka is down" || !got.since.Equal(began) || all.of(true).text != "" {
			t.Fatalf("after %d s: %+v", second, all)
		}
	}
}

func TestAWorkersFailureShowsUntilRecordsMoveOrNoneWait(t *testing.T) {
	for _, c := range []struct {
		committed      int64
		waiting, shows bool
	}{{7, true, true}, {8, true, false}, {7, false, false}} {
		all, began := troubles{}, time.Now()
		all.note("writing", io.EOF, false, 7, began)
		all.expire(c.committed, c.waiting, began.Add(time.Minute))
		if shows := all.of(true).text != ""; shows != c.shows {
			t.Errorf("%+v: got %t", c, shows)
		}
	}
}

func TestTrends(t *testing.T) {
	var meter trendMeter
	for _, step := range []struct {
		second, offset, lag int64
		want                Trend
	}{
		{0, 0, 100, ""}, {5, 900, 300, ""}, // What waited has been written.
		{9, 1000, 900, ""}, {10, 1100, 1000, Growing}, {12, 1500, 700, Growing}, {15, 1800, 500, Shrinking},
		{20, 1800, 500, Growing}, // It is stuck.
		{21, 2300, 0, ""}, {60, 2300, 50, ""},
	} {
		if got := meter.read(step.offset, step.lag, 5*time.Second, time.Unix(step.second, 0)); got != step.want {
			t.Errorf("%+v: got %q", step, got)
		}
	}
}

func TestAFetchRaisesTheLagAndAnOldEndDoesNotLowerIt(t *testing.T) {
	m, name := newMonitor(0), offsets.Partition{Topic: "t"}
	m.partitions[name] = &watched{owned: true}
	m.setBounds(map[offsets.Partition]kafka.Bounds{name: {}})
	if busy := m.busyPartitions(); len(busy) != 0 {
		t.Errorf("an idle partition is measured often: %v", busy)
	}
	m.reaches(name, 24702)
	m.reaches(name, 0)
	if lag := m.snapshot().Partitions[0].Lag; lag != 24702 || len(m.busyPartitions()) != 1 {
		t.Errorf("the lag is %d, and %v are measured often", lag, m.busyPartitions())
	}
}
