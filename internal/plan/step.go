package plan

import (
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
)

// A Statement is the SQL of a shape. Steps of one shape share it.
type Statement struct {
	// SQL are run in turn, with the same binary parameters.
	SQL   []string
	Types []uint32
	// Copy, if set, is a COPY that does the same.
	Copy string
	// Casts is set if Postgres parses some of the values from text.
	Casts bool
	// Missing is set if a row in the answer means that a stored row was needed and
	// not found or, only in a plan of several records, that a merge hides a broken
	// CHECK. It holds the number of the step's first such row, from 1.
	Missing bool
	// Late is set if another partition may yet bring what is missing.
	Late bool
	// Racy is set if an insert by someone else can fail it once.
	Racy bool
	// Captures is set if the last of SQL answers with one row: as text, the number
	// that Missing tells of or NULL, and then each of these.
	Captures []Capture
}

// A Step is one statement with its rows.
type Step struct {
	*Statement
	planner *Planner
	shape   *shape
	ops     []int32
	// passed are the totals that its merged ops have had, if a CHECK must see them.
	passed []int32
	move   string
	// record is the one that a step without rows checks, or none.
	record int
}

// Steps ends the plan, and returns its steps in order.
func (p *Planner) Steps() []*Step {
	var steps []*Step
	finish := func(step *Step) {
		if len(step.ops) == 0 {
			return
		}
		if key := step.shape.sortKey(len(step.ops)); key != nil {
			p.sort(step, key)
		}
		step.Statement = step.shape.statement(len(step.ops) > 1, p.movedRows)
		steps = append(steps, step)
	}
	for _, step := range p.steps {
		if step.shape == nil {
			steps = append(steps, step)
			continue
		}
		step.ops = slices.DeleteFunc(step.ops, func(i int32) bool { return p.ops[i].dropped })
		if len(step.passed) > 0 {
			finish(p.checkPassed(step))
		}
		if sparse := p.splitSparse(step); sparse != nil {
			finish(sparse)
		}
		finish(step)
	}
	return steps
}

// Parts returns steps of at most so many rows that, in turn, do what s does.
func (s *Step) Parts(most int) []*Step {
	// The user's statements see a record's rows together.
	if len(s.ops) <= most || s.shape.form == script {
		return []*Step{s}
	}
	// Parts of nearly one size leave none with a single row, which has another statement.
	parts := make([]*Step, (len(s.ops)+most-1)/most)
	for n := range parts {
		part := *s
		part.ops = s.ops[len(s.ops)*n/len(parts) : len(s.ops)*(n+1)/len(parts)]
		parts[n] = &part
	}
	return parts
}

// Target returns the target that the step writes, or nil.
func (s *Step) Target() *relation.Target {
	if s.shape == nil {
		return nil
	}
	return s.shape.Target
}

func (s *Step) Rows() int { return len(s.ops) }

// Records returns the first and last record behind one of the step's rows,
// counted from 1, or behind all of them if row is out of range. ok is false if
// the step belongs to no record.
func (s *Step) Records(row int) (first, last int, ok bool) {
	ops := s.ops
	if len(ops) == 0 {
		return s.record, s.record, s.record != none
	}
	if 1 <= row && row <= len(ops) {
		ops = ops[row-1 : row]
	}
	first = int(s.planner.ops[ops[0]].first)
	for _, i := range ops {
		first, last = min(first, int(s.planner.ops[i].first)), max(last, int(s.planner.ops[i].last))
	}
	return first, last, true
}

func (s *Step) Size() (size int) {
	for _, i := range s.ops {
		size += len(s.planner.ops[i].cells)
	}
	return size
}
