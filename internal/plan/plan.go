// Package plan turns the rows of a run of records into the fewest statements
// that no one could tell from writing each record alone. It does no I/O.
//
// A row joins the earliest statement of its shape that comes after everything
// it depends on: an earlier row of its key, its parent, the table's last row
// where order shows. A row whose effects cannot be followed, as when a trigger
// fires, is a barrier: nothing moves past it. Rows of one key are merged where
// nothing could see the difference.
//
// The plan promises one direction: if its statements succeed, so would the
// records one by one, with the same result. If they fail, the caller plans
// fewer records, down to one.
package plan

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// maxStepRows keeps the hash of a statement's row numbers inside the default
// work_mem; past it Postgres would scan them again for each row.
const maxStepRows = 65536

// maxIdleProfiles bounds what is kept of targets that DDL has replaced.
const maxIdleProfiles = 256

// A Planner makes one plan at a time, and reuses its memory for the next.
type Planner struct {
	movedRows string
	seed      maphash.Seed
	profiles  map[*relation.Target]*profile
	active    []*profile
	watches   map[uint32]*Watch

	generation uint64
	ops        []op
	steps      []*Step
	touches    touches
	// floor is the first step that a row may join: the one after the last barrier.
	floor int32
	// check, if set, ends each record by checking its deferred constraints.
	check    *Statement
	deferred bool
	// single is set if the plan is of one record, whose failure must be Postgres's own.
	single bool
	// merged has the cells of the ops that own theirs.
	merged        []byte
	sorted, spare []sortable

	// Scratch for one row.
	cells         []relation.Cell
	kind          kind
	own, scratch  pattern
	combined      []byte
	reads, writes []*touch
}

// An op is a row, or several merged, in its step.
type op struct {
	cells []byte
	// first and last are the records that it stands for.
	first, last int32
	step        int32
	// deleted is the Delete just before this Write of its key, or none.
	deleted int32
	facts
	// lone is set if each of its records feeds no other row.
	lone bool
	// dropped is set once a Delete has made it needless.
	dropped bool
	// owned is set if cells are the planner's, to overwrite up to their capacity.
	owned bool
}

const none = -1

// New returns a planner. movedRows is the SQL name of lockstep_moved_rows.
func New(movedRows string) *Planner {
	return &Planner{movedRows: movedRows, seed: maphash.MakeSeed(), profiles: map[*relation.Target]*profile{}}
}

// Checking says when constraints that wait for the commit are checked.
type Checking int

// Each record must meet them by itself, as if it had a commit of its own.
const (
	// AtCommit is right for a single record.
	AtCommit Checking = iota
	// AtOnce is quick, but fails a record whose later row mends an earlier one.
	AtOnce
	// AfterEachRecord is exact, and makes every row a barrier.
	AfterEachRecord
)

// Begin starts a plan for rows of targets, and ends the life of the last one.
func (p *Planner) Begin(targets []*relation.Target, checking Checking) {
	p.End()
	p.generation++
	p.ops, p.steps, p.merged, p.active = p.ops[:0], p.steps[:0], p.merged[:0], p.active[:0]
	p.floor, p.check, p.single = 0, nil, checking == AtCommit
	p.touches.reset()
	p.kind.profile = nil
	if len(p.profiles) > len(targets)+maxIdleProfiles {
		clear(p.profiles)
	}

	var deferred []string
	for _, target := range targets {
		p.activate(target)
		deferred = append(deferred, target.Table.Deferred...)
		if target.Table.DeferredTriggers && checking == AtOnce {
			checking = AfterEachRecord
		}
	}
	link(p.active)

	p.deferred = len(deferred) > 0
	if !p.deferred || checking == AtCommit {
		return
	}
	slices.Sort(deferred)
	set := "SET CONSTRAINTS " + strings.Join(slices.Compact(deferred), ", ")
	if checking == AtOnce {
		p.addControl(&Statement{SQL: []string{set + " IMMEDIATE"}}, none)
	} else {
		p.check = &Statement{SQL: []string{set + " IMMEDIATE", set + " DEFERRED"}}
	}
}

// End lets go of the plan's rows.
func (p *Planner) End() {
	clear(p.ops)
	clear(p.cells)
}

func (p *Planner) activate(target *relation.Target) {
	if p.profiles[target] == nil {
		for _, known := range p.profiles {
			if known.serves(target) {
				p.profiles[target] = known
				break
			}
		}
	}
	if p.profiles[target] == nil {
		p.profiles[target] = newProfile(target)
		p.profiles[target].watch = p.watches[target.Table.OID]
	}
	if !slices.Contains(p.active, p.profiles[target]) {
		p.active = append(p.active, p.profiles[target])
	}
}

