package plan

import (
	"bytes"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// merge folds next into the plan's last op of the same key, where nothing could
// see the difference. If that leaves nothing to place, it returns the op's step.
func (p *Planner) merge(s *shape, next *op, earliest int32) (step int32, done bool) {
	last := p.writes[0]
	if last.op == none || !s.comparable || s.shared || next.unique {
		return 0, false
	}
	previous := &p.ops[last.op]
	theirs := p.steps[previous.step].shape
	if theirs.profile != s.profile || previous.step < earliest || last.next > previous.step || previous.unique {
		return 0, false
	}
	for _, i := range s.key {
		if !bytes.Equal(cellAt(previous.cells, i), p.cells[i]) {
			return 0, false
		}
	}

	before := *previous
	isWrite := func(s *shape) bool { return s.form == upsert || s.form == amend }
	switch {
	case isWrite(theirs) && isWrite(s):
		done = p.mergeWrites(previous, theirs, next, s)
	case s.Version >= 0:
	case theirs.form == remove && isWrite(s):
		next.deleted = last.op
	case theirs.form == remove && s.form == remove:
		done = true
	case isWrite(theirs) && s.form == remove && !s.secondKey:
		if !previous.lone && (!previous.safe || previous.incomplete || theirs.missing == rejectMissing) {
			break // Its failure would take its record's other rows with it.
		}
		previous.dropped = true
		if done = previous.deleted != none; done {
			last.op = previous.deleted
			previous = &p.ops[previous.deleted]
		}
	}
	if done {
		previous.last = next.last
	}
	if done && s.aggregates && s.Table.Checked {
		p.notePassed(before)
	}
	return previous.step, done
}

func (p *Planner) mergeWrites(previous *op, theirs *shape, next *op, s *shape) bool {
	if theirs.missing == rejectMissing && s.missing != rejectMissing || theirs != s && theirs.form == upsert && !next.safe {
		return false
	}
	covers, mends, adds := true, false, false
	if theirs != s || s.hasStates {
		if covers, mends, adds = p.overlay(s, previous); !theirs.pattern.carries(p.scratch) {
			return false
		}
	}
	covers = covers && !next.unavailable
	if s.Version >= 0 {
		order, comparable := p.compareVersions(s, previous)
		if comparable && order < 0 && next.safe {
			return true // next is stale, whatever is stored.
		}
		// The stored version may lie between the two, so nothing of previous may stay.
		if !comparable || order < 0 || !covers {
			return false
		}
	}

	switch {
	case s.aggregates:
		if !previous.safe || !next.safe || adds || s.Table.Checked && p.single || !p.combine(s, previous) {
			return false
		}
		previous.owned = previous.owned && !s.Table.Checked // The former total is yet to be checked.
		p.keepCombined(previous)
	case !(covers && previous.lone) && (!previous.safe || mends):
		return false
	case covers:
		previous.cells, previous.owned = next.cells, false
	default:
		p.combine(s, previous)
		p.keepCombined(previous)
	}
	previous.lone = previous.lone && next.lone
	previous.safe, previous.incomplete = next.safe, previous.incomplete || next.incomplete
	return true
}

// overlay fills p.scratch with the pattern of the new row over the previous one.
// The new row covers if it overwrites all that the previous wrote, mends if it
// gives a column without which that may fail, and adds if it gives any that that lacks.
func (p *Planner) overlay(s *shape, previous *op) (covers, mends, adds bool) {
	covers = true
	rest := previous.cells
	for i, own := range p.own {
		var cell relation.Cell
		cell, rest = relation.Next(rest)
		earlier := letter(s.columns[i].state(cell))
		before, now := earlier != omitted, own != omitted
		covers = covers && (now || !before)
		adds = adds || now && !before
		mends = mends || now && !before && s.columns[i].required
		if p.scratch[i] = own; !now {
			p.scratch[i] = earlier
		}
	}
	return covers, mends, adds
}

func cellAt(cells []byte, column int) relation.Cell {
	cell, rest := relation.Next(cells)
	for range column {
		cell, rest = relation.Next(rest)
	}
	return cell
}

func letter(state relation.State) byte {
	switch {
	case state.Supplied():
		return supplied
	case state == relation.Reset:
		return defaulted
	}
	return omitted
}

// compareVersions orders the new row's version against the earlier one's.
func (p *Planner) compareVersions(s *shape, previous *op) (order int, ok bool) {
	before, now := cellAt(previous.cells, s.Version), p.cells[s.Version]
	if before.State() != relation.Present || now.State() != relation.Present {
		return 0, false
	}
	return s.columns[s.Version].Type.Compare(now, before)
}

// combine fills p.combined with the previous row's cells, with the new one
// applied. It reports false if only Postgres can work them out, or must see both.
func (p *Planner) combine(s *shape, previous *op) bool {
	combined, rest := p.combined[:0], previous.cells
	for i, now := range p.cells {
		var earlier relation.Cell
		earlier, rest = relation.Next(rest)
		c, start, ok := &s.columns[i], len(combined), true
		switch {
		case p.own[i] == omitted, s.aggregates && c.function == "":
			combined = append(combined, earlier...)
		case c.function == table.Count, c.function == table.Sum:
			combined, ok = c.Type.Add(combined, earlier, now)
		case c.function == table.Min, c.function == table.Max:
			var order int
			if order, ok = c.Type.Compare(now, earlier); order == 0 || (order < 0) != (c.function == table.Min) {
				now = earlier
			}
			fallthrough
		default:
			combined = append(combined, now...)
		}
		if !ok || c.refers && !bytes.Equal(combined[start:], earlier) {
			return false
		}
	}
	p.combined = combined
	return true
}

// keepCombined makes p.combined the op's cells. Those that it owns are
// overwritten, so that memory grows with the keys and not with the merges.
func (p *Planner) keepCombined(row *op) {
	if size := len(p.combined); !row.owned || size > cap(row.cells) {
		start, end := len(p.merged), len(p.merged)+size+size/4
		p.merged = slices.Grow(p.merged, end-start)[:end]
		row.cells, row.owned = p.merged[start:end:end], true
	}
	row.cells = append(row.cells[:0], p.combined...)
}
