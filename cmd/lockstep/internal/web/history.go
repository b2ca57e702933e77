package web

import (
	"net/http"
	"sync"
	"time"

	"github.com/lockstep/lockstep/etl"
)

const (
	sampleInterval = time.Second
	samplesKept    = 600
	// rateSpan is the least time over which a rate is taken, once records have flowed for so long.
	rateSpan = 10 * time.Second
)

// A sample is one point of the page's plots. What is not known is nil.
type sample struct {
	Time    int64    `json:"unix_milliseconds"`
	Rate    float64  `json:"records_per_second"`
	Lag     *int64   `json:"lag_records"`
	Latency *float64 `json:"latency_seconds"`
}

// A history keeps the recent samples, so that the page has something to plot at once.
type history struct {
	mu      sync.Mutex
	samples []sample
	meter   rateMeter
}

func (h *history) add(snapshot etl.Snapshot, batchInterval time.Duration, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	point := sample{Time: now.UnixMilli(), Rate: h.meter.read(snapshot.Counts.Total(), batchInterval, now), Lag: lagOf(snapshot)}
	if point.Rate > 0 {
		point.Latency = new(snapshot.Latency.Seconds())
	}
	h.samples = append(h.samples[max(0, len(h.samples)+1-samplesKept):], point)
}

// lagOf returns the sum of the partitions' lags, or nil if that is not known now.
func lagOf(snapshot etl.Snapshot) (total *int64) {
	var lag int64
	for _, p := range snapshot.Partitions {
		if p.Bounds != nil && snapshot.Running && !snapshot.LagStale {
			lag, total = lag+p.Lag, &lag
		}
	}
	return total
}

// last returns up to so many of the newest samples.
func (h *history) last(most int) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]sample{}, h.samples[max(0, len(h.samples)-most):]...)
}

func (s *site) serveHistory(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, s.history.last(samplesKept))
}

// A rateMeter measures from commit to commit, so that batches which are seconds apart give a steady figure.
type rateMeter struct {
	// marks are the readings at which the count had risen, after the one that it rose from.
	marks []mark
}

type mark struct {
	at    time.Time
	count int64
}

func (m *rateMeter) read(count int64, batchInterval time.Duration, now time.Time) float64 {
	if len(m.marks) > 0 && count > m.marks[len(m.marks)-1].count {
		m.marks = append(m.marks, mark{now, count})
		for now.Sub(m.marks[1].at) >= rateSpan {
			m.marks = m.marks[1:]
		}
	}
	if len(m.marks) > 1 {
		first, last := m.marks[0], m.marks[len(m.marks)-1]
		span := last.at.Sub(first.at)
		usual := max(span/time.Duration(len(m.marks)-1), batchInterval)
		// A reload begins the count again.
		if now.Sub(last.at) <= 2*usual+sampleInterval && count == last.count {
			return float64(last.count-first.count) / span.Seconds()
		}
	}
	// The first batch after a rest stands for a whole interval.
	m.marks = []mark{{now.Add(-max(0, batchInterval-sampleInterval)), count}}
	return 0
}