// HasDeferred reports whether the plan's tables have constraints that wait for the commit.
func (p *Planner) HasDeferred() bool { return p.deferred }

// Add plans the rows of the next record, whose targets were given to Begin.
// Their cells must stay as they are while the plan lives.
func (p *Planner) Add(record int, rows []relation.Row) {
	// The user's statements see the rows that their record wrote before them, and not those after.
	var afterRows, afterScript int32
	for i := range rows {
		row := &rows[i]
		isScript := row.Target.Spec.Mode == table.SQL
		earliest := afterScript
		if isScript {
			earliest = afterRows
		}
		if i > 0 && isScript && rows[i-1].Target == row.Target {
			earliest-- // They share a batch.
		}
		step := p.addRow(row, op{first: int32(record), last: int32(record), lone: len(rows) == 1, deleted: none}, earliest)
		afterRows = max(afterRows, step+1)
		if isScript {
			afterScript = step + 1
		}
	}
	if p.check != nil && len(rows) > 0 {
		p.addControl(p.check, record)
	}
}

// addRow returns the step that writes the row, which is earliest or later.
func (p *Planner) addRow(row *relation.Row, next op, earliest int32) int32 {
	profile := p.active[0]
	if len(p.active) > 1 {
		profile = p.profiles[row.Target]
	}
	earliest = max(earliest, p.floor)
	last := profile.order
	if row.Whole && last.open && last.shape.profile == profile && last.step >= earliest && len(p.steps[last.step].ops) < maxStepRows {
		next.cells, next.verbatim, next.step = row.Cells, true, last.step
		p.appendOp(next)
		return next.step
	}
	last.open = false

	kind := p.classify(profile, row)
	shape := kind.shape
	next.cells, next.facts = row.Cells, kind.facts

	known := p.gatherKeys(shape)
	barrier := !known || p.isBarrier(shape, next.facts)
	for _, read := range p.reads {
		earliest = max(earliest, p.afterWriter(read))
	}
	if !barrier && profile.keyed {
		if step, done := p.merge(shape, &next, earliest); done {
			p.noteReads(step)
			return step
		}
	}
	for _, written := range p.writes {
		earliest = max(earliest, p.afterWriter(written), written.next)
	}

	switch {
	case barrier:
		next.step = p.placeBarrier(shape, next, known)
	case profile.ordered && (shape.form != remove || profile.secondKey || profile.shared || !profile.comparable):
		next.step = p.placeInOrder(shape, next.facts, earliest)
	default:
		next.step = p.place(shape, earliest)
	}
	p.steps[next.step].move = row.Move
	p.appendOp(next)
	p.noteReads(next.step)
	for _, written := range p.writes {
		written.op = int32(len(p.ops) - 1)
	}
	last.open = shape.form == insert && last.shape == shape && row.Whole && !barrier && len(shape.needs)+len(shape.offers) == 0
	return next.step
}

func (p *Planner) appendOp(next op) {
	step := p.steps[next.step]
	step.ops, p.ops = append(step.ops, int32(len(p.ops))), append(p.ops, next)
}

// gatherKeys lists the rows that the row reads and writes, its own key first.
// It reports false if there is one that it cannot name.
func (p *Planner) gatherKeys(s *shape) bool {
	p.reads, p.writes = p.reads[:0], p.writes[:0]
	if s.form == truncate || s.form == removeOne {
		return false
	}
	p.touches.reserve(1 + len(s.needs) + len(s.offers))
	if s.keyed {
		p.writes = append(p.writes, p.touches.of(reference{s.Table.OID, s.key}.identify(p.seed, p.cells)))
	}
	known := true
	gather := func(keys []*touch, references []reference) []*touch {
		for _, r := range references {
			names, told := r.resolve(s.profile, p.cells)
			if known = known && told; names {
				keys = append(keys, p.touches.of(r.identify(p.seed, p.cells)))
			}
		}
		return keys
	}
	if s.form != remove && len(s.needs)+len(s.offers) > 0 {
		p.reads, p.writes = gather(p.reads, s.needs), gather(p.writes, s.offers)
	}
	return known
}

func (p *Planner) isBarrier(s *shape, f facts) bool {
	if s.form == script {
		return s.Spec.PerRecord || p.check != nil
	}
	return p.check != nil || s.move || s.tangled || f.referenced || s.exact() || s.Table.SeesStatement ||
		s.form == remove && len(s.Table.Referenced) > 0
}

func (p *Planner) afterWriter(row *touch) int32 {
	if row.op == none {
		return 0
	}
	return p.ops[row.op].step + 1
}

func (p *Planner) noteReads(step int32) {
	for _, read := range p.reads {
		read.next = max(read.next, step+1)
	}
}
