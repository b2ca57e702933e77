package display

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/offsets"
)

func TestTheMeterGivesTheRecentRateAndTheTimeLeft(t *testing.T) {
	began := time.Now()
	m := meter{marks: []mark{{at: began}}}
	for _, step := range []struct {
		second, offset int64
		hold           *etl.HoldStatus
		want           string
	}{
		{5, -1, nil, "starting"},
		{10, 1500, nil, "5%  500 of 10,000  100/s  1m35s left"},
		{20, 6500, nil, "55%  5,500 of 10,000  500/s  9s left"},
		{30, 6500, &etl.HoldStatus{}, "55%  5,500 of 10,000  0/s  1 held"},
		{40, 11000, nil, "100%  10,000 of 10,000  450/s  0s left"},
	} {
		snapshot := etl.Snapshot{
			Running: true, Counts: offsets.Counts{Applied: max(0, step.offset-1000)},
			Partitions: []etl.PartitionStatus{{Offset: step.offset, Until: 11000, Hold: step.hold}},
		}
		if _, got := m.read(snapshot, began.Add(time.Duration(step.second)*time.Second)); got != step.want {
			t.Errorf("after %d s: got %q, want %q", step.second, got, step.want)
		}
	}
}

func TestProgressFitsItsOutput(t *testing.T) {
	const bar = "[==========          ] 50% done"
	for width, want := range map[int]string{
		0:  "50% done\nlogged\n",
		80: eraseLine + bar + eraseLine + "logged\n" + bar + eraseLine,
		4:  eraseLine + "50%" + eraseLine + "logged\n50%" + eraseLine,
	} {
		var screen strings.Builder
		progress := NewProgress(&screen, func() int { return width })
		progress.show(0.5, "50% done")
		fmt.Fprintln(progress.Above(&screen), "logged")
		if progress.draw(""); screen.String() != want {
			t.Errorf("width %d: got %q, want %q", width, screen.String(), want)
		}
	}
}

func TestStatusTellsACauseOnceAndFirst(t *testing.T) {
	now := time.Now()
	hold := &etl.HoldStatus{Reason: "setup", Detail: "no table \x1b[2J", Since: now.Add(-3 * time.Minute)}
	got := Status(admin.Status{Group: "g", Partitions: []admin.PartitionReport{
		{Partition: offsets.Partition{Topic: "t"}, Offset: new(int64), Hold: hold},
		{Partition: offsets.Partition{Topic: "t", Number: 1}, Offset: new(int64), Hold: hold},
	}}, now)
	if want := "HELD t/0, t/1 (setup, since 3 minutes ago)\n  no table \\x1b[2J\n\nGroup g: not running\n"; !strings.HasPrefix(got, want) {
		t.Errorf("got:\n%s\nwant it to start with:\n%s", got, want)
	}
}
