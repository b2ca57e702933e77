package plan

import (
	"bytes"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
)

// splitSparse moves the rows of a masked amend that ON CONFLICT can write to a
// step of their own, which it returns. That takes half the time: it needs no
// join, for which Postgres would often read the whole table.
//
// The rows of an unordered step have different keys, so any of them may go first.
func (p *Planner) splitSparse(step *Step) *Step {
	s := step.shape
	if s.form != amend || s.missing != insertMissing || s.ordered || !s.hasStates {
		return nil
	}
	unmasked := func(letter byte) pattern { return bytes.ReplaceAll(s.pattern, []byte{masked}, []byte{letter}) }
	if !s.canPropose(unmasked(omitted), facts{}) {
		return nil
	}
	sparse := p.steps[p.newStep(s.shape(upsert, insertMissing, unmasked(optional), false))]
	step.ops = slices.DeleteFunc(step.ops, func(i int32) bool {
		fits := s.nullMeansOmitted(&p.ops[i])
		if fits {
			sparse.ops = append(sparse.ops, i)
		}
		return fits
	})
	return sparse
}

// nullMeansOmitted reports whether a NULL can stand for each masked cell that
// the row lacks: it has no NULL of its own there, and a new row would get one.
func (s *shape) nullMeansOmitted(row *op) bool {
	rest := row.cells
	for i, letter := range s.pattern {
		var cell relation.Cell
		cell, rest = relation.Next(rest)
		if state := cell.State(); letter == masked && state != relation.Present && (state != relation.Absent || s.columns[i].HasDefault()) {
			return false
		}
	}
	return !row.incomplete
}
