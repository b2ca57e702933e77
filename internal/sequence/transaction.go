package sequence

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/stage"
)

// A transaction is the one whose changes are being taken.
type transaction struct {
	id string
	// end is nil if Debezium has lost it. offset is its place, or that of the END that shows the loss.
	end    *stage.Stamp
	offset int64
	// taken counts its changes so far, and byTable those of each of the END's Counts. last is the latest.
	taken   int64
	byTable []int64
	last    *stage.Stamp
	// restarted is set if Debezium may have gone on in the middle of it, where before 3.6.1 it counts from 1 again.
	// Only the places in the source's log then order its changes, and only a look at every partition tells the next.
	restarted bool
	// uncounted is set if it has no counts to meet, and ends once no partition has more of it.
	uncounted bool
	// overruns is set if it needs records past the run's end.
	overruns bool
}

// precedes orders two changes of the transaction.
func (t *transaction) precedes(a, b *stage.Stamp) bool {
	if t.restarted && a.At != b.At {
		return a.At < b.At
	}
	return a.Order < b.Order
}

// has reports whether a change of the transaction has been taken.
func (t *transaction) has(change *stage.Stamp) bool {
	return t.last != nil && !t.precedes(t.last, change)
}

// contradicts reports whether a change's number and its place disagree on whether it has been taken.
func (t *transaction) contradicts(change *stage.Stamp) bool {
	return !t.restarted && t.last != nil && change.At != t.last.At &&
		cmp.Compare(change.Order, t.last.Order) != cmp.Compare(change.At, t.last.At)
}

// countOf returns the place of a change's table among the END's Counts, or -1.
func (t *transaction) countOf(change *stage.Stamp) int {
	if t.end == nil {
		return -1
	}
	if i := slices.IndexFunc(t.end.Counts, func(count stage.Count) bool { return count.Table == change.Table }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.end.Counts, func(count stage.Count) bool { return sameTable(count.Table, change.Table) })
}

