// Package sequence puts the changes of all partitions back into the order of the source's transactions.
// It has no I/O and no clock: chunks go in, and steps come out, in units that must not be split.
//
// The transaction topic gives the order of commits, and each END says how many changes to wait for. A partition
// has its changes in the source's order, so only its next record, the head, can be the one that is due.
package sequence

import (
	"cmp"
	"slices"

	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
)

// A Step is a record whose turn it is. With Skip it has no effect.
type Step struct {
	Chunk *stage.Chunk
	Index int
	Skip  bool
}

// NoRecord is the Index of a step that only takes its partition to the end of the chunk.
const NoRecord = -1

// A Unit is steps that land together: a transaction, a row that has none, or the snapshot of tables that refer to each other.
type Unit struct {
	// End is the number of steps up to its last, and State is what holds after that.
	End   int
	State State
}

// A Cut is the next steps. Without Units, they are a part of one that is larger than a batch.
type Cut struct {
	Steps []Step
	Units []Unit
	// Left counts the steps that wait for the next cut.
	Left int
}

// Patience says for how long no step has come.
type Patience uint8

// The degrees of patience.
const (
	Moving Patience = iota
	// Stalled is longer than a fetch takes.
	Stalled
	// Scouting is long enough to read on in a partition without keeping its records.
	Scouting
	// Overdue is longer than Debezium takes to send anything.
	Overdue
)

// A Sequencer lasts from the stored offsets up to the first failure.
type Sequencer struct {
	*Memory
	// RowsLast lets transactions go before rows that have none, once a snapshot has landed. Either may need the other's parent row.
	RowsLast bool

	// wants says whether a topic is read, or will be once it exists.
	wants   func(topic string) bool
	markers *lane
	lanes   []*lane
	named   map[offsets.Partition]*lane
	state   State
	// open is the transaction whose turn it is, or nil. cycle has the tables of a snapshot that is being taken as one unit.
	open  *transaction
	cycle []uint32
	// anyLoose is set if some head may be loose. unsettled is set until it is certain that none is about to be.
	anyLoose, unsettled bool
	// anyQueued is set if some head may be a row without a key that waits for its topic's other partitions.
	anyQueued bool
	// lastTaken is where the latest loose record was.
	lastTaken offsets.Position

	ends      map[offsets.Partition]int64
	needsEnds bool
	patience  Patience
	fault     *Fault
	// spoilt is set once it has learned that its steps may be wrong.
	spoilt bool

	// The steps that have not been cut yet, and the bytes of all and of those in units.
	steps           []Step
	units           []Unit
	size, unitsSize int
	// stateChanged is set if a unit is due without a step. inParts is set if the first unit has been cut before.
	stateChanged, inParts bool
}

// A Start is where a partition is read from.
type Start struct {
	offsets.Partition
	Offset, Until, RejectThrough int64
}

// New returns a sequencer that has only the partition of the transaction topic, with which state is stored.
func New(memory *Memory, markers Start, state State, wants func(topic string) bool) *Sequencer {
	s := &Sequencer{Memory: memory, wants: wants, named: map[offsets.Partition]*lane{}, state: state, unsettled: true}
	s.lastTaken.Offset = -1
	for name, table := range state.Tables {
		memory.topics[name] = cmp.Or(memory.topics[name], table.Topic)
	}
	s.Join(markers)
	s.markers = s.lanes[0]
	return s
}

// Join adds a partition.
func (s *Sequencer) Join(start Start) {
	l := &lane{Partition: start.Partition, until: start.Until, rejectThrough: start.RejectThrough}
	l.passed, l.kept, l.end = start.Offset, start.Offset, start.Offset
	for _, other := range s.lanes {
		if other.Topic == l.Topic {
			l.siblings, other.siblings = append(l.siblings, other), append(other.siblings, l)
		}
	}
	s.lanes, s.named[l.Partition] = append(s.lanes, l), l
}

// Has reports whether a partition has joined, and whether its chunks end at an error.
func (s *Sequencer) Has(partition offsets.Partition) (joined, failed bool) {
	l := s.named[partition]
	return l != nil, l != nil && l.err != nil
}

// Partitions returns how many have joined.
func (s *Sequencer) Partitions() int { return len(s.lanes) }

// Size returns the bytes of a partition's records that wait.
func (s *Sequencer) Size(partition offsets.Partition) int { return s.named[partition].size }

// Add takes a partition's next chunk. While scouting, it keeps none past most bytes.
func (s *Sequencer) Add(chunk *stage.Chunk, most int) {
	l := s.named[chunk.Partition]
	if l.err != nil {
		return
	}
	l.end, l.err = chunk.End, chunk.Err
	l.scouted = l.scouted || s.patience >= Scouting && s.open != nil && l.head != nil && l.size > most
	if l.scouted {
		s.lookBehind(l, chunk, 0)
		return
	}
	s.learnTables(chunk)
	l.chunks, l.size, l.kept = append(l.chunks, chunk), l.size+chunk.Size(), chunk.End
	if l.head == nil {
		s.findHead(l)
		s.settle(l)
	}
}

// Spoilt reports whether the sequencer must be replaced, and nothing more cut.
func (s *Sequencer) Spoilt() bool { return s.spoilt }

