package sequence

import (
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
)

// A lane has the records of one partition that wait for their turn.
type lane struct {
	offsets.Partition
	// siblings are the topic's other partitions.
	siblings []*lane
	chunks   []*stage.Chunk
	// head is the stamp of the next record, which is at index in the first chunk, or nil.
	head  *stage.Stamp
	index int
	// loose is set if the head waits for no transaction.
	loose bool
	// passed is the offset after the records that have been taken, kept after those in chunks, and end after those that have been added.
	passed, kept, end int64
	// outrun is an offset before which every change has been taken, or else comes again. A rollback makes that untrue.
	outrun int64
	// searched is the last transaction for whose changes it has been looked through to its end.
	searched *transaction
	// until is where the run ends. Only what an earlier transaction needs is taken from there on.
	until         int64
	rejectThrough int64
	size          int
	// err says why no record follows the chunks. scouted is set if some have been looked at, and not kept.
	err     error
	scouted bool
}

func (l *lane) offset() int64 { return l.chunks[0].Offset(l.index) }

// take makes the head the next step, and moves on to one that must wait.
func (s *Sequencer) take(l *lane, skip bool) {
	s.pass(l, skip)
	s.settle(l)
}

func (s *Sequencer) pass(l *lane, skip bool) {
	chunk := l.chunks[0]
	s.steps = append(s.steps, Step{chunk, l.index, skip})
	s.size += chunk.Size() / chunk.Len()
	l.passed, l.index = l.offset()+1, l.index+1
	s.findHead(l)
}

func (s *Sequencer) findHead(l *lane) {
	for l.head, l.loose = nil, false; len(l.chunks) > 0; l.index = 0 {
		chunk := l.chunks[0]
		if l.index < chunk.Len() {
			l.head = &chunk.Stamps[l.index]
			return
		}
		if l.passed < chunk.End {
			s.steps, l.passed = append(s.steps, Step{chunk, NoRecord, true}), chunk.End
		}
		l.size -= chunk.Size()
		l.chunks[0], l.chunks = nil, l.chunks[1:]
	}
}

// settle skips what a lane begins with of repeats and fillers, and sees whether the head then waits for a transaction.
func (s *Sequencer) settle(l *lane) {
	for l != s.markers && l.head != nil && (l.offset() < l.until || s.open != nil && s.open.overruns) {
		skip, loose := s.judge(l)
		l.loose = loose
		if !skip {
			s.anyLoose = s.anyLoose || loose
			return
		}
		s.pass(l, true)
	}
}

func (s *Sequencer) judge(l *lane) (skip, loose bool) {
	head := l.head
	if head.Role != stage.Change {
		if head.Keyless && !s.leadsTopic(l) {
			s.anyQueued, s.unsettled = true, true
			return false, false
		}
		// An unreadable record stops everything, so what can go before it does.
		return head.Role == stage.Filler, head.Role != stage.Unreadable || s.patience >= Stalled
	}
	outrun := l.offset() < l.outrun
	if t := s.open; t != nil && head.Transaction == t.id {
		return outrun || t.has(head) && !t.contradicts(head), false
	}
	past := s.isPast(head)
	if (past || outrun && !head.Ranked) && s.wasNeverCounted(head) {
		return false, true
	}
	return past || outrun, false
}

// isPast reports whether a change is known to be of a transaction before the open one.
func (s *Sequencer) isPast(change *stage.Stamp) bool {
	if !change.Ranked {
		return s.endedBefore(change.Transaction, s.markers.passed)
	}
	reached, millis := s.state.reached(change.Rank), s.state.Millis
	if t := s.open; t != nil && t.end != nil {
		reached, millis = reached || within(change.Rank, t.end.Rank), max(millis, t.end.Millis)
	}
	// A source that has been restored uses its ranks again, at later times.
	return reached && (change.Millis <= millis || millis == 0 || s.endedBefore(change.Transaction, s.markers.passed))
}

// wasNeverCounted tells a past change from a repeat: its topic was added later, or its transaction's markers were not read.
func (s *Sequencer) wasNeverCounted(change *stage.Stamp) bool {
	table := s.state.Tables[change.Table]
	counted := table.Since != stage.Rank{}
	earlier := change.Rank != table.Since && within(change.Rank, table.Since)
	switch {
	case change.Ranked:
		return !counted || earlier
	case counted:
		return earlier && change.Millis <= table.SinceMillis && !s.endedBefore(change.Transaction, s.markers.passed)
	}
	return s.open == nil || s.open.end == nil || change.Millis <= s.open.end.Millis
}

// settleAll judges every head again, and reports whether that has changed anything.
func (s *Sequencer) settleAll() bool {
	steps, changed := len(s.steps), false
	for _, l := range s.lanes {
		wasLoose := l.loose
		s.settle(l)
		changed = changed || l.loose != wasLoose
	}
	return changed || len(s.steps) > steps
}

// lookBehind searches a chunk of a lane, from a record on, for a change that is due before the head.
//
// Debezium sends in the source's order, and after a crash goes back and sends everything again. So all
// that lies before such a change is applied already, or else comes again after it. That finds the repeats
// which have no rank, and frees a change without a key, which its second sending may put on another partition.
func (s *Sequencer) lookBehind(l *lane, chunk *stage.Chunk, from int) bool {
	t := s.open
	if t == nil || l == s.markers || l.head == nil || l.loose {
		return false
	}
	for i := from; i < chunk.Len(); i++ {
		change := &chunk.Stamps[i]
		due := change.Role == stage.Change && change.Transaction == t.id && !t.has(change)
		if due && (l.head.Transaction != t.id || t.precedes(change, l.head) && change.At <= l.head.At) {
			l.outrun = max(l.outrun, chunk.Offset(i))
			return true
		}
	}
	return false
}

func (s *Sequencer) lookBehindAll(suspect func(head *stage.Stamp) bool) {
	for _, l := range s.lanes {
		if l.head == nil || !suspect(l.head) {
			continue
		}
		from := l.index
		for _, chunk := range l.chunks {
			if s.lookBehind(l, chunk, from) {
				break
			}
			from = 0
		}
	}
}

// mayHide reports whether a lane's head may be a repeat, with changes of the open transaction in what has not been looked at.
func (s *Sequencer) mayHide(l *lane) bool {
	t, head := s.open, l.head
	if head == nil || head.Ranked || head.Transaction == t.id || t.end == nil || head.Millis > t.end.Millis {
		return false
	}
	if !s.hasMore(l) {
		l.searched = t
	}
	return l.searched != t
}

func (s *Sequencer) hasMore(l *lane) bool {
	return l.err == nil && l.end < min(s.ends[l.Partition], l.until)
}

// seesAll reports whether every partition has a head, or else has been read to where it ended
// after a record was written. If those ends are not known, it asks for them.
func (s *Sequencer) seesAll(partition offsets.Partition, offset int64) bool {
	if s.ends == nil || offset >= s.ends[partition] {
		s.needsEnds = true
		return false
	}
	met := 0
	for _, l := range s.lanes {
		end, measured := s.ends[l.Partition]
		if measured {
			met++
		}
		if l.head == nil && (l.passed < min(end, l.until) || l.passed < end && s.open != nil && s.open.overruns) {
			return false
		}
	}
	return met == len(s.ends)
}
