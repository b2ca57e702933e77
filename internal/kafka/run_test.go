package kafka

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/lockstep/lockstep/record"
)

// runAt returns a run with records at some offsets, each with a tenth of its offset as its epoch.
func runAt(from, end int64, at ...int64) Run {
	var records []record.Record
	for _, offset := range at {
		records = append(records, record.Record{Offset: offset, LeaderEpoch: int32(offset / 10), Value: []byte("value")})
	}
	run := RunOf(records...)
	run.From, run.End, run.EndEpoch, run.AtEnd = from, end, 9, true
	return run
}

func outline(run Run) string {
	var at []int64
	for i := range run.Len() {
		at = append(at, run.Record(i).Offset)
	}
	return fmt.Sprint(run.From, at, run.End, run.EndEpoch, run.AtEnd)
}

func TestARunGivesBackItsRecords(t *testing.T) {
	records := []record.Record{
		{Key: []byte("k"), Value: []byte("v"), Timestamp: time.UnixMilli(0), LeaderEpoch: 3},
		{LeaderEpoch: -1},
		{Key: []byte{}, Value: []byte{}},
		{Headers: []record.Header{{Key: "null"}, {Key: "", Value: []byte{}}, {Key: "a", Value: []byte("b")}}},
	}
	for i := range records {
		records[i].Topic, records[i].Partition, records[i].Offset = "t", 2, int64(5+i)
	}
	run := RunOf(records...)
	for i, want := range records {
		if got := run.Record(i); !reflect.DeepEqual(got, want) || run.HasKey(i) != (want.Key != nil) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	if key := run.Record(0).Key; cap(key) != len(key) {
		t.Error("appending to a key would overwrite the value")
	}
}

func TestCuttingARun(t *testing.T) {
	run := runAt(8, 35, 10, 20, 30)
	for n, want := range []string{
		"8 [] 8 -1 false, 8 [10 20 30] 35 9 true",
		"8 [10] 11 1 false, 11 [20 30] 35 9 true",
		"8 [10 20] 21 2 false, 21 [30] 35 9 true",
		"8 [10 20 30] 35 9 true, 35 [] 35 9 true",
	} {
		first, rest := run.Cut(n)
		if got := outline(first) + ", " + outline(rest); got != want {
			t.Errorf("at %d: got %s, want %s", n, got, want)
		}
		if first.Size()+rest.Size() != run.Size() || first.Empty() != (n == 0) || rest.Empty() != (n == 3) {
			t.Errorf("at %d: sizes are %d and %d of %d", n, first.Size(), rest.Size(), run.Size())
		}
	}
}

func TestAPartOfARun(t *testing.T) {
	for bounds, want := range map[[2]int64]string{
		{0, 99}:  "0 [10 20 30] 35 9 true",
		{20, 35}: "20 [20 30] 35 9 true",
		{11, 21}: "11 [20] 21 2 false",
		{11, 30}: "11 [20] 30 -1 false",
		{31, 33}: "31 [] 33 -1 false",
	} {
		if got := outline(runAt(8, 35, 10, 20, 30).Within(bounds[0], bounds[1])); got != want {
			t.Errorf("within %v: got %s, want %s", bounds, got, want)
		}
	}
}

func TestTheFirstGapOfARun(t *testing.T) {
	for want, run := range map[string]Run{
		"12 12 false": runAt(10, 12, 10, 11),
		"12 13 false": runAt(10, 13, 10, 11),
		"12 14 true":  runAt(10, 14, 10, 11),
		"8 10 true":   runAt(8, 12, 10, 11),
		"11 13 true":  runAt(10, 20, 10, 13, 19),
	} {
		if got := fmt.Sprint(run.FirstGap()); got != want {
			t.Errorf("%s: got %s, want %s", outline(run), got, want)
		}
	}
}
