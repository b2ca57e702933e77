package kafka

import (
	"testing"
	"time"

	"github.com/lockstep/lockstep/record"
)

// A simulation feeds a sizer with fetches of records of 64 KiB.
type simulation struct {
	fetchSizer
	now     time.Time
	changes int
}

func newSimulation() *simulation {
	return &simulation{fetchSizer: fetchSizer{size: firstFetch}, now: time.Unix(1e9, 0)}
}

// fetch has some full fetches read, and returns how many of them took more than mostHeld.
func (s *simulation) fetch(count, ratio, unfetched int) (overshoots int) {
	const recordSize = 64 << 10
	runs := []Run{RunOf(record.Record{Value: make([]byte, recordSize)})}
	for range count {
		records := max(1, s.size*ratio/recordSize)
		if records*recordSize > mostHeld {
			overshoots++
		}
		for queued := records - 1; queued >= 0; queued-- {
			s.took(runs, queued)
		}
		s.now = s.now.Add(10 * time.Millisecond)
		next := s.next(s.now, func() int { return unfetched })
		if next.size != s.size {
			s.changes++
		}
		s.fetchSizer = next
	}
	return overshoots
}

func TestFetchesFollowTheRatioOfCompression(t *testing.T) {
	for ratio, want := range map[int]int{1: 512 << 10, 10: 512 << 10, 80: 512 << 10, 200: 64 << 10, 1000: 8 << 10, 6000: 8 << 10} {
		s := newSimulation()
		overshoots := s.fetch(10, ratio, 1e9)
		early := s.size
		overshoots += s.fetch(7000, ratio, 1e9)
		if early != want || s.size != want || overshoots > 0 || s.changes > 2 {
			t.Errorf("at %d times: sizes %d and %d, want %d; %d overshoots, %d changes", ratio, early, s.size, want, overshoots, s.changes)
		}
	}
}

func TestFetchesThatLeaveNothingBehindDoNotGrow(t *testing.T) {
	s := newSimulation()
	if s.fetch(1000, 1, 0); s.changes > 0 {
		t.Errorf("they grew to %d", s.size)
	}
}

func TestASuddenChangeOvershootsByOneFetch(t *testing.T) {
	s := newSimulation()
	s.fetch(10, 5, 1e9)
	if overshoots := s.fetch(100, 6000, 1e9); overshoots != 1 {
		t.Errorf("%d fetches overshot", overshoots)
	}
	if s.fetch(1000, 5, 1e9); s.size != firstFetch {
		t.Errorf("after 10 s of usual records, fetches are of %d", s.size)
	}
	if s.fetch(6000, 5, 1e9); s.size != largestFetch {
		t.Errorf("a minute later, fetches are of %d", s.size)
	}
}
