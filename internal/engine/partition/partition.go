// Package partition is the life of one partition in a worker, as a state machine
// with no I/O and no clock. Its methods are the events, and [Machine.Next] gives the actions.
//
// One rule serves every failure: after anything but a commit, the partition goes
// back to its row of kafka_offsets, and reads Kafka from there.
package partition

import (
	"math"
	"time"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// Phase is what an instance is doing about a partition.
type Phase string

const (
	// Claiming is a partition whose row must be read, under its lock, before anything else.
	Claiming Phase = "claiming"
	// Reading is a partition whose records are being fetched.
	Reading Phase = "reading"
	// Throttled is a partition that has used up max_rate_per_partition for now, or whose records in hand are slow to go.
	Throttled Phase = "throttled"
	// Finished is a partition that has been read to where the run ends.
	Finished Phase = "finished"
	// Paused is a partition that an operator has stopped.
	Paused Phase = "paused"
	// Standby is a partition that another instance owns.
	Standby Phase = "standby"
	// Leaving is a partition that is released once its records in hand are committed.
	Leaving Phase = "leaving"
)

// An Action is something that a partition needs done. Each but the last two is answered by an event.
type Action uint8

const (
	Nothing Action = iota
	// Claim is answered by Granted and then Checked, by Denied, or by ClaimFailed.
	Claim
	// StartFetch is answered by FetchStarted or FetchFailed.
	StartFetch
	// SaveHold writes the hold, or its end, to the row, where `status` finds it.
	SaveHold
	StopFetch
	// Release ends the machine's life.
	Release
)

// NoEnd is the end of a partition that is read for good.
const NoEnd = math.MaxInt64

const (
	firstPause = 50 * time.Millisecond
	// LongestPause is the most time between two tries.
	LongestPause = 2 * time.Second
)

// Pause returns how long to wait after some failures in a row.
func Pause(failures int) time.Duration {
	return min(firstPause<<min(max(failures-1, 0), 8), LongestPause)
}

type fetching uint8

const (
	off fetching = iota
	// starting ignores records: they are of an earlier start, and could leave a gap.
	starting
	on
)

// A Machine is a worker's state of one partition.
type Machine struct {
	phase Phase
	// force lasts for one claim, so that instances never fight.
	force offsetstore.Force
	// claiming is the request that is under way, or nil.
	claiming *offsetstore.Request
	fetching fetching
	// probe makes the next claim try a fetch, since one has failed.
	probe bool

	// cursor is the row as last committed. It is ours if owned.
	cursor txsink.Cursor
	owned  bool
	// counts are the records that this instance has committed.
	counts offsets.Counts
	// next is the offset to fetch. The records from the cursor up to it are in hand.
	next, until int64
	// nextEpoch is the leader epoch that goes with next, while records are in hand.
	nextEpoch int32
	// Keeps is set if records may stay in hand until later ones have come. suspended then stops the fetch meanwhile.
	Keeps     bool
	suspended bool

	// failures counts those since the last progress. Nothing is tried before wakeAt.
	failures int
	wakeAt   time.Time
	hold     *Hold
	// holdUnsaved is set while the row does not show hold.
	holdUnsaved bool
	// waiting is nil unless the cursor is at a gate. pass is what those before it have shown.
	waiting *waiting
	pass    gate.Pass
	rate    bucket
}

// New returns the machine of a partition that is read up to until, at up to rate records a second if that is not 0.
func New(name offsets.Partition, until int64, rate float64) *Machine {
	m := &Machine{phase: Claiming, until: until, next: -1, rate: bucket{rate: rate}}
	m.cursor.Partition, m.cursor.Offset = name, -1
	return m
}

// Next returns what the partition needs now, and takes it to be under way. Ask until it is Nothing.
func (m *Machine) Next(now time.Time) Action {
	rested := !now.Before(m.wakeAt)
	switch {
	case m.fetching == on && (m.phase != Reading || m.suspended):
		m.fetching = off
		return StopFetch
	case m.phase == Throttled && rested && (m.Keeps || !m.InHand()) && m.MayCommit(now):
		m.phase = Reading
		return m.Next(now)
	case m.phase == Reading && m.fetching == off && !m.suspended:
		m.fetching = starting
		return StartFetch
	case m.InHand() || m.claiming != nil || m.fetching == starting:
		return Nothing
	case m.holdUnsaved:
		m.holdUnsaved = false
		return SaveHold
	case m.phase == Claiming && rested:
		m.claiming, m.force = &offsetstore.Request{Partition: m.cursor.Partition, Force: m.force}, offsetstore.DisplaceNone
		m.waiting = nil
		return Claim
	case m.phase == Leaving:
		return Release
	}
	return Nothing
}

// InHand reports whether records have been fetched and not committed.
func (m *Machine) InHand() bool { return m.next > m.cursor.Offset }

// Request returns what a Claim asks for, and whether it must also try a fetch.
func (m *Machine) Request() (request offsetstore.Request, probe bool) { return *m.claiming, m.probe }

// Cursor returns where the next commit begins.
func (m *Machine) Cursor() txsink.Cursor { return m.cursor }

// Troubled reports whether the partition has failed since it last made progress, and so may well again.
func (m *Machine) Troubled() bool { return m.failures > 0 }

// Idle reports whether only a look at the row could show that the partition must be claimed again.
func (m *Machine) Idle() bool { return !m.InHand() && m.phase != Claiming && m.phase != Leaving }

// A Status is what others may know of a partition.
type Status struct {
	Phase Phase
	Owned bool
	// Offset is the stored one, or -1 until it is known. RecordTime is that of the record before it, or nil.
	Offset     int64
	RecordTime *time.Time
	// Counts are the records that this instance has committed.
	Counts offsets.Counts
	// Hold is nil unless the partition stands still. A changed hold is another pointer.
	Hold *Hold
}

func (m *Machine) Status() Status {
	return Status{m.phase, m.owned, m.cursor.Offset, m.cursor.RecordTime, m.counts, m.hold}
}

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
	if cause != nil && m.setHold(cause, now) {
		m.holdUnsaved = true
	}
}

func (m *Machine) setHold(cause *hold.Error, now time.Time) (changed bool) {
	next := Hold{string(cause.Reason), cause.Error(), now}
	if m.hold != nil {
		next.Since = m.hold.Since
	}
	if m.hold != nil && *m.hold == next {
		return false
	}
	m.hold = &next
	return true
}
