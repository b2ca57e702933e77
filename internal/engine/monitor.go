package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

// A Snapshot is what a running instance knows of itself.
type Snapshot struct {
	// Running is set once the start's checks have passed.
	Running bool `json:"running"`
	// Trouble has the failures that are being retried: a line for Postgres's, and one for any other.
	Trouble      string    `json:"trouble,omitempty"`
	TroubleSince time.Time `json:"trouble_since,omitzero"`
	// LagStale is set while Kafka does not say where its logs end.
	LagStale bool `json:"lag_stale,omitempty"`
	// Unmatched says why there is nothing to read, while the pattern matches no topic.
	Unmatched string `json:"unmatched,omitempty"`
	// Gaps are the records that some tables have missed.
	Gaps []offsets.Gap `json:"gaps,omitempty"`
	// Counts are the records that this instance has committed.
	Counts offsets.Counts `json:"counts"`
	// Latency is, for the last batch, from its oldest record's timestamp to its commit.
	Latency time.Duration `json:"latency_nanoseconds"`
	// Partitions are those that the instance has, or stands by for, in order.
	Partitions []PartitionStatus `json:"partitions"`
}

// A PartitionStatus is where one partition stands.
type PartitionStatus struct {
	offsets.Partition
	Phase partition.Phase `json:"phase"`
	// Offset is the stored one, or -1 until it is known.
	Offset int64 `json:"offset"`
	// Until is where this run ends, or -1.
	Until int64 `json:"until"`
	// Bounds are the log's as last measured, or nil.
	Bounds *kafka.Bounds `json:"bounds"`
	// Lag is in records, and Delay is how old the unread ones may be.
	Lag   int64           `json:"lag"`
	Delay time.Duration   `json:"delay_nanoseconds"`
	Trend Trend           `json:"trend,omitempty"`
	Hold  *partition.Hold `json:"hold,omitempty"`
}

// A monitor is what the workers publish for everyone else.
type monitor struct {
	// changed wakes the mirror.
	changed chan struct{}
	metrics *metrics
	// span is that over which trends are read.
	span time.Duration

	mu         sync.Mutex
	running    bool
	troubles   troubles
	unmatched  string
	gaps       []offsets.Gap
	counts     offsets.Counts
	partitions map[offsets.Partition]*watched
}

type watched struct {
	PartitionStatus
	// worker tells a revoked partition from the same one dealt anew.
	worker *worker
	owned  bool
	// current is a time up to which every record is known to be written.
	current time.Time
	// measured is the offset at which it stood when Kafka was last asked for its bounds.
	measured int64
	meter    trendMeter
}

func newMonitor(batchInterval time.Duration) *monitor {
	return &monitor{
		changed: make(chan struct{}, 1), metrics: newMetrics(), span: trendSpan + 2*batchInterval,
		troubles: troubles{}, partitions: map[offsets.Partition]*watched{},
	}
}

func (m *monitor) setRunning(running bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running = running
	if running {
		clear(m.troubles)
	}
}

func (m *monitor) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.partitions)
}

// retried notes a failure. If open is set, it shows until the activity has succeeded.
func (m *monitor) retried(activity string, err error, open bool) {
	m.metrics.retries.Inc()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.troubles.note(activity, err, open, m.counts.Total(), time.Now())
}

func (m *monitor) succeeded(activity string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.troubles, activity)
}

func (m *monitor) setUnmatched(why string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unmatched = why
}

func (m *monitor) setGaps(gaps []offsets.Gap) {
	m.metrics.tablesWithGaps.Set(float64(len(gaps)))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gaps = gaps
}

