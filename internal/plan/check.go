package plan

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
)

// The merged rows of an aggregate would hide from a CHECK the totals in between,
// such as an overdraft that a later deposit mends. So these are kept, and a query
// before the write tries each of them on top of the stored row.

// canCheck reports whether that query can tell all that the table's expressions refuse.
func canCheck(t *relation.Table) bool {
	drawn := func(i int) bool { return t.Columns[i].Volatile || t.Columns[i].Identity }
	return !t.Checked || len(t.Checks) > 0 && !slices.ContainsFunc(t.CheckColumns, drawn)
}

// notePassed keeps a total into which another row has been merged.
func (p *Planner) notePassed(passed op) {
	passed.first = passed.last
	step := p.steps[passed.step]
	step.passed = append(step.passed, int32(len(p.ops)))
	p.ops = append(p.ops, passed)
}

// checkPassed returns the step that tries the totals which a step's rows have passed through.
func (p *Planner) checkPassed(step *Step) *Step {
	s := step.shape
	checking := p.steps[p.newStep(s.shape(check, s.missing, slices.Clone(s.pattern), false))]
	checking.ops, step.passed = step.passed, checking.ops
	return checking
}

// checking follows the source's WITH. It locks the stored rows, so that the write finds them as they were.
func (b *builder) checking() string {
	b.keys, b.Missing = "", true
	found := b.stored(b.Key[0]) + " IS NOT NULL"
	row := b.each(", ", b.Table.CheckColumns, func(i int) string {
		updated := b.stored(i)
		if b.pattern[i] != omitted && b.columns[i].function != "" {
			updated = b.updated(i, b.cell)
		}
		return "CASE WHEN " + found + " THEN " + updated + " ELSE " + b.inserted(i) + " END AS " + b.name(i)
	})
	broken := "(SELECT NOT (" + strings.Join(b.Table.Checks, " AND ") + ") FROM (SELECT " + row + ") r)"
	if b.missing != insertMissing {
		broken = found + " AND " + broken
	}
	// A FULL JOIN is never a nested loop, however few rows Postgres expects.
	return ", stored AS MATERIALIZED (SELECT t.* FROM " + b.Table.Name.SQL() + " AS t, (SELECT DISTINCT " + b.each(", ", b.Key, b.cell) +
		" FROM b) b WHERE " + b.sameKey() + " FOR NO KEY UPDATE OF t)" +
		" SELECT min(b.ord) FROM b FULL JOIN stored t ON " + b.sameKey() + " WHERE " + broken + " HAVING count(*) > 0"
}
