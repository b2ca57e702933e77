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
)

// A sample is one point of the page's plots. What is not known is nil.
type sample struct {
	Time int64 `json:"unix_milliseconds"`
	// Rate is of the records committed since the sample before.
	Rate    float64  `json:"records_per_second"`
	Lag     *int64   `json:"lag_records"`
	Latency *float64 `json:"latency_seconds"`
}

// A history keeps the recent samples, so that the page has something to plot at once.
type history struct {
	mu      sync.Mutex
	samples []sample
	// committed is the count of records at the time of the last sample.
	committed int64
	at        time.Time
}

func (h *history) add(snapshot etl.Snapshot, now time.Time) {
	point := sample{Time: now.UnixMilli()}
	var lag int64
	for _, p := range snapshot.Partitions {
		if p.Bounds != nil {
			lag, point.Lag = lag+p.Lag, &lag
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if added := snapshot.Counts.Total() - h.committed; added > 0 && !h.at.IsZero() {
		point.Rate, point.Latency = float64(added)/now.Sub(h.at).Seconds(), new(snapshot.Latency.Seconds())
	}
	h.committed, h.at = snapshot.Counts.Total(), now
	h.samples = append(h.samples[max(0, len(h.samples)+1-samplesKept):], point)
}

func (h *history) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	h.mu.Lock()
	samples := append([]sample{}, h.samples...)
	h.mu.Unlock()
	writeJSON(w, samples)
}
