package sequence

import (
	"cmp"
	"slices"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/stage"
)

// takeLoose takes some records that wait for no transaction, and reports whether it could.
func (s *Sequencer) takeLoose() bool {
	loose := list.Filter(s.lanes, func(l *lane) bool { return l.loose })
	if s.cycle != nil {
		return s.takeCycle(loose)
	}
	s.anyLoose = len(loose) > 0
	if !s.anyLoose {
		return true
	}
	s.unsettled = true
	rows := list.Filter(loose, func(l *lane) bool { return l.head.Role != stage.Change })
	if len(rows) == 0 {
		// Changes whose transactions were never counted keep the source's order, as far as their ranks tell it.
		l := slices.MinFunc(loose, func(a, b *lane) int {
			return cmp.Or(cmp.Compare(a.head.Rank.Number, b.head.Rank.Number), cmp.Compare(a.head.Order, b.head.Order))
		})
		if !s.seesAll(l.Partition, l.offset()) {
			return false
		}
		s.take(l, false)
		return true
	}
	if i := slices.IndexFunc(rows, func(l *lane) bool { return len(parents(l)) == 0 }); i >= 0 {
		s.takeRows(rows[i])
		return true
	}
	// Parents go first. Whoever has the fewest other tables above it has none but those of its own cycle.
	above := map[*lane]int{}
	for _, l := range rows {
		above[l] = len(slices.DeleteFunc(ancestors(l, rows), func(table uint32) bool { return feeds(l, []uint32{table}) }))
	}
	l := slices.MinFunc(rows, func(a, b *lane) int { return above[a] - above[b] })
	if !s.seesAll(l.Partition, l.offset()) {
		return false
	}
	s.cycle = ancestors(l, rows)
	s.takeRows(l)
	return true
}

// takeCycle goes on with the tables that refer to each other, until no partition has more of their rows.
func (s *Sequencer) takeCycle(loose []*lane) bool {
	if i := slices.IndexFunc(loose, func(l *lane) bool { return feeds(l, s.cycle) }); i >= 0 {
		s.takeRows(loose[i])
		return true
	}
	if !s.seesAll(s.lastTaken.Partition, s.lastTaken.Offset) {
		return false
	}
	s.cycle = nil
	return true
}

// takeRows takes a lane's head, and the rows that follow it in its chunk.
func (s *Sequencer) takeRows(l *lane) {
	for chunk := l.chunks[0]; l.loose && l.chunks[0] == chunk; s.closeUnit() {
		s.lastTaken.Partition, s.lastTaken.Offset = l.Partition, l.offset()
		s.state.meet(l.head, l.Topic)
		switch l.head.Role {
		case stage.Snapshot:
			s.state.SnapshotEnded = s.state.SnapshotEnded && !s.state.Landed
			s.state.Landed = false
		case stage.SnapshotEnd:
			s.state.Landed, s.state.SnapshotEnded = false, true
		case stage.Incremental:
			s.state.IncrementalMillis = chunk.Timestamp(l.index).UnixMilli()
		}
		s.take(l, false)
	}
}

// landSnapshot notes that the last row of a snapshot has been met, and all the others too.
func (s *Sequencer) landSnapshot() bool {
	if s.state.Landed || !s.state.SnapshotEnded || !s.seesAll(s.lastTaken.Partition, s.lastTaken.Offset) {
		return false
	}
	s.state.Landed, s.stateChanged = true, true
	return true
}

// feeds reports whether a lane's head may write one of some tables.
func feeds(l *lane, tables []uint32) bool {
	return slices.ContainsFunc(l.chunks[0].Targets, func(target *relation.Target) bool { return slices.Contains(tables, target.Table.OID) })
}

// parents returns the tables that a lane's head may refer to.
func parents(l *lane) (tables []uint32) {
	for _, target := range l.chunks[0].Targets {
		for _, key := range target.Table.ForeignKeys {
			tables = append(tables, key.Parent)
		}
	}
	return tables
}

// ancestors returns the tables that some lanes feed, and that a lane's head refers to through any of them.
func ancestors(l *lane, lanes []*lane) (tables []uint32) {
	for queue := parents(l); len(queue) > 0; queue = queue[1:] {
		if slices.Contains(tables, queue[0]) {
			continue
		}
		for _, other := range lanes {
			if feeds(other, queue[:1]) {
				queue = append(queue, parents(other)...)
				if !slices.Contains(tables, queue[0]) {
					tables = append(tables, queue[0])
				}
			}
		}
	}
	return tables
}
