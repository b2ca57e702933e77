package gate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/offsets"
)

func named(name string) offsets.Partition { return offsets.Partition{Topic: name} }

// judge reads a group such as "a waits=b due tried millis=2; b held", and returns the verdict on each wait
// once all have left their notices. Each partition stands at 0, and is waited for up to 10 unless it is "done".
func judge(group string) string {
	rows, waits := gate.Rows{}, map[offsets.Partition]gate.Wait{}
	var waiting []offsets.Partition
	for line := range strings.SplitSeq(group, ";") {
		words := strings.Fields(line)
		p, w := named(words[0]), gate.Wait{Gate: gate.Gate{Kind: gate.Parent}, Tried: gate.Untried}
		for _, word := range words[1:] {
			switch key, value, _ := strings.Cut(word, "="); key {
			case "waits":
				waiting = append(waiting, p)
				for _, other := range value {
					w.Marks = append(w.Marks, gate.Mark{Partition: named(string(other)), Offset: 10})
				}
			case "cut":
				w.Kind, w.Due = gate.Growth, true
			case "due":
				w.Due = true
			case "tried":
				w.Tried = int64(10 * len(w.Marks))
			case "coming":
				w.Coming = true
			case "late":
				w.Millis = 1
			case "held":
				rows[p] = gate.Row{Reason: hold.BadRecord}
			case "done":
				rows[p] = gate.Row{Offset: 10}
			}
		}
		waits[p] = w
	}
	var verdicts []string
	for range 2 {
		verdicts = nil
		for _, p := range waiting {
			v := rows.Judge(p, waits[p])
			if v.Hold != nil {
				rows[p] = gate.Row{Reason: v.Hold.Reason, Notice: v.Notice}
			}
			switch {
			case v.Alone:
				verdicts = append(verdicts, "alone")
			case v.Open:
				verdicts = append(verdicts, "open")
			default:
				verdicts = append(verdicts, string(v.Hold.Reason))
			}
		}
	}
	return strings.ReplaceAll(strings.Join(verdicts, " "), string(hold.ForeignKeyWait), "waits")
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct{ name, group, want string }{
		{"a cut waits for all", "a waits=bc cut; b done; c", "order_wait"},
		{"a cut opens", "a waits=bc cut; b done; c done", "open"},
		{"an orphan waits for its deadline", "a waits=b; b done", "waits"},
		{"and for a backlog", "a waits=b due tried; b", "waits"},
		{"and then no more", "a waits=b due; b done", "open"},
		{"a hold shows through a chain of waits", "a waits=b cut; b waits=c; c held", "behind_hold behind_hold"},
		{"a hold elsewhere does not", "a waits=b cut; b; c held", "order_wait"},
		{"a cycle gives up its earliest record", "a waits=b due tried late; b waits=a due tried", "waits alone"},
		{"or one whose parent is not in sight", "a waits=b due tried late; b waits=a due tried coming", "alone waits"},
		{"but first a cut seeks leeway", "a waits=b cut; b waits=a due tried late", "order_wait waits"},
		{"and never gives up more", "a waits=b cut tried; b waits=a due tried late", "order_wait alone"},
		{"not before every deadline", "a waits=b due tried; b waits=a tried late", "waits waits"},
		{"nor before each has tried again", "a waits=b due tried; b waits=a due late", "waits waits"},
		{"nor while it waits for one that moves", "a waits=bc due tried; b waits=a due tried late; c", "waits waits"},
		{"a waiter on a cycle is spared", "a waits=b due tried; b waits=c due tried late; c waits=b due tried late", "waits alone waits"},
		{
			"as is a cycle that waits for another", "a waits=bc due tried; b waits=a due tried; c waits=d due tried late; d waits=c due tried late",
			"waits waits alone waits",
		},
	} {
		if got := judge(c.group); got != c.want {
			t.Errorf("%s: %q gives %q, want %q", c.name, c.group, got, c.want)
		}
	}
}

func TestCuts(t *testing.T) {
	const none = gate.NoRecord
	for _, c := range []struct {
		name   string
		firsts []int64
		had    int
		want   gate.Cuts
	}{
		{"partitions that began together", []int64{100, 100, 100}, 0, nil},
		{"a later one that began first", []int64{100, 120, 99}, 0, nil},
		{"from two to four", []int64{100, 100, 125, 120}, 0, gate.Cuts{104, 116, 119, 120}},
		{"twice", []int64{100, 103, none, 105}, 0, gate.Cuts{102, 103, 104, 105}},
		{"new ones without a record", []int64{100, 100, none}, 0, nil},
		{"those that it had while empty", []int64{100, 110, 112}, 2, gate.Cuts{111, 112}},
	} {
		if got := gate.FindCuts(c.firsts, c.had); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
	inTurn := []int64{}
	for n := range int64(1000) {
		inTurn = append(inTurn, n+n/500*1_000_000)
	}
	if cuts := gate.FindCuts(inTurn, 0); len(cuts) > 30 || cuts.Last(1_000_500) != 1_000_500 {
		t.Errorf("of partitions filled in turn, want few cuts, and that after the long pause; got %v", cuts)
	}
}

func TestRecordsShareTheDeadlineOfTheFirstWaitThatSawThem(t *testing.T) {
	deadlines, start, p := gate.Deadlines{Wait: time.Minute}, time.Unix(0, 0), named("a")
	deadlines.Note(map[offsets.Partition]int64{p: 10}, start)
	deadlines.Note(map[offsets.Partition]int64{p: 20}, start.Add(time.Second/2))
	deadlines.Note(map[offsets.Partition]int64{p: 30}, start.Add(30*time.Second))
	deadlines.Note(map[offsets.Partition]int64{named("b"): 5}, start.Add(40*time.Second))
	var got []int64
	for _, seconds := range []int64{59, 60, 61, 90, 1000} {
		got = append(got, deadlines.Passed(p, time.Unix(seconds, 0)))
	}
	if want := []int64{0, 10, 20, 30, 30}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInterleavingPutsEveryParentOfAForestFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines, ties := make([][]int, 6), make([]gate.Ties, 2000)
	for record := range ties {
		n := random.IntN(len(lines))
		lines[n], ties[record].Brings = append(lines[n], record), []uint64{uint64(record)}
		if record > 0 {
			ties[record].Needs = []uint64{uint64(max(0, record-1-random.IntN(20)))}
		}
	}
	places := map[int]int{}
	for place, turn := range gate.Interleave(lines, ties) {
		places[turn.Record] = place
		for _, parent := range ties[turn.Record].Needs {
			if _, found := places[int(parent)]; !found || turn.Doubtful {
				t.Fatalf("%+v comes before its parent, or is doubted", turn)
			}
		}
	}
	for _, line := range lines {
		if !slices.IsSortedFunc(line, func(a, b int) int { return places[a] - places[b] }) || len(places) != len(ties) {
			t.Fatal("a partition's records are out of order, or some are missing")
		}
	}
}

func TestInterleavingDoubtsTheRecordsAtWhichPartitionsStop(t *testing.T) {
	ties := []gate.Ties{
		{Needs: []uint64{99}}, {Brings: []uint64{1}},
		{}, {Needs: []uint64{1}}, {},
	}
	got := fmt.Sprint(gate.Interleave([][]int{{0, 1}, {2, 3, 4}}, ties))
	if want := "[{2 false false} {0 true false} {1 false false} {3 true true} {4 false false}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
