package txsink

import "math"

const (
	// minWindow is the shortest attempt that is tried, however often records are refused.
	minWindow = 16
	// widestGap bounds what one long run of good records adds to the usual gap.
	widestGap = 1 << 16
	// screenedRecords is for how long batches are screened first, after that last found something.
	screenedRecords = 1 << 17
)

// A search chooses which records each transaction tries, so that a refusal wastes little. It does no I/O.
type search struct {
	// clean counts the records since Postgres last refused one alone, and gap the usual distance between two.
	clean, gap int
	// toScreen counts down the records that are screened before they are tried.
	toScreen int

	// The batch in hand has count records, and those before start are committed.
	count, start int
	// One in [from, to) is expected to fail.
	from, to int
	// failedOnce is the last record that has failed alone and got another try.
	failedOnce int
	screening  screening
}

// screening says where a batch stands with its one screening.
type screening uint8

const (
	notNeeded screening = iota
	due
	done
)

func newSearch() search { return search{clean: math.MaxInt32} }

func (s *search) begin(count int) {
	*s = search{clean: s.clean, gap: s.gap, toScreen: s.toScreen, count: count, failedOnce: -1}
	if s.toScreen > 0 {
		s.toScreen, s.screening = s.toScreen-count, due
	}
}

// end returns where the next attempt ends: before the suspects, then halfway through them.
func (s *search) end() int {
	switch {
	case s.start < s.from:
		return s.from
	case s.start < s.to:
		return s.start + (s.to-s.start+1)/2
	}
	return min(s.count, s.start+max(minWindow, max(s.gap, s.clean)/2))
}

func (s *search) committed(end int) {
	s.clean, s.start = s.clean+end-s.start, end
}

// suspect notes that one of the records from first to last was refused.
func (s *search) suspect(first, last int) {
	s.from, s.to = first, last+1
	if s.screening == notNeeded {
		s.screening = due
	}
}

// screened notes how many records the screening has settled. The suspect is likely among them.
func (s *search) screened(settled int) {
	s.screening = done
	if settled > 0 {
		s.from, s.to, s.toScreen = 0, 0, screenedRecords
	}
}

// triesAgain reports whether a record that may fail by chance gets another try. Each gets one.
func (s *search) triesAgain(record int) bool {
	again := s.failedOnce != record
	s.failedOnce = record
	return again
}

// found notes that a record was refused alone. If it was not settled, its partition has stopped, and brings no more.
func (s *search) found(settled bool) {
	s.from, s.to = 0, 0
	if settled {
		s.clean, s.gap = 0, (s.gap+min(s.clean, widestGap))/2
	}
}
