package plan

import (
	"bytes"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// A pattern has one letter for each column: how a statement gives it its value.
type pattern []byte

const (
	omitted   = '-' // Not written.
	supplied  = 'v' // From the row's cell.
	defaulted = 'd' // DEFAULT.
	masked    = 'm' // Any of those three, row by row.
	optional  = 'o' // From the row's cell, where NULL stands for omitted.
	moved     = 'u' // From the row that a change of key removed.
)

// carries reports whether a statement of this pattern can write a row of that one.
func (p pattern) carries(row pattern) bool {
	for i, letter := range p {
		if letter != masked && letter != row[i] {
			return false
		}
	}
	return true
}

// indexEntryLimit is the size below which no row is too long for a btree.
const indexEntryLimit = 2000

// A profile is what a target's catalog allows the planner. Targets that write
// one table in one way share a profile, and so share statements.
type profile struct {
	*relation.Target
	// Spec is the target's, except that a keyless one is planned in mode insert.
	Spec    *table.Spec
	columns []column
	// key is the target's, sorted.
	key               []int
	keyed, aggregates bool
	// comparable is set if equal keys are exactly those of equal bytes.
	comparable bool
	// arbiter is set if ON CONFLICT can find the stored row, unseen.
	arbiter bool
	// free is set if nothing but its cells can make a row fail, or nothing that a merge would hide.
	free bool
	// secondKey is set if a unique index besides the key relates the rows.
	secondKey bool
	// sequenced is set if a default sees the order of new rows.
	sequenced bool
	// usual is the union of the rows so far, which keeps the statements few.
	usual  pattern
	shapes map[string]*shape
	watch  *Watch
	links
}

type column struct {
	*relation.Column
	key bool
	// unique is set if the column is in a unique index besides the key.
	unique bool
	// referenced is set if a foreign key points at it, other than as the key.
	referenced bool
	// refers is set if it is in a foreign key of an aggregate, which must see each of its values.
	refers bool
	// required is set if a new row may fail without it.
	required bool
	// checked is set if the codec lets through only what Postgres takes.
	checked  bool
	function table.Function
}

func newProfile(target *relation.Target) *profile {
	t, spec := target.Table, target.Spec
	if target.Keyless() {
		spec = &table.Spec{Mode: table.Insert}
	}
	p := &profile{
		Target: target, Spec: spec, key: slices.Sorted(slices.Values(target.Key)), comparable: true,
		usual: bytes.Repeat(pattern{omitted}, len(t.Columns)), shapes: map[string]*shape{},
		keyed: spec.Mode.Keyed(), aggregates: target.Spec.Mode == table.Aggregate,
	}
	p.free = !t.Triggers && !t.View && (!t.Checked && len(t.ForeignKeys) == 0 || p.aggregates && canCheck(t))
	for i := range t.Columns {
		c := column{Column: &t.Columns[i], key: slices.Contains(p.key, i)}
		c.required = (c.NotNull || c.Type.Domain) && !c.HasDefault()
		c.checked = c.Type.Checked()
		if target.Functions != nil {
			c.function = target.Functions[i]
			c.refers = slices.ContainsFunc(t.ForeignKeys, func(f relation.ForeignKey) bool { return slices.Contains(f.Columns, i) })
		}
		p.comparable = p.comparable && (!c.key || equality(c.Column) != "")
		p.sequenced = p.sequenced || !c.key && (c.Identity || c.Volatile)
		p.columns = append(p.columns, c)
	}
	p.noteUniques()
	for _, columns := range t.Referenced {
		for _, i := range columns {
			p.columns[i].referenced = p.columns[i].referenced || p.keyed && !p.isKey(columns)
		}
	}
	return p
}

func (p *profile) noteUniques() {
	p.arbiter = !p.Table.View && !p.Table.BeforeInsert
	for _, unique := range p.Table.Uniques {
		if p.IsKey(unique) {
			p.arbiter = p.arbiter && !unique.Deferrable
			continue
		}
		p.secondKey = true
		for i := range p.columns {
			// What an expression or a predicate reads is not known.
			p.columns[i].unique = p.columns[i].unique || !unique.Plain || slices.Contains(unique.Columns, i)
		}
	}
}

func (p *profile) isKey(columns []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(columns)), p.key)
}

// serves reports whether rows of target can be planned as the profile's own.
func (p *profile) serves(target *relation.Target) bool {
	ours, theirs := p.Spec, target.Spec
	return ours.Mode != table.SQL && ours.Mode == theirs.Mode &&
		p.Table.OID == target.Table.OID && p.Table.Version == target.Table.Version &&
		p.isKey(target.Key) && p.Version == target.Version && slices.Equal(p.Functions, target.Functions) &&
		ours.OnConflict == theirs.OnConflict && ours.OnMissing == theirs.OnMissing
}

func equality(c *relation.Column) string {
	if c.Loose {
		return ""
	}
	return c.Type.Equality()
}

// state is the cell's, except that a NULL adds nothing to a fold, and that a
// serial or a random id is never drawn again for a stored row.
func (c *column) state(cell relation.Cell) relation.State {
	state := cell.State()
	if state == relation.Null && c.function != "" && c.function != table.Last || state == relation.Reset && c.Volatile {
		return relation.Absent
	}
	return state
}

// facts are what a row's cells mean for its place in the plan.
type facts struct {
	// safe is set if nothing in its cells can make the row fail.
	safe bool
	// incomplete is set if the row lacks a column that a new row may need.
	incomplete bool
	// unique is set if the row writes to a unique index besides the key.
	unique bool
	// referenced is set if the row may change what a foreign key points at.
	referenced bool
	// unavailable is set if the row needs a stored one.
	unavailable bool
	// verbatim is set if every cell is a value or NULL.
	verbatim bool
}

// examine fills own with the row's pattern.
func (p *profile) examine(own pattern, row *relation.Row, cells []relation.Cell) facts {
	f := facts{safe: p.free && len(row.Cells) < indexEntryLimit, verbatim: true}
	for i, cell := range cells {
		c := &p.columns[i]
		switch state := c.state(cell); state {
		case relation.Present, relation.Null:
			own[i] = supplied
			f.safe = f.safe && (c.key || c.checked && (state == relation.Present || !c.NotNull))
		case relation.Reset:
			own[i], f.verbatim = defaulted, false
			f.safe = f.safe && !c.required
		default:
			own[i], f.verbatim = omitted, false
			f.incomplete = f.incomplete || c.required
			if state == relation.Unavailable {
				f.unavailable = true
				if row.Move != "" {
					own[i] = moved
				}
			}
		}
		if own[i] != omitted && !c.key {
			f.unique = f.unique || c.unique || c.Identity
			f.referenced = f.referenced || c.referenced
		}
	}
	f.safe = f.safe && !f.unique
	return f
}
