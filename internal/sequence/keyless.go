package sequence

import (
	"slices"

	"github.com/lockstep/lockstep/internal/stage"
)

// A snapshot of a table without a key empties it with its first row, and its other rows may be on any partition.
// So they go in the order in which Debezium sent them: after all that came before that row, and not before it.

// leadsTopic reports whether no other partition of a lane's topic can have a record that was sent before its head.
func (s *Sequencer) leadsTopic(l *lane) bool {
	if s.ends == nil || len(l.siblings) > 0 && l.offset() >= s.ends[l.Partition] {
		s.needsEnds = true
		return false
	}
	return !slices.ContainsFunc(l.siblings, func(other *lane) bool {
		if other.head == nil {
			return other.passed < min(s.ends[other.Partition], other.until)
		}
		return other.offset() < other.until && sentBefore(other.head, l.head)
	})
}

func sentBefore(a, b *stage.Stamp) bool {
	return a.Keyless && (a.SentMillis < b.SentMillis || a.SentMillis == b.SentMillis && a.Empties && !b.Empties)
}

// empties reports whether a lane's head is due to empty its table, which no later change may then precede.
func (l *lane) empties() bool { return l.loose && l.head.Empties }
