package engine

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/txsink"
)

// metrics are counted only after the commit that they tell of.
type metrics struct {
	retries, takeovers, failedCommits, mirrorFailures prometheus.Counter
	holds, deadLetters                                *prometheus.CounterVec
	lettersInKafka, tablesWithGaps                    prometheus.Gauge
	batchRecords, transform, write, commit, latency   prometheus.Histogram
	lastLatency                                       atomic.Int64

	// These are filled from a snapshot at each scrape.
	running, retrying, behind, records, lag, delay, headroom, held, partitions *prometheus.Desc

	descriptions []*prometheus.Desc

	// counted has the others.
	counted *prometheus.Registry
}

func newMetrics() *metrics {
	m := &metrics{counted: prometheus.NewRegistry()}
	register := promauto.With(m.counted)
	counter := func(name, help string) prometheus.Counter {
		return register.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	labelled := func(name, help, label string) *prometheus.CounterVec {
		return register.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return register.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	described := func(name, help string, labels ...string) *prometheus.Desc {
		m.descriptions = append(m.descriptions, prometheus.NewDesc(name, help, labels, nil))
		return m.descriptions[len(m.descriptions)-1]
	}
	seconds := prometheus.ExponentialBuckets(0.0005, 2, 16)
	m.retries = counter("lockstep_retries_total", "Passing failures, each of which is tried again.")
	m.takeovers = counter("lockstep_takeovers_total", "Partitions that this instance has claimed from another, or from no one.")
	m.failedCommits = counter("lockstep_failed_commits_total", "Transactions that were refused, or whose outcome was unknown.")
	m.mirrorFailures = counter("lockstep_mirror_failures_total", "Failed copies of the offsets to Kafka.")
	m.holds = labelled("lockstep_holds_total", "Holds that have begun.", "reason")
	for _, reason := range hold.Reasons {
		m.holds.WithLabelValues(string(reason)) // increase() misses a series that begins at 1.
	}
	m.deadLetters = labelled("lockstep_dead_letters_total", "Dead letters, by the code of their reason.", "code")
	m.lettersInKafka = register.NewGauge(prometheus.GaugeOpts{
		Name: "lockstep_dead_letters_needing_kafka", Help: "Redacted dead letters that can be retried only while Kafka has their records.",
	})
	m.tablesWithGaps = register.NewGauge(prometheus.GaugeOpts{
		Name: "lockstep_tables_with_gaps", Help: "Tables that have missed records which the group has read.",
	})
	m.batchRecords = histogram("lockstep_batch_records", "Records in a batch.", prometheus.ExponentialBuckets(1, 4, 9))
	m.transform = histogram("lockstep_transform_seconds", "Time to decode and map a batch's records, on all cores together.", seconds)
	m.write = histogram("lockstep_write_seconds", "Time in a batch's statements.", seconds)
	m.commit = histogram("lockstep_commit_seconds", "Time in a batch's COMMIT.", seconds)
	m.latency = histogram("lockstep_latency_seconds", "From the timestamp of a batch's oldest record to its commit.",
		prometheus.ExponentialBuckets(0.001, 2, 22))

	m.running = described("lockstep_running", "1 once the start's checks have passed.")
	m.retrying = described("lockstep_retrying", "1 while a failure is being retried, as through an outage.")
	m.behind = described("lockstep_falling_behind", "Partitions that are being read, and whose backlog grows.")
	m.records = described("lockstep_records_total", "Records committed, by their fate.", "fate")
	m.lag = described("lockstep_lag_records", "Offsets between the stored one and the last stable one.", "topic", "partition")
	m.delay = described("lockstep_lag_seconds", "How old the oldest unwritten record may be.", "topic", "partition")
	m.headroom = described("lockstep_retention_headroom_records",
		"Offsets that retention can delete before it reaches an unwritten record.", "topic", "partition")
	m.held = described("lockstep_held", "Partitions that are held.", "reason")
	m.partitions = described("lockstep_partitions", "Partitions, by what this instance is doing about them.", "phase")
	return m
}

// observeWrite counts a batch that the writer has finished.
func (m *metrics) observeWrite(batch txsink.Batch, report txsink.Report) {
	m.failedCommits.Add(float64(report.Failures))
	if report.Commits == 0 {
		return
	}
	for _, code := range report.Rejects {
		// A Go transform chooses its own codes, and a label that is not UTF-8 panics.
		m.deadLetters.WithLabelValues(strings.ToValidUTF8(code, "\uFFFD")).Inc()
	}
	m.batchRecords.Observe(float64(batch.Len()))
	m.write.Observe(report.Write.Seconds())
	m.commit.Observe(report.Commit.Seconds())
	var latency, staging time.Duration
	for _, chunk := range batch.Chunks {
		staging += chunk.Took
		if report.Outcomes[chunk.Partition].Err == nil && chunk.Len() > 0 && !chunk.Timestamp(0).IsZero() {
			latency = max(latency, time.Since(chunk.Timestamp(0)))
		}
	}
	m.transform.Observe(staging.Seconds())
	if latency > 0 {
		m.latency.Observe(latency.Seconds())
		m.lastLatency.Store(int64(latency))
	}
}

func (m *monitor) Describe(out chan<- *prometheus.Desc) {
	m.metrics.counted.Describe(out)
	for _, desc := range m.metrics.descriptions {
		out <- desc
	}
}

func (m *monitor) Collect(out chan<- prometheus.Metric) {
	m.metrics.counted.Collect(out)
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	snapshot := m.snapshot()
	oneIf := map[bool]float64{true: 1}
	gauge(m.metrics.running, oneIf[snapshot.Running])
	gauge(m.metrics.retrying, oneIf[snapshot.Trouble != ""])
	counts := snapshot.Counts
	for fate, count := range map[string]int64{"applied": counts.Applied, "skipped": counts.Skipped, "rejected": counts.Rejected} {
		out <- prometheus.MustNewConstMetric(m.metrics.records, prometheus.CounterValue, float64(count), fate)
	}
	held, phases := map[string]float64{}, map[partition.Phase]float64{}
	var behind float64
	for _, p := range snapshot.Partitions {
		behind += oneIf[p.Trend == Growing]
		phases[p.Phase]++
		if p.Hold != nil {
			held[p.Hold.Reason]++
		}
		// A standby would count its owner's lag again.
		if p.Bounds != nil && p.Offset >= 0 && p.Phase != partition.Standby {
			number := strconv.Itoa(int(p.Number))
			gauge(m.metrics.lag, float64(p.Lag), p.Topic, number)
			gauge(m.metrics.delay, p.Delay.Seconds(), p.Topic, number)
			gauge(m.metrics.headroom, float64(p.Offset-p.Bounds.Low), p.Topic, number)
		}
	}
	gauge(m.metrics.behind, behind)
	for _, reason := range hold.Reasons {
		gauge(m.metrics.held, held[string(reason)], string(reason))
	}
	for _, phase := range []partition.Phase{
		partition.Claiming, partition.Reading, partition.Throttled, partition.Paused, partition.Finished, partition.Standby,
	} {
		gauge(m.metrics.partitions, phases[phase], string(phase))
	}
}