// sameTable allows for a name that has more or fewer of its qualifiers.
func sameTable(a, b string) bool {
	return a == b || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

// readMarker acts on the transaction topic's next record, and reports whether it could.
func (s *Sequencer) readMarker() bool {
	l := s.markers
	if l.head == nil || l.offset() >= l.until {
		return false
	}
	switch marker := l.head; {
	case marker.Role == stage.Begin:
		s.state.begin(marker.Transaction)
	case marker.Role != stage.End:
	case !s.state.reached(marker.Rank):
		s.openNext(marker)
		return true
	case marker.Millis <= s.state.Millis || s.state.Millis == 0 || s.endedBefore(marker.Transaction, l.passed):
		s.state.end(marker.Transaction)
		s.noteEnd(marker.Transaction, l.offset())
	case l.offset() <= l.rejectThrough:
		s.state.Last, s.state.Tables = nil, nil
		return true
	default:
		s.fault = wentBack(l)
		return false
	}
	s.take(l, l.head.Role != stage.Unreadable)
	return true
}

// openNext opens the transaction of a new END, unless one before it has begun and never ended.
func (s *Sequencer) openNext(end *stage.Stamp) {
	t := &transaction{id: end.Transaction, end: end, offset: s.markers.offset(), byTable: make([]int64, len(end.Counts))}
	if i := slices.IndexFunc(s.state.Begun, func(id string) bool { return id != t.id }); i >= 0 {
		t.id, t.end, t.uncounted = s.state.Begun[i], nil, true
	}
	first := slices.Index(s.state.Begun, t.id)
	t.restarted = t.id == s.renumbered || slices.Contains(s.state.Begun[first+1:], t.id)
	s.open = t
}

// takeChange takes the open transaction's next change or its END, and reports whether it could.
func (s *Sequencer) takeChange() bool {
	t := s.open
	doubtful := t.restarted || t.uncounted
	if doubtful {
		// No repeat may hide a change from it.
		s.lookBehindAll(func(head *stage.Stamp) bool { return !head.Ranked && head.Transaction != t.id })
		if s.settleAll() {
			return true
		}
	}
	var next *lane
	for _, l := range s.lanes[1:] {
		if head := l.head; head != nil && head.Transaction == t.id && (next == nil || t.precedes(head, next.head)) {
			next = l
			if head.Order == t.taken+1 && !doubtful {
				break
			}
		}
	}
	if doubtful && (!s.seesAll(s.markers.Partition, t.offset) || slices.ContainsFunc(s.lanes[1:], s.mayHide)) {
		return false
	}
	if next == nil {
		return s.closeTransaction()
	}
	change := next.head
	if t.contradicts(change) {
		s.renumbered, s.spoilt = strings.Clone(t.id), true
		return false
	}
	if t.has(change) || !t.uncounted && change.Order > t.taken+1 && !s.isNextOfThoseRead(change) {
		return false
	}
	if i := t.countOf(change); i >= 0 {
		t.byTable[i]++
	}
	t.taken, t.last = t.taken+1, change
	s.state.count(change, next.Topic)
	s.take(next, false)
	return true
}

// isNextOfThoseRead reports whether the changes that come before one are all of tables that are not read.
func (s *Sequencer) isNextOfThoseRead(earliest *stage.Stamp) bool {
	t := s.open
	for i, count := range t.end.Counts {
		if !s.awaits(i) {
			continue
		}
		shows := func(l *lane) bool {
			return l.head != nil && l.head.Transaction == t.id && t.countOf(l.head) == i && l.head.TableOrder <= t.byTable[i]+1
		}
		// Where tables share a topic, one's next change may lie behind another's.
		hides := func(l *lane) bool {
			return l.head != nil && l.head.Transaction == t.id && t.countOf(l.head) != i && l.Topic == s.topicOf(count.Table)
		}
		if !slices.ContainsFunc(s.lanes[1:], shows) &&
			(t.countOf(earliest) == i || !slices.ContainsFunc(s.lanes[1:], hides) || !s.hasGaps() || !s.seesAll(s.markers.Partition, t.offset)) {
			return false
		}
	}
	return true
}

// hasGaps reports whether the open transaction has changes that are not read.
func (s *Sequencer) hasGaps() bool {
	unread := s.open.end.Order
	for _, count := range s.open.end.Counts {
		if !s.isUnread(count.Table) {
			unread -= count.Changes
		}
	}
	return unread > 0
}

// awaits reports whether the open transaction lacks changes of one of its END's Counts.
func (s *Sequencer) awaits(i int) bool {
	count := s.open.end.Counts[i]
	return s.open.byTable[i] < count.Changes && !s.isUnread(count.Table)
}

func (s *Sequencer) closeTransaction() bool {
	t := s.open
	if t.end != nil && (t.taken < t.end.Order || t.restarted) {
		for i := range t.end.Counts {
			if !t.uncounted && s.awaits(i) {
				return false
			}
		}
		for _, count := range t.end.Counts {
			if s.isUnread(count.Table) {
				s.state.uncount(count.Table)
			}
		}
	}
	s.state.end(t.id)
	s.open, s.stateChanged = nil, true
	if t.end == nil {
		s.noteEnd(t.id, t.offset-1)
		return true
	}
	s.state.advance(t.end)
	s.noteEnd(t.id, t.offset)
	s.take(s.markers, true)
	return true
}

// relax lets the open transaction go on in ways that it otherwise may not, and reports whether there was one.
func (s *Sequencer) relax() bool {
	t := s.open
	ends := slices.ContainsFunc(s.lanes[1:], func(l *lane) bool { return l.passed >= l.until || l.head != nil && l.offset() >= l.until })
	switch givenUp := !t.uncounted && t.offset <= s.markers.rejectThrough; {
	case ends && !t.overruns && s.seesAll(s.markers.Partition, t.offset):
		t.overruns = true
	case givenUp && s.seesAll(s.markers.Partition, t.offset):
		t.uncounted = true
	default:
		return false
	}
	return true
}

// learnTables notes on which topic each source table comes.
func (s *Sequencer) learnTables(chunk *stage.Chunk) {
	last := ""
	for i := range chunk.Stamps {
		if table := chunk.Stamps[i].Table; table != last && table != "" {
			last = table
			if s.topics[table] == "" {
				s.topics[strings.Clone(table)] = chunk.Topic
				clear(s.unread)
			}
		}
	}
}

// topicOf returns the topic that a table has been seen on, or "".
func (s *Sequencer) topicOf(table string) string {
	if topic := s.topics[table]; topic != "" {
		return topic
	}
	for seen, topic := range s.topics {
		if sameTable(seen, table) {
			return topic
		}
	}
	return ""
}

var notInTopics = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// isUnread reports whether a table's changes go to a topic that is not read. An END names no topics, but Debezium calls
// each after its table unless a transform routes them. Then only patience can tell, and a change that still comes is applied late.
func (s *Sequencer) isUnread(table string) bool {
	if unread, known := s.unread[table]; known {
		return unread
	}
	prefix := s.markers.Topic[:strings.LastIndex(s.markers.Topic, ".")+1]
	usualTopic := func(table string) string { return prefix + notInTopics.ReplaceAllString(table, "_") }
	topic := s.topicOf(table)
	read := topic != "" && s.wants(topic) || s.wants(usualTopic(table)) ||
		slices.ContainsFunc(s.lanes[1:], func(l *lane) bool { return sameTable(l.Topic, table) })
	if !read {
		routed := slices.ContainsFunc(s.lanes[1:], func(l *lane) bool { return prefix == "" || !strings.HasPrefix(l.Topic, prefix) })
		for seen, topic := range s.topics {
			routed = routed || !sameTable(topic, seen) && topic != usualTopic(seen)
		}
		if !s.seesAll(s.markers.Partition, s.open.offset) || routed && s.patience < Overdue {
			return false
		}
	}
	s.unread[strings.Clone(table)] = !read
	return !read
}
