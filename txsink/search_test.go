package txsink

import (
	"slices"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// A model is a database that refuses some records of a batch.
type model struct {
	bad []int
	// locates is set if a refusal names its record, and screens if screening finds them all.
	locates, screens bool
}

// run searches a batch, and returns the records that it blamed and the transactions that it took.
func (m model) run(s *search, count int) (blamed []int, transactions int) {
	left := slices.Clone(m.bad)
	for s.begin(count); s.start < count; transactions++ {
		switch end := s.end(); {
		case s.screening == due && m.screens:
			s.screened(len(left))
			blamed, left = append(blamed, left...), nil
		case s.screening == due:
			s.screened(0)
		case len(left) == 0 || left[0] >= end:
			s.committed(end)
		case end-s.start == 1:
			blamed, left = append(blamed, s.start), left[1:]
			s.found(true)
		case m.locates:
			s.suspect(left[0], left[0])
		default:
			s.suspect(s.start, end-1)
		}
	}
	return blamed, transactions
}

func every(step, count int) (records []int) {
	for n := step - 1; n < count; n += step {
		records = append(records, n)
	}
	return records
}

func TestTheSearchBlamesEachBadRecordInFewTransactions(t *testing.T) {
	const count = 1024
	for name, c := range map[string]struct {
		model
		most int
	}{
		"none bad":          {model{}, 1},
		"the first":         {model{bad: []int{0}}, 15},
		"the last":          {model{bad: []int{count - 1}}, 15},
		"one, located":      {model{bad: []int{700}, locates: true}, 6},
		"neighbours":        {model{bad: []int{500, 501, 502}}, 40},
		"5%, located":       {model{bad: every(20, count), locates: true}, 5 * count / 20},
		"5%, screened":      {model{bad: every(20, count), screens: true}, 3},
		"all, screened":     {model{bad: every(1, count), screens: true}, 3},
		"all, with no help": {model{bad: every(1, count)}, 7 * count},
	} {
		s := newSearch()
		if blamed, transactions := c.run(&s, count); !slices.Equal(blamed, c.bad) || transactions > c.most {
			t.Errorf("%s: blamed %v in %d transactions, want %v in at most %d", name, blamed, transactions, c.bad, c.most)
		}
	}
}

func TestScreeningComesFirstUntilItHasLongFoundNothing(t *testing.T) {
	s := newSearch()
	dirty, clean := model{bad: []int{5}, screens: true}, model{screens: true}
	for n, c := range []struct {
		model
		count, want int
	}{{clean, 10, 1}, {dirty, 10, 3}, {dirty, 10, 2}, {clean, screenedRecords - 1, 2}, {clean, 10, 2}, {clean, 10, 1}} {
		if _, transactions := c.run(&s, c.count); transactions != c.want {
			t.Errorf("batch %d took %d transactions, want %d", n, transactions, c.want)
		}
	}
}

func TestTurnsWearOff(t *testing.T) {
	in := func(mode table.Mode) []*relation.Target { return []*relation.Target{{Spec: &table.Spec{Mode: mode}}} }
	var turns turns
	now := time.Now()
	if turns.needed(in(table.Upsert), now) || !turns.needed(in(table.Aggregate), now) {
		t.Error("at first, only aggregate should take turns")
	}
	turns.begin(now)
	if !turns.needed(in(table.Upsert), now.Add(turnsLast/2)) || turns.needed(in(table.Upsert), now.Add(turnsLast)) {
		t.Errorf("after a deadlock, upsert should take turns for %s", turnsLast)
	}
}
