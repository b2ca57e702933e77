package partition

import (
	"time"

	"github.com/lockstep/lockstep/internal/hold"
)

// A Hold says why a partition stands still.
type Hold struct {
	Reason string `json:"reason"`
	// Detail names the cause and the remedy.
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
}

// fail has the partition claimed again after a pause, and held meanwhile unless cause is nil.
func (m *Machine) fail(cause *hold.Error, now time.Time) {
	m.failures++
	m.wakeAt = now.Add(Pause(m.failures))
	m.reclaim()
	if cause == nil {
		return
	}
	next := Hold{string(cause.Reason), cause.Error(), now}
	if m.hold != nil {
		next.Since = m.hold.Since
	}
	if m.hold == nil || *m.hold != next {
		m.hold, m.holdUnsaved = &next, true
	}
}
