package sequence

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/stage"
)

// A State is what must be stored with the offsets. Its copies share their slices and maps, which are replaced and never changed.
type State struct {
	// Last has, for each line, the rank of the last transaction. Millis is the latest time of any.
	Last   []stage.Rank `json:"last,omitempty"`
	Millis int64        `json:"millis,omitempty"`
	// Begun has a transaction for each BEGIN that has had no END.
	Begun []string `json:"begun,omitempty"`
	// Tables are the source's that have been met.
	Tables map[string]Table `json:"tables,omitempty"`
	// Landed is set unless a snapshot is being loaded, and SnapshotEnded once its last row has been met.
	Landed        bool `json:"landed,omitempty"`
	SnapshotEnded bool `json:"snapshot_ended,omitempty"`
	// IncrementalMillis is the Kafka time of the last row that an incremental snapshot has brought.
	IncrementalMillis int64 `json:"incremental_millis,omitempty"`
}

// A Table says where a source table's changes come, and since when they are counted, if they are. Earlier ones are no repeats.
type Table struct {
	Topic       string     `json:"topic"`
	Since       stage.Rank `json:"since"`
	SinceMillis int64      `json:"since_millis"`
}

// mostBegun bounds the transactions without an END, of which MariaDB leaves one for each DDL.
const mostBegun = 32

// reached reports whether a rank lies at or before the last of its line.
func (s *State) reached(rank stage.Rank) bool {
	return slices.ContainsFunc(s.Last, func(last stage.Rank) bool { return within(rank, last) })
}

func within(rank, last stage.Rank) bool { return rank.Line == last.Line && rank.Number <= last.Number }

func (s *State) advance(end *stage.Stamp) {
	last := []stage.Rank{{Line: strings.Clone(end.Rank.Line), Number: end.Rank.Number}}
	for _, other := range s.Last {
		if other.Line != end.Rank.Line {
			last = append(last, other)
		}
	}
	s.Last, s.Millis = last, max(s.Millis, end.Millis)
}

func (s *State) begin(transaction string) {
	s.Begun = append(slices.Clip(s.Begun[max(0, len(s.Begun)+1-mostBegun):]), transaction)
}

func (s *State) end(transaction string) {
	var others []string
	for _, begun := range s.Begun {
		if begun != transaction {
			others = append(others, begun)
		}
	}
	s.Begun = others
}

// count notes a change that is applied in its turn.
func (s *State) count(change *stage.Stamp, topic string) {
	if s.Tables[change.Table].Since == (stage.Rank{}) {
		s.setTable(change.Table, Table{topic, stage.Rank{Line: strings.Clone(change.Rank.Line), Number: change.Rank.Number}, change.Millis})
	}
}

// meet notes a row that has no transaction.
func (s *State) meet(row *stage.Stamp, topic string) {
	if _, met := s.Tables[row.Table]; !met && row.Table != "" {
		s.setTable(row.Table, Table{Topic: topic})
	}
}

// uncount notes that a table's changes are no longer waited for.
func (s *State) uncount(name string) {
	if table := s.Tables[name]; table.Since != (stage.Rank{}) {
		s.setTable(name, Table{Topic: table.Topic})
	}
}

func (s *State) setTable(name string, table Table) {
	tables := make(map[string]Table, len(s.Tables)+1)
	maps.Copy(tables, s.Tables)
	tables[strings.Clone(name)], s.Tables = table, tables
}

// A Memory is what one sequencer leaves to the next, in one process. It has only facts about the topics, so no rollback spoils it.
type Memory struct {
	// ends has, for the latest transactions, the offset of their first END.
	ends, olderEnds map[uint64]int64
	seed            maphash.Seed
	// renumbered is the last transaction whose changes may have been counted from 1 twice.
	renumbered string
	// topics has the topic that each source table has been seen on, and unread the tables that are known to come on none.
	topics map[string]string
	unread map[string]bool
}

// mostEnds bounds each generation of ends. Only changes that are not Ranked depend on them.
const mostEnds = 1 << 16

// NewMemory returns an empty one.
func NewMemory() *Memory {
	return &Memory{ends: map[uint64]int64{}, seed: maphash.MakeSeed(), topics: map[string]string{}, unread: map[string]bool{}}
}

func (m *Memory) noteEnd(transaction string, offset int64) {
	if m.endedBefore(transaction, offset) {
		return
	}
	if len(m.ends) == mostEnds {
		m.ends, m.olderEnds = map[uint64]int64{}, m.ends
	}
	m.ends[maphash.String(m.seed, transaction)] = offset
}

func (m *Memory) endedBefore(transaction string, offset int64) bool {
	key := maphash.String(m.seed, transaction)
	at, found := m.ends[key]
	if !found {
		at, found = m.olderEnds[key]
	}
	return found && at < offset
}
