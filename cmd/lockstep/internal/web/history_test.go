package web

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

func TestSamples(t *testing.T) {
	var h history
	busy := etl.Snapshot{
		Counts: offsets.Counts{Applied: 90, Skipped: 6, Rejected: 4}, Latency: 250 * time.Millisecond,
		Partitions: []etl.PartitionStatus{{Bounds: &kafka.Bounds{}, Lag: 3}, {}, {Bounds: &kafka.Bounds{}, Lag: 4}},
	}
	h.add(etl.Snapshot{}, time.Unix(1, 0))
	h.add(busy, time.Unix(3, 0))
	h.add(busy, time.Unix(4, 0))
	const want = `[{"unix_milliseconds":1000,"records_per_second":0,"lag_records":null,"latency_seconds":null},` +
		`{"unix_milliseconds":3000,"records_per_second":50,"lag_records":7,"latency_seconds":0.25},` +
		`{"unix_milliseconds":4000,"records_per_second":0,"lag_records":7,"latency_seconds":null}]`
	if got, err := json.Marshal(h.samples); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}

	for i := range int64(2 * samplesKept) {
		h.add(busy, time.Unix(5+i, 0))
	}
	if len(h.samples) != samplesKept || h.samples[0].Time != (5+samplesKept)*1000 {
		t.Errorf("%d samples are kept, from %d", len(h.samples), h.samples[0].Time)
	}
}
