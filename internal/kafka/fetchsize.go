package kafka

import "time"

// A fetch is limited by its size on the wire, and decompressed all at once. The client does not say how far
// its records were compressed, so a reader starts with small fetches, and watches how much the client holds.
const (
	smallestFetch = 1 << 10
	firstFetch    = 8 << 10
	largestFetch  = 512 << 10
	// fetchStep is the factor from one size to the next. Each change costs a new client.
	fetchStep = 8

	// Fetches may grow while the client holds less than littleHeld, and shrink once it has held more than mostHeld.
	littleHeld = 6 << 20
	mostHeld   = 64 << 20
	// peakLife is how long a peak counts, so that the sizes do not swing between topics that differ.
	peakLife = time.Minute
	// askInterval spaces the questions about unfetched records, which cost a call for each partition.
	askInterval = 250 * time.Millisecond
)

// A fetchSizer chooses the size of a reader's fetches. It does no I/O.
type fetchSizer struct {
	size int
	// held sums the bytes of the events that were once in the client's queue together. left of them are still there.
	held, left int
	// peak is the most that was held since peakFrom, and bytes and records are what has been taken since then.
	peak, bytes, records int
	peakFrom, askAt      time.Time
}

// took notes some runs that came off the client's queue, and how many events that still has.
func (s *fetchSizer) took(runs []Run, queued int) {
	if s.left <= 0 {
		s.held, s.left = 0, queued
	} else {
		for i := range runs {
			s.left -= max(1, runs[i].Len())
		}
		s.left = min(s.left, queued) // A partition that stops takes its events with it.
	}
	for i := range runs {
		s.held += runs[i].Size()
		s.bytes += runs[i].Size()
		s.records += runs[i].Len()
	}
	s.peak = max(s.peak, s.held)
}

// next returns the sizer to go on with, which may have another size. unfetched counts the records that wait at the brokers.
func (s fetchSizer) next(now time.Time, unfetched func() int) fetchSizer {
	switch {
	case s.left > 0:
	case s.peak > mostHeld && s.size > smallestFetch:
		for s.peak > mostHeld && s.size > smallestFetch {
			s.size, s.peak = s.size/fetchStep, s.peak/fetchStep
		}
		return fetchSizer{size: s.size, peak: s.peak, peakFrom: now}
	case now.Sub(s.peakFrom) > peakLife:
		return fetchSizer{size: s.size, peakFrom: now}
	case s.size < largestFetch && s.peak < littleHeld && s.bytes > 2*s.peak && now.After(s.askAt):
		// Only fetches that leave records behind are full, and so show what a larger one would take.
		if unfetched()*(s.bytes/s.records) > 2*s.peak {
			return fetchSizer{size: s.size * fetchStep, peakFrom: now}
		}
		s.askAt = now.Add(askInterval)
	}
	return s
}
