package plan

import (
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
)

// A kind is what the planner makes of a row, which its values have no part in.
type kind struct {
	profile *profile
	op      relation.Op
	moves   bool
	short   bool
	states  []relation.State
	shape   *shape
	facts   facts
}

// classify fills p.cells and p.own, and returns the row's kind, which is mostly that of the row before.
func (p *Planner) classify(profile *profile, row *relation.Row) *kind {
	k, count := &p.kind, len(profile.columns)
	moves, short := row.Move != "", len(row.Cells) < indexEntryLimit
	if row.Op == relation.Truncate {
		count = 0
	}
	same := k.profile == profile && k.op == row.Op && k.moves == moves && k.short == short
	if !same {
		p.cells, k.states = slices.Grow(p.cells[:0], count)[:count], slices.Grow(k.states[:0], count)[:count]
		// A shape's key is its pattern and a few more bytes.
		p.own, p.scratch = slices.Grow(p.own[:0], count+4)[:count], slices.Grow(p.scratch[:0], count+4)[:count]
	}
	cells, states, rest := p.cells[:count], k.states[:count], row.Cells
	for i := range cells {
		cells[i], rest = relation.Next(rest)
		if state := cells[i].State(); state != states[i] {
			states[i], same = state, false
		}
	}
	if !same || !profile.keyed {
		k.profile, k.op, k.moves, k.short = profile, row.Op, moves, short
		k.facts = profile.examine(p.own, row, cells)
		k.shape = profile.choose(row, p.own, p.scratch, k.facts)
	}
	return k
}
