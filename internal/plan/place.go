package plan

import (
	"slices"
)

// place returns the first step of the shape, from earliest on, that has room.
func (p *Planner) place(s *shape, earliest int32) int32 {
	if s.generation != p.generation {
		s.generation, s.steps = p.generation, s.steps[:0]
	}
	from, _ := slices.BinarySearch(s.steps, earliest)
	for _, step := range s.steps[from:] {
		if len(p.steps[step].ops) < maxStepRows {
			return step
		}
	}
	step := p.newStep(s)
	s.steps = append(s.steps, step)
	return step
}

// placeInOrder returns a step that writes the row after its table's last.
func (p *Planner) placeInOrder(s *shape, f facts, earliest int32) int32 {
	last := s.order
	// An UPDATE takes its rows in any order, and would not notice two of one key.
	alone := !s.comparable || s.form == amend && (f.unique || s.shared) || s.form == softDelete && f.unique
	if alone || last.shape != s || last.step < earliest || len(p.steps[last.step].ops) >= maxStepRows {
		last.step = p.newStep(s)
	}
	if last.shape = s; alone {
		last.shape = nil
	}
	return last.step
}

// placeBarrier returns a step after all others, and lets no later row before it.
func (p *Planner) placeBarrier(s *shape, next op, known bool) int32 {
	last := int32(len(p.steps) - 1)
	if last < 0 || last != p.floor-1 || !p.mayFollow(p.steps[last], s, next, known) {
		last = p.newStep(s)
	}
	p.floor = last + 1
	*s.order = order{step: last, shape: s}
	return last
}

// mayFollow reports whether a barrier may share the statement of the one before.
// It may where the statement does everything for one row before the next.
func (p *Planner) mayFollow(step *Step, s *shape, next op, known bool) bool {
	if step.shape != s || len(step.ops) >= maxStepRows {
		return false
	}
	if s.form == script {
		return p.ops[step.ops[0]].last == next.last
	}
	// Foreign keys are checked, and cascade, when the statement ends.
	t := s.Table
	if !s.inOrder() || !s.comparable || !known || next.referenced || s.tangled || t.View || t.SeesStatement || len(t.ForeignKeys) > 0 {
		return false
	}
	return !slices.ContainsFunc(p.writes, func(row *touch) bool { return p.afterWriter(row) >= p.floor })
}

func (p *Planner) newStep(s *shape) int32 {
	index := len(p.steps)
	p.steps = slices.Grow(p.steps, 1)[:index+1]
	if p.steps[index] == nil {
		p.steps[index] = &Step{}
	}
	step := p.steps[index]
	*step = Step{planner: p, shape: s, ops: step.ops[:0], passed: step.passed[:0], record: none}
	return int32(index)
}

// addControl adds a statement without rows, as a barrier.
func (p *Planner) addControl(statement *Statement, record int) {
	index := p.newStep(nil)
	p.steps[index].Statement, p.steps[index].record = statement, record
	p.floor = index + 1
}
