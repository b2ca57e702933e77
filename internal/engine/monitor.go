package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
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
	return &monitor{metrics: newMetrics(), partitions: map[offsets.Partition]*watched{}}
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

// publish tells the monitor and the log what has changed about a partition.
func (w *worker) publish(m *member) {
	status, before := m.Status(), m.shown
	if w.stopping {
		status.Phase = before.Phase // The run's last snapshot shows how far it got.
	}
	s := w.service
	if status != before {
		m.shown = status
		if status.Owned && status.Offset != before.Offset {
			s.CatchUps.SetStored(m.name, status.Offset)
		}
		s.monitor.setStatus(w, m.name, status, partition.Growth(before.Counts, status.Counts))
	}
	if before.Owned && status.Owned && status.Offset < before.Offset {
		s.log.Warn("the stored offset has moved back; reading from there",
			"partition", m.name.String(), "from", before.Offset, "to", status.Offset)
	}
	ended := before.Hold != nil && (status.Hold == nil || !status.Hold.Since.Equal(before.Hold.Since))
	if ended && status.Owned {
		s.log.Log(context.Background(), levelOf(before.Hold, slog.LevelInfo), "hold ended",
			"partition", m.name.String(), "reason", before.Hold.Reason)
	}
	switch {
	case status.Hold == nil:
	case status.Hold != before.Hold:
		level := levelOf(status.Hold, slog.LevelError)
		if before.Hold == nil || ended {
			s.monitor.metrics.holds.WithLabelValues(status.Hold.Reason).Inc()
		} else if before.Hold.Reason == status.Hold.Reason {
			level = slog.LevelDebug // Only the wording has changed.
		}
		s.log.Log(context.Background(), level, "partition held",
			"partition", m.name.String(), "offset", status.Offset, "reason", status.Hold.Reason, "cause", status.Hold.Detail)
	case hold.Reason(status.Hold.Reason).IsWait() && status != before && w.now.Sub(status.Hold.Since) > partition.LongestPause:
		s.warn("a partition waits ("+status.Hold.Reason+")", fmt.Errorf("%s: %s", m.name, status.Hold.Detail))
	}
}

// levelOf is for logging a hold. A short wait is routine.
func levelOf(h *partition.Hold, usual slog.Level) slog.Level {
	if hold.Reason(h.Reason).IsWait() {
		return slog.LevelDebug
	}
	return usual
}

// storedHold returns what the partition's row should show.
func (m *member) storedHold() offsetstore.Hold {
	stored := offsetstore.Hold{Partition: m.name}
	if h := m.Status().Hold; h != nil {
		stored.Reason, stored.Detail = h.Reason, h.Detail
	}
	return stored
}
