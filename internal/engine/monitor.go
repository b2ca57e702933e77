package engine

import (
	"maps"
	"slices"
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
	// Trouble is the last passing failure, if it was within the last few seconds.
	Trouble string `json:"trouble,omitempty"`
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
	Hold  *partition.Hold `json:"hold,omitempty"`
}

// troubleLasts is how long a passing failure shows. Retries come more often.
const troubleLasts = 3 * partition.LongestPause

// A monitor is what the workers publish for everyone else.
type monitor struct {
	// changed wakes the mirror.
	changed chan struct{}
	metrics *metrics

	mu         sync.Mutex
	running    bool
	trouble    string
	troubledAt time.Time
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
}

func newMonitor() *monitor {
	return &monitor{changed: make(chan struct{}, 1), metrics: newMetrics(), partitions: map[offsets.Partition]*watched{}}
}

func (m *monitor) setRunning(running bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running = running; running {
		m.trouble = ""
	}
}

func (m *monitor) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.partitions)
}

func (m *monitor) retried(err error) {
	m.metrics.retries.Inc()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble, m.troubledAt = err.Error(), time.Now()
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

// caughtUp notes that a partition's log ends at end for now.
func (m *monitor) caughtUp(partition offsets.Partition, end int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry := m.partitions[partition]; entry != nil && entry.Bounds != nil {
		entry.Bounds = &kafka.Bounds{Low: entry.Bounds.Low, High: end}
	}
}

func (m *monitor) setBounds(bounds map[offsets.Partition]kafka.Bounds) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for partition, log := range bounds {
		if entry := m.partitions[partition]; entry != nil {
			if entry.Bounds = &log; entry.Offset >= log.High || entry.current.IsZero() {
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
	m.mu.Lock()
	snapshot := Snapshot{Running: m.running, Counts: m.counts, Latency: time.Duration(m.metrics.lastLatency.Load())}
	if !m.running || time.Since(m.troubledAt) < troubleLasts {
		snapshot.Trouble = m.trouble
	}
	snapshot.Partitions = make([]PartitionStatus, 0, len(m.partitions))
	for _, entry := range m.partitions {
		status := entry.PartitionStatus
		if status.Bounds != nil && status.Offset >= 0 && status.Bounds.High > status.Offset {
			status.Lag, status.Delay = status.Bounds.High-status.Offset, max(0, time.Since(entry.current))
		}
		snapshot.Partitions = append(snapshot.Partitions, status)
	}
	m.mu.Unlock()
	slices.SortFunc(snapshot.Partitions, func(a, b PartitionStatus) int { return a.Compare(b.Partition) })
	return snapshot
}