// setStatus notes where a worker's partition stands, and the records that it has newly committed.
func (m *monitor) setStatus(w *worker, name offsets.Partition, status partition.Status, added offsets.Counts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case m.changed <- struct{}{}:
	default:
	}
	m.counts = m.counts.Plus(added)
	entry := m.partitions[name]
	switch {
	case entry == nil:
		entry = &watched{PartitionStatus: PartitionStatus{Partition: name, Offset: -1, Until: -1}}
		m.partitions[name] = entry
	case status.Phase == partition.Leaving && entry.worker != w:
		return
	}
	if until := w.service.endOf(name); until != partition.NoEnd {
		entry.Until = until
	}
	if status.RecordTime != nil && status.Offset != entry.Offset {
		entry.current = *status.RecordTime
	}
	entry.worker, entry.Phase, entry.Offset, entry.Hold, entry.owned = w, status.Phase, status.Offset, status.Hold, status.Owned
}

func (m *monitor) forget(w *worker, name offsets.Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry := m.partitions[name]; entry != nil && entry.worker == w {
		delete(m.partitions, name)
	}
}

// reaches notes that a partition's log is at least so long. What a fetch says of its end may have queued for long, so lowers nothing.
func (m *monitor) reaches(partition offsets.Partition, end int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry := m.partitions[partition]; entry != nil && entry.Bounds != nil && end > entry.Bounds.High {
		entry.Bounds = &kafka.Bounds{Low: entry.Bounds.Low, High: end}
	}
}

func (m *monitor) setBounds(bounds map[offsets.Partition]kafka.Bounds) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for partition, log := range bounds {
		if entry := m.partitions[partition]; entry != nil {
			entry.Bounds, entry.measured = &log, entry.Offset
			if entry.Offset >= log.High || entry.current.IsZero() {
				entry.current = time.Now()
			}
		}
	}
}

func (m *monitor) partitionList() []offsets.Partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.partitions))
}

// busyPartitions are those of ours that have a lag, or have moved since they were measured.
func (m *monitor) busyPartitions() (busy []offsets.Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, entry := range m.partitions {
		if entry.owned && entry.Bounds != nil && (entry.Bounds.High > entry.Offset || entry.Offset != entry.measured) {
			busy = append(busy, name)
		}
	}
	return busy
}

func (m *monitor) ownedOffsets() map[offsets.Partition]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	owned := make(map[offsets.Partition]int64, len(m.partitions))
	for partition, entry := range m.partitions {
		if entry.owned && entry.Offset >= 0 {
			owned[partition] = entry.Offset
		}
	}
	return owned
}

func (m *monitor) snapshot() Snapshot {
	now := time.Now()
	m.mu.Lock()
	snapshot := Snapshot{
		Running: m.running, Unmatched: m.unmatched, Gaps: slices.Clone(m.gaps), Counts: m.counts,
		Latency: time.Duration(m.metrics.lastLatency.Load()), Partitions: make([]PartitionStatus, 0, len(m.partitions)),
	}
	var waiting bool
	for _, entry := range m.partitions {
		snapshot.Partitions = append(snapshot.Partitions, entry.status(m.span, now))
		waiting = waiting || entry.meter.lag > 0
	}
	m.troubles.expire(m.counts.Total(), waiting || !m.running, now)
	database, other := m.troubles.of(true), m.troubles.of(false)
	m.mu.Unlock()

	snapshot.Trouble, snapshot.LagStale = strings.Trim(database.text+"\n"+other.text, "\n"), other.open
	snapshot.TroubleSince = cmp.Or(database.since, other.since)
	slices.SortFunc(snapshot.Partitions, func(a, b PartitionStatus) int { return a.Compare(b.Partition) })
	return snapshot
}

func (w *watched) status(span time.Duration, now time.Time) PartitionStatus {
	status := w.PartitionStatus
	if status.Bounds != nil && status.Offset >= 0 && status.Bounds.High > status.Offset {
		status.Lag, status.Delay = status.Bounds.High-status.Offset, max(0, now.Sub(w.current))
	}
	// A lag that has a known cause needs no trend.
	var unexplained int64
	if status.Hold == nil && slices.Contains([]partition.Phase{partition.Claiming, partition.Reading, partition.Throttled}, status.Phase) {
		unexplained = status.Lag
	}
	status.Trend = w.meter.read(status.Offset, unexplained, span, now)
	return status
}
