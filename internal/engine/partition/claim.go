package partition

import (
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
)

// Assigned gives the partition to this worker, or again.
func (m *Machine) Assigned(force offsetstore.Force) { m.phase, m.force = Claiming, force }

// Revoked takes it away. What is in hand is still committed, unless it is given back by Dropped.
func (m *Machine) Revoked() { m.phase = Leaving }

// Granted brings the row, as read under its lock. wasOurs says that it named this instance already.
func (m *Machine) Granted(row offsetstore.Claim, wasOurs bool) {
	// What others have counted is not ours; a commit of ours whose reply was lost is.
	if !wasOurs || !m.owned {
		m.cursor.Counts = row.Counts
	}
	m.forgetGates(row.Offset < m.cursor.Offset)
	m.moveTo(m.cursor.At(row))
	m.owned, m.next = true, row.Offset
}

// Checked says that Kafka has the log which the row is in, and that it ends at logEnd.
func (m *Machine) Checked(logEnd int64) {
	m.claiming, m.probe = nil, false
	// A hold at a record ends with the next commit, if there is one to come.
	ended := func(reason string) bool { return !hold.Reason(reason).AtRecord() || m.next >= logEnd }
	if m.hold != nil && ended(m.hold.Reason) {
		m.hold = nil
	}
	if m.hold != nil {
		m.holdUnsaved = m.hold.Detail != m.cursor.HoldDetail
	} else {
		m.holdUnsaved = m.cursor.HoldReason != "" && ended(m.cursor.HoldReason)
	}
	if m.phase == Claiming && m.force == offsetstore.DisplaceNone {
		m.phase = Reading
		if m.cursor.Paused {
			m.phase = Paused
		}
		m.finishAtEnd()
	}
}

// Denied says that another instance has the row.
func (m *Machine) Denied() {
	m.claiming, m.owned, m.hold, m.holdUnsaved = nil, false, nil, false
	if m.phase == Claiming && m.force == offsetstore.DisplaceNone {
		m.phase = Standby
	}
}

// ClaimFailed ends a claim before Granted or Checked. cause is nil if the failure is passing.
func (m *Machine) ClaimFailed(cause *hold.Error, granted bool, now time.Time) {
	if !granted {
		m.force = max(m.force, m.claiming.Force)
	}
	m.claiming = nil
	m.fail(cause, now)
	m.holdUnsaved = granted && m.hold != nil && m.hold.Detail != m.cursor.HoldDetail
}

// Glanced brings a look at the row, taken without its lock while the partition stood at offset. The row
// is nil if it is gone. sameLog says that Kafka's topic is still the one that was claimed.
func (m *Machine) Glanced(offset int64, row *offsetstore.Glance, sameLog bool) {
	switch {
	case !m.Idle() || offset != m.cursor.Offset:
	case row != nil && m.phase == Standby && !row.Free && !row.Ours:
		m.cursor.Offset, m.cursor.RecordTime, m.next = row.Offset, nil, row.Offset
	case row != nil && m.phase != Standby && row.Ours && row.Offset == offset && row.Paused == m.cursor.Paused && sameLog:
	default:
		m.reclaim()
	}
}

// reclaim sends the partition back to its row, once nothing is in hand.
func (m *Machine) reclaim() {
	if m.phase != Leaving {
		m.phase = Claiming
	}
}
