package engine

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

const (
	// Gates are judged after a quarter of the time that the latest has been closed, within these bounds.
	shortestPoll = 2 * time.Millisecond
	longestPoll  = 500 * time.Millisecond
	// parentGrace leaves a missing parent to the next batch at first.
	parentGrace = 20 * time.Millisecond
	// cutGrace is how long a wait at a cut goes unmentioned, since most topics begin with a short one.
	cutGrace = 250 * time.Millisecond
)

// A judge has a worker's gates judged, all at once.
type judge struct {
	busy    bool
	endedAt time.Time
}

// A hearing is one partition's wait, and what came of judging it.
type hearing struct {
	offsets.Partition
	wait          gate.Wait
	waited        time.Duration
	rejectThrough int64

	// verdict is nil if there is none yet.
	verdict *gate.Verdict
	// outdated is set if the row is not as the partition assumes.
	outdated bool
}

// judgeGates starts the judge's next step, if one is due.
func (w *worker) judgeGates() {
	if w.judge.busy || w.stopping || len(w.gated) == 0 {
		return
	}
	var hearings []*hearing
	youngest := 4 * longestPoll
	for m := range w.gated {
		wait, since := m.Wait()
		waited := w.now.Sub(since)
		if wait.Kind == gate.Parent && waited < parentGrace {
			w.wakeBy(since.Add(parentGrace))
			continue
		}
		youngest = min(youngest, waited)
		hearings = append(hearings, &hearing{Partition: m.name, wait: wait, waited: waited, rejectThrough: m.Cursor().RejectThrough})
	}
	if len(hearings) == 0 {
		return
	}
	if due := w.judge.endedAt.Add(max(youngest/4, shortestPoll)); due.After(w.now) {
		w.wakeBy(due)
		return
	}
	w.judge.busy = true
	w.start(func() func() {
		ctx, cancel := context.WithTimeout(w.reading, choreTimeout)
		defer cancel()
		if err := w.service.hear(ctx, hearings); err != nil && w.reading.Err() == nil {
			w.service.retrying("looking at the partitions that are waited for", err)
		}
		return func() { w.judged(hearings) }
	})
}

func (w *worker) judged(hearings []*hearing) {
	w.judge = judge{endedAt: w.now}
	for _, h := range hearings {
		m := w.members[h.Partition]
		if m == nil || !m.Gated() || m.Cursor().Offset != h.wait.Offset {
			continue
		}
		switch {
		case h.outdated && !m.committing:
			w.queue.drop(func(p *piece) bool { return p.member == m })
			m.Outdated()
		case h.verdict != nil:
			m.Judged(h.wait, *h.verdict, w.now)
			if h.verdict.Open {
				w.usual.pace.startedAt = time.Time{} // Its records have waited long enough.
			}
			if moved := w.service.gather(h.verdict.Mutual); moved > 0 {
				w.service.log.Info("partitions wait for each other's rows, so one worker takes them", "moved", moved)
			}
		}
		w.update(m)
	}
}

// hear judges some waits by the group's rows, and leaves in those what still waits.
func (s *service) hear(ctx context.Context, hearings []*hearing) error {
	list, err := s.Store.GateRows(ctx, s.Sink.Owner)
	if err != nil {
		return err
	}
	rows, stored := gate.Rows{}, map[offsets.Partition]offsetstore.GateRow{}
	for _, row := range list {
		row.Unread = !row.Read && !s.Kafka.Wants(row.Topic, row.Number)
		rows[row.Partition], stored[row.Partition] = row.Row, row
	}
	marker := s.newMarker(stored)
	var changed []offsetstore.GateRow
	var failure error
	for _, h := range hearings {
		row := stored[h.Partition]
		h.outdated = !row.Ours || row.Offset != h.wait.Offset || row.RejectThrough != h.rejectThrough
		if h.outdated {
			continue
		}
		if err := h.decide(ctx, marker, rows); err != nil {
			failure = err
		}
		if h.verdict == nil || h.verdict.Open || h.verdict.Hold == nil {
			continue
		}
		row.Reason, row.Detail, row.Notice = h.verdict.Hold.Reason, h.verdict.Hold.Error(), h.verdict.Notice
		if !reflect.DeepEqual(row, stored[h.Partition]) {
			changed = append(changed, row)
		}
	}
	if len(changed) > 0 {
		err = s.Store.SetWaits(ctx, s.Sink.Owner, changed)
	}
	return cmp.Or(err, failure)
}

// decide gives the hearing its verdict, if the marks can be told yet.
func (h *hearing) decide(ctx context.Context, marker *marker, rows gate.Rows) error {
	if h.wait.Kind == gate.Growth && h.wait.Millis <= marker.rows[h.Partition].PassedMillis {
		h.verdict = &gate.Verdict{Open: true}
		return nil
	}
	err := marker.locate(ctx, h)
	if cause, held := errors.AsType[*hold.Error](err); held {
		h.verdict = &gate.Verdict{Hold: cause.At(h.Partition, h.wait.Offset)}
		return nil
	}
	if err != nil || !h.wait.Located {
		return err
	}
	h.verdict = new(rows.Judge(h.Partition, h.wait))
	switch cause := h.verdict.Hold; {
	case cause == nil:
	case cause.Reason == hold.BehindHold:
		h.wait.Located = false // The hold may end in another log.
	case h.wait.Kind == gate.Growth && h.waited < cutGrace && rows[h.Partition].Reason == "":
		h.verdict.Hold = nil
	case h.verdict.SeeksLeeway:
		return marker.seekLeeway(ctx, h)
	}
	return nil
}
