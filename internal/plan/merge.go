package plan

import (
	"bytes"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// merge folds next into the plan's last op of the same key, where nothing could
// see the difference. If that leaves nothing to place, it returns the op's step.
func (p *Planner) merge(s *shape, next *op, earliest int32) (step int32, done bool) {
	key := p.writes[0]
	last, found := p.keys[key]
	if !found || last.op == none || !s.comparable || s.shared || next.unique {
		return 0, false
	}
	previous := &p.ops[last.op]
	theirs := p.steps[previous.step].shape
	if theirs.profile != s.profile || previous.step < earliest || last.next > previous.step || previous.unique {
		return 0, false
	}
	p.earlier = relation.Split(p.earlier[:0], previous.cells)
	for _, i := range s.key {
		if !bytes.Equal(p.earlier[i], p.cells[i]) {
			return 0, false
		}
	}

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
			p.keys[key] = touch{op: previous.deleted, next: last.next}
			previous = &p.ops[previous.deleted]
		}
	}
	if done {
		previous.last = next.last
	}
	return previous.step, done
}

func (p *Planner) mergeWrites(previous *op, theirs *shape, next *op, s *shape) bool {
	if theirs.missing == rejectMissing && s.missing != rejectMissing || theirs != s && theirs.form == upsert && !next.safe {
		return false
	}
	// covers: next overwrites all that previous wrote. mends: it gives a column
	// without which previous may fail. adds: it gives any that previous lacks.
	covers, mends, adds := true, false, false
	for i := range p.cells {
		c := &s.columns[i]
		before, now := writes(c.state(p.earlier[i])), p.own[i] != omitted
		covers = covers && (now || !before)
		adds = adds || now && !before
		mends = mends || now && !before && c.required
		if p.scratch[i] = p.own[i]; !now && before {
			p.scratch[i] = letter(c.state(p.earlier[i]))
		}
	}
	covers = covers && !next.unavailable
	if !theirs.pattern.carries(p.scratch) {
		return false
	}
	if s.Version >= 0 {
		order, comparable := p.compareVersions(s)
		if comparable && order < 0 && next.safe {
			return true // next is stale, whatever is stored.
		}
		// The stored version may lie between the two, so nothing of previous may stay.
		if !comparable || order < 0 || !covers {
			return false
		}
	}

	cells := next.cells
	switch {
	case s.Spec.Mode == table.Aggregate:
		if !previous.safe || !next.safe || adds {
			return false
		}
		cells = p.combine(s)
	case covers && previous.lone:
	case !previous.safe || mends:
		return false
	case !covers:
		cells = p.combine(s)
	}
	if cells == nil {
		return false
	}
	previous.cells, previous.lone = cells, previous.lone && next.lone
	previous.safe, previous.incomplete = next.safe, previous.incomplete || next.incomplete
	return true
}

func writes(state relation.State) bool { return letter(state) != omitted }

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
func (p *Planner) compareVersions(s *shape) (order int, ok bool) {
	before, now := p.earlier[s.Version], p.cells[s.Version]
	if before.State() != relation.Present || now.State() != relation.Present {
		return 0, false
	}
	return s.columns[s.Version].Type.Compare(now, before)
}

// combine returns the cells of the earlier row with the new one applied, or nil
// if only Postgres can work them out.
func (p *Planner) combine(s *shape) []byte {
	start := len(p.merged)
	for i, now := range p.cells {
		c, cell, ok := &s.columns[i], p.earlier[i], true
		switch {
		case p.own[i] == omitted:
		case s.Spec.Mode != table.Aggregate, c.function == table.Last:
			cell = now
		case c.function == table.Count, c.function == table.Sum:
			p.merged, ok = c.Type.Add(p.merged, cell, now)
			cell = nil
		case c.function == table.Min, c.function == table.Max:
			var order int
			if order, ok = c.Type.Compare(now, cell); order != 0 && (order < 0) == (c.function == table.Min) {
				cell = now
			}
		}
		if !ok {
			p.merged = p.merged[:start]
			return nil
		}
		p.merged = append(p.merged, cell...)
	}
	return p.merged[start:len(p.merged):len(p.merged)]
}
