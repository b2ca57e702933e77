package engine

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
)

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
	if status.Phase != before.Phase && status.Phase == partition.Paused {
		s.log.Info("paused", "partition", m.name.String(), "offset", status.Offset)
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
		if before.Hold == nil || ended || before.Hold.Reason != status.Hold.Reason {
			s.monitor.metrics.holds.WithLabelValues(status.Hold.Reason).Inc()
		} else {
			level = slog.LevelDebug // Only the wording has changed.
		}
		s.log.Log(context.Background(), level, "partition held",
			"partition", m.name.String(), "offset", status.Offset, "reason", status.Hold.Reason, "cause", status.Hold.Detail)
	case hold.Reason(status.Hold.Reason).IsWait() && w.now.Sub(status.Hold.Since) > partition.LongestPause:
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
