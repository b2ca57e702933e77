package etl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

func (w *worker) beginHold(p *partition, hold *txsink.Hold) {
	status := HoldStatus{Reason: string(hold.Reason), Detail: hold.Error(), Since: time.Now()}
	if p.hold != nil && p.hold.Reason == status.Reason && p.hold.Detail == status.Detail {
		if hold.Reason == txsink.Waiting && time.Since(p.hold.Since) > longestPause {
			w.warn("a partition waits for a row", fmt.Errorf("%s: %w", p, hold))
		}
		return
	}
	p.heldAt = p.stored
	level := status.level(slog.LevelError)
	if p.hold == nil {
		w.monitor.metrics.holds.WithLabelValues(status.Reason).Inc()
	} else if status.Since = p.hold.Since; p.hold.Reason == status.Reason {
		level = slog.LevelDebug // Only the wording has changed.
	}
	w.log.Log(context.Background(), level, "partition held", "partition", p.String(), "offset", p.heldAt, "reason", status.Reason, "cause", status.Detail)
	p.hold, p.holdUnsaved = &status, true
}

// level is for logging a hold. A short wait for a row from another partition is routine.
func (h *HoldStatus) level(usual slog.Level) slog.Level {
	if h.Reason == string(txsink.Waiting) {
		return slog.LevelDebug
	}
	return usual
}

func (w *worker) endHold(p *partition) {
	w.log.Log(context.Background(), p.hold.level(slog.LevelInfo), "hold ended", "partition", p.String(), "reason", p.hold.Reason)
	p.hold, p.holdUnsaved = nil, true
	w.monitor.setPhase(w, p)
}

// saveHolds writes holds to their rows, where `status` finds them whether or not we are up.
func (w *worker) saveHolds(ctx context.Context) {
	var holds []offsets.Hold
	for _, p := range w.partitions {
		if p.holdUnsaved && p.pending == 0 {
			hold := offsets.Hold{Partition: p.Partition}
			if p.holdUnsaved = false; p.hold != nil {
				hold.Reason, hold.Detail = p.hold.Reason, p.hold.Detail
			}
			holds = append(holds, hold)
		}
	}
	if len(holds) == 0 {
		return
	}
	if err := w.store.SetHolds(ctx, w.sink.Owner, holds); errors.Is(err, context.Canceled) {
		for _, hold := range holds {
			w.partitions[hold.Partition].holdUnsaved = true // The worker's end saves them.
		}
	} else if err != nil {
		w.warn("saving holds", err) // The next claim sees that the row differs.
	}
}
