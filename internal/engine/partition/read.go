package partition

import (
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// Suspend stops the fetch, or lets it go on. What is in hand stays.
func (m *Machine) Suspend(suspended bool) { m.suspended = suspended }

// FetchFrom returns where a StartFetch begins.
func (m *Machine) FetchFrom() offsets.Position {
	position := m.cursor.Position
	if m.InHand() {
		position.Offset, position.LeaderEpoch = m.next, m.nextEpoch
	}
	return position
}

// FetchStarted says that every record from now on follows those in hand.
func (m *Machine) FetchStarted() { m.fetching = on }

// FetchFailed says that the reader no longer has the partition, or never got it. With probe, only a
// fetch of each partition alone can show which is at fault. cause is nil if the failure is passing.
func (m *Machine) FetchFailed(cause *hold.Error, probe bool, now time.Time) {
	if m.fetching == off {
		return
	}
	m.fetching, m.probe = off, probe
	m.fail(cause, now)
}

// Fetched returns the part of a run that is now in hand, if any is.
func (m *Machine) Fetched(run kafka.Run, now time.Time) (_ kafka.Run, ok bool) {
	if m.phase != Reading || m.fetching != on || run.End <= m.next {
		return run, false
	}
	run = run.Within(m.next, m.until)
	if admitted := m.rate.take(run.Len(), now); admitted < run.Len() {
		m.phase, m.wakeAt = Throttled, m.rate.halfFullAt()
		if admitted == 0 {
			return run, false
		}
		run, _ = run.Cut(admitted)
	}
	m.next, m.nextEpoch = run.End, run.EndEpoch
	m.finishAtEnd()
	return run, true
}

func (m *Machine) finishAtEnd() {
	if m.next >= m.until {
		m.phase = Finished
	}
}

// Dropped says that the records in hand from an offset on were given up. They are fetched again once the others are committed.
func (m *Machine) Dropped(from int64) {
	m.next = from
	if m.phase == Reading || m.phase == Finished {
		m.phase = Throttled
	}
}

// StagingStopped says that a chunk ends at a failure. The records before it are still committed, and the outcome then tells why.
func (m *Machine) StagingStopped() { m.reclaim() }

// Committed brings the cursor after a commit, whatever its outcome.
func (m *Machine) Committed(cursor txsink.Cursor) { m.moveTo(cursor) }

// Outdated says that the row or a table is not as the records in hand assumed. None is in hand any more.
func (m *Machine) Outdated() {
	m.next = m.cursor.Offset
	m.reclaim()
}

// Failed says that the records in hand could not all be committed. None is in hand any more.
// cause is nil if the failure is passing. With probe, the next claim takes a closer look at the log.
func (m *Machine) Failed(cause *hold.Error, probe bool, now time.Time) {
	m.next, m.probe, m.waiting = m.cursor.Offset, m.probe || probe, nil
	m.fail(cause, now)
}

func (m *Machine) moveTo(cursor txsink.Cursor) {
	// A restore or a retried dead letter takes the row's counts back, and ours must not go.
	m.counts = m.counts.Plus(Growth(m.cursor.Counts, cursor.Counts))
	if cursor.Offset != m.cursor.Offset {
		m.failures, m.hold, m.holdUnsaved, m.waiting = 0, nil, false, nil
	}
	m.cursor = cursor
}

// Growth returns by how much each count has risen.
func Growth(from, to offsets.Counts) offsets.Counts {
	return offsets.Counts{
		Applied:  max(to.Applied-from.Applied, 0),
		Skipped:  max(to.Skipped-from.Skipped, 0),
		Rejected: max(to.Rejected-from.Rejected, 0),
	}
}

// A bucket holds up to a second's worth of records.
type bucket struct {
	rate, tokens float64
	filledAt     time.Time
}

// take returns how many of some records may go now.
func (b *bucket) take(records int, now time.Time) int {
	if b.rate == 0 {
		return records
	}
	b.tokens, b.filledAt = min(b.tokens+b.rate*now.Sub(b.filledAt).Seconds(), max(b.rate, 1)), now
	records = min(records, int(b.tokens))
	b.tokens -= float64(records)
	return records
}

// halfFullAt is when to fetch again, since doing so costs.
func (b *bucket) halfFullAt() time.Time {
	return b.filledAt.Add(time.Duration((max(b.rate/2, 1) - b.tokens) / b.rate * float64(time.Second)))
}
