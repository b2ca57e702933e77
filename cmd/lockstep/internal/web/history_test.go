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
		Running: true, Counts: offsets.Counts{Applied: 90, Skipped: 6, Rejected: 4}, Latency: 250 * time.Millisecond,
		Partitions: []etl.PartitionStatus{{Bounds: &kafka.Bounds{}, Lag: 3}, {}, {Bounds: &kafka.Bounds{}, Lag: 4}},
	}
	h.add(etl.Snapshot{}, 0, time.Unix(1, 0))
	h.add(busy, 0, time.Unix(3, 0))
	busy.LagStale = true
	h.add(busy, 0, time.Unix(9, 0))
	const want = `[{"unix_milliseconds":1000,"records_per_second":0,"lag_records":null,"latency_seconds":null},` +
		`{"unix_milliseconds":3000,"records_per_second":50,"lag_records":7,"latency_seconds":0.25},` +
		`{"unix_milliseconds":9000,"records_per_second":0,"lag_records":null,"latency_seconds":null}]`
	if got, err := json.Marshal(h.samples); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}

	for i := range int64(2 * samplesKept) {
		h.add(busy, 0, time.Unix(10+i, 0))
	}
	if len(h.samples) != samplesKept || h.samples[0].Time != (10+samplesKept)*1000 {
		t.Errorf("%d samples are kept, from %d", len(h.samples), h.samples[0].Time)
	}
}

func TestTheRateIsSteadyBetweenBatchesAndEndsWithThem(t *testing.T) {
	const perSecond = 5000
	for _, interval := range []time.Duration{5 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second, 30 * time.Second} {
		var meter rateMeter
		var count int64
		for second := range 300 {
			at := time.Duration(second) * time.Second
			if at <= 2*time.Minute {
				count = int64(at.Truncate(interval).Seconds() * perSecond)
			}
			rate := meter.read(count, interval, time.Unix(int64(second), 0))
			flowing, ended := at >= interval+rateSpan && at <= 2*time.Minute, at > 2*time.Minute+2*interval+3*time.Second
			if flowing && (rate < 0.9*perSecond || rate > 1.1*perSecond) || ended && rate != 0 {
				t.Fatalf("with batches %v apart, the rate is %.0f after %v", interval, rate, at)
			}
		}
	}
}
