package partition

import (
	"time"

	"github.com/lockstep/lockstep/internal/gate"
)

// waiting is a partition at a gate. Its records stay in hand, unless they are dropped.
type waiting struct {
	gate.Wait
	since time.Time
	// A record that lacks its parent is tried again at retryAt, since anyone may write that.
	retryAt time.Time
	tries   int
	// left is that of the last verdict, and trying what it was when the last try began.
	left, trying int64
}

// Stopped says that the records in hand are committed up to a gate, and that the others are still in hand.
func (m *Machine) Stopped(at *gate.Gate, now time.Time) {
	if m.pass.Allows(at) {
		return // It has opened meanwhile.
	}
	w := m.waiting
	if w == nil || w.Kind != at.Kind || w.Cause != at.Cause {
		w = &waiting{since: now, left: gate.Untried, trying: gate.Untried}
	}
	w.tries++
	w.Gate, w.Tried, w.retryAt = *at, w.trying, now.Add(Pause(w.tries))
	m.waiting = w
}

// Wait returns the gate that the partition stands at, and since when. Both are zero if it stands at none.
func (m *Machine) Wait() (_ gate.Wait, since time.Time) {
	if m.waiting == nil {
		return gate.Wait{}, time.Time{}
	}
	return m.waiting.Wait, m.waiting.since
}

// Gated reports whether the partition stands at a gate.
func (m *Machine) Gated() bool { return m.waiting != nil }

// MayCommit reports whether its records are worth a batch.
func (m *Machine) MayCommit(now time.Time) bool {
	return m.waiting == nil || m.waiting.Kind == gate.Parent && !now.Before(m.waiting.retryAt)
}

// Trying says that the records in hand go into a batch, and returns what they may pass.
func (m *Machine) Trying() gate.Pass {
	if m.waiting != nil {
		m.waiting.trying = m.waiting.left
	}
	return m.pass
}

// Judged brings the wait with its marks, and the verdict on it.
func (m *Machine) Judged(judged gate.Wait, verdict gate.Verdict, now time.Time) {
	w := m.waiting
	if w == nil || w.Offset != judged.Offset || w.Kind != judged.Kind || w.Cause != judged.Cause {
		return
	}
	if verdict.Open {
		m.waiting, m.pass, m.hold = nil, m.pass.With(judged, verdict.Alone), nil
		return
	}
	if w.Due != judged.Due {
		w.Tried, w.trying, w.left = gate.Untried, gate.Untried, gate.Untried
	}
	w.Marks, w.Located, w.Due, w.SharedBelow = judged.Marks, judged.Located, judged.Due, judged.SharedBelow
	w.left = verdict.Left
	if w.Kind == gate.Growth {
		w.Tried = judged.Tried
	}
	if w.left != w.Tried {
		w.retryAt = now // The others have moved.
	}
	if verdict.Hold != nil {
		m.setHold(verdict.Hold, now) // Whoever judges also stores it.
	}
}

// forgetGates follows a claim. The database may have gone back in time, so each gate is judged again. Orphans
// stay such unless it shows, since one that holds its partition is claimed again at every try.
func (m *Machine) forgetGates(wentBack bool) {
	m.pass = gate.Pass{Orphans: m.pass.Orphans}
	if wentBack {
		m.pass.Orphans = nil
	}
}