// Scouts reports whether there are records left to look at.
func (s *Sequencer) Scouts() bool { return s.open != nil && slices.ContainsFunc(s.lanes, s.hasMore) }

// EndScouting follows an Advance that has moved. It returns from where the records that were not kept must be added again.
func (s *Sequencer) EndScouting() (again []offsets.Position) {
	for _, l := range s.lanes {
		if l.scouted {
			l.scouted, l.end, l.err = false, l.kept, nil
			again = append(again, offsets.Position{Partition: l.Partition, Offset: l.kept})
		}
	}
	return again
}

// Awaits reports whether a transaction lacks changes.
func (s *Sequencer) Awaits() bool { return s.open != nil }

// NeedsEnds reports whether the last Advance waits for SetEnds.
func (s *Sequencer) NeedsEnds() bool { return s.needsEnds }

// SetEnds says where every partition that is to be read has ended at one time, also those yet to join.
func (s *Sequencer) SetEnds(ends map[offsets.Partition]int64) { s.ends = ends }

// Advance makes steps, up to so many records and bytes. It reports whether it has moved, and whether it lacks input for more.
func (s *Sequencer) Advance(records, bytes int, patience Patience) (moved, starved bool) {
	before, open := len(s.steps), s.open
	s.patience, s.needsEnds, s.fault = patience, false, nil
	for !starved && !s.spoilt && (len(s.steps) < records && s.size < bytes || len(s.units) == 0 && s.partLength() == 0) {
		s.closeUnit()
		starved = !s.step() && !s.retry()
		if len(s.steps) > before {
			s.patience = Moving
		}
	}
	s.closeUnit()
	return len(s.steps) > before || s.open != open, starved
}

func (s *Sequencer) step() bool {
	if s.open == nil && s.readMarker() {
		return true
	}
	if s.anyQueued {
		s.anyQueued = false
		if s.settleAll() {
			return true
		}
	}
	t := s.open
	yields := s.RowsLast && s.state.Landed && t != nil && s.cycle == nil && !slices.ContainsFunc(s.lanes, (*lane).empties)
	if yields && s.takeChange() {
		return true
	}
	if s.anyLoose || s.cycle != nil {
		return (!yields || s.seesAll(s.markers.Partition, t.offset)) && s.takeLoose()
	}
	if t == nil {
		return s.landSnapshot()
	}
	if s.unsettled && t.taken == 0 {
		// What was sent before the transaction goes first: above all, the snapshot.
		if s.settleAll() {
			return true
		}
		if !s.seesAll(s.markers.Partition, t.offset) {
			return false
		}
		s.unsettled, s.state.Landed = false, true
	}
	return s.takeChange()
}

// retry looks for a way on after no step could be made.
func (s *Sequencer) retry() bool {
	if s.patience >= Stalled {
		s.lookBehindAll(func(*stage.Stamp) bool { return true })
	}
	return s.settleAll() || s.open != nil && s.relax()
}

func (s *Sequencer) closeUnit() {
	if s.cycle == nil && (s.open == nil || s.open.taken == 0) && (len(s.steps) > s.wholeSteps() || s.stateChanged) {
		s.units, s.unitsSize, s.stateChanged = append(s.units, Unit{len(s.steps), s.state}), s.size, false
	}
}

func (s *Sequencer) wholeSteps() int {
	if len(s.units) == 0 {
		return 0
	}
	return s.units[len(s.units)-1].End
}

// partLength returns how many steps can go as a part. The halves of a change of key stay together.
func (s *Sequencer) partLength() int {
	for i, step := range slices.Backward(s.steps) {
		if !step.Skip {
			if step.Chunk.Stamps[step.Index].LeavesKey {
				return i
			}
			break
		}
	}
	return len(s.steps)
}

// Ready returns the size of the whole units that wait to be cut.
func (s *Sequencer) Ready() (units, records, bytes int) {
	return len(s.units), s.wholeSteps(), s.unitsSize
}

// Cut hands over the whole units or, if there are none, what there is of the next.
func (s *Sequencer) Cut() Cut {
	cut := Cut{Units: s.units}
	length := s.wholeSteps()
	switch {
	case len(s.units) == 0:
		length, s.inParts = s.partLength(), true
	case s.inParts:
		// The end of a large one goes alone, so that no later unit's failure undoes it.
		cut.Units, length, s.inParts = s.units[:1], s.units[0].End, false
	}
	cut.Steps, s.steps = s.steps[:length], slices.Clone(s.steps[length:])
	cut.Left = len(s.steps)
	s.units = slices.Clone(s.units[len(cut.Units):])
	for i := range s.units {
		s.units[i].End -= length
	}
	s.size, s.unitsSize = 0, 0
	for i, step := range s.steps {
		s.size += step.Chunk.Size() / max(1, step.Chunk.Len())
		if i < s.wholeSteps() {
			s.unitsSize = s.size
		}
	}
	return cut
}

// Finished reports whether all has been cut that comes before the run's end.
func (s *Sequencer) Finished() bool {
	return s.markers.passed >= s.markers.until && s.open == nil && s.cycle == nil && !s.anyLoose &&
		len(s.steps)+len(s.units) == 0 && s.seesAll(offsets.Partition{}, -1) && s.Stuck() == nil
}
