package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// statement returns the shape's SQL. In it t is the stored row and b the step's.
func (s *shape) statement(many bool, movedRows string) *Statement {
	cached := &s.statements[0]
	if many {
		cached = &s.statements[1]
	}
	if *cached == nil {
		b := &builder{shape: s, movedRows: movedRows}
		b.buildSource(many)
		b.build()
		*cached = &b.Statement
	}
	return *cached
}

func (b *builder) build() {
	name, with := b.Table.Name.SQL(), "WITH b AS ("+b.source+")"
	add := func(sql string) { b.Statement.SQL = append(b.Statement.SQL, sql) }
	if b.movedRow != "" {
		add("SELECT 1 WHERE NOT EXISTS (SELECT" + b.movedRow + ")")
		b.Missing, b.Late = true, true
	} else if b.move {
		add(with + " " + b.keepMovedRow())
	}
	switch b.form {
	case insert:
		sql := b.insertion()
		if b.Spec.OnConflict == table.Ignore {
			sql += " ON CONFLICT DO NOTHING"
		} else if !b.watches(inserted) {
			b.Copy = b.copy()
		}
		add(with + b.ending(inserted, sql))
	case upsert:
		add(with + b.ending(updated, b.insertion()+b.onConflict()))
	case amend, softDelete:
		add(with + b.amendment())
	case check:
		add(with + b.checking())
	case remove:
		add(with + b.ending(deleted, "DELETE FROM "+name+" AS t USING b WHERE "+b.sameKey()+b.notStale(" AND ", b.cell)))
	case removeOne:
		add(with + b.removalOfOne())
		b.Missing, b.Late = true, true
	case truncate:
		// TRUNCATE would lock out readers, and is refused where a foreign key points here.
		add("DELETE FROM " + name)
	case script:
		fields := b.each(", ", b.listed(), func(i int) string { return b.cell(i) + " AS " + b.name(i) })
		for _, statement := range Split(b.Spec.SQL) {
			add(withBatch(statement, "SELECT "+fields+" FROM ("+b.source+") b"))
		}
	}
}

func (b *builder) name(i int) string     { return sqlname.Quote(b.columns[i].Name) }
func (b *builder) stored(i int) string   { return "t." + b.name(i) }
func (b *builder) proposed(i int) string { return "excluded." + b.name(i) }
func (b *builder) cell(i int) string     { return fmt.Sprintf("b.c%d", i) }

func (b *builder) each(separator string, columns []int, write func(int) string) string {
	return strings.Join(slices.DeleteFunc(list.Map(columns, write), func(part string) bool { return part == "" }), separator)
}

// written returns the columns for which keep holds, and that the pattern does not omit.
func (b *builder) written(keep func(letter byte, c *column) bool) (columns []int) {
	for i, letter := range b.pattern {
		if letter != omitted && keep(letter, &b.columns[i]) {
			columns = append(columns, i)
		}
	}
	return columns
}

// byState picks a masked column's value by the row's own letter.
func (b *builder) byState(i int, ifSupplied, ifOmitted string) string {
	return fmt.Sprintf("CASE get_byte(b.states, %d) WHEN %d THEN %s WHEN %d THEN %s ELSE %s END",
		i, supplied, ifSupplied, omitted, ifOmitted, b.defaultValue(i))
}

// defaultValue is cast so that a CASE cannot take the other branches through its type.
func (b *builder) defaultValue(i int) string {
	c := b.columns[i]
	if c.Default == "" {
		return "NULL"
	}
	return "(" + c.Default + ")::" + c.Type.SQL
}

func (b *builder) insertion() string {
	columns := b.written(func(letter byte, _ *column) bool { return letter != defaulted })
	names := ""
	if len(columns) > 0 {
		names = " (" + b.each(", ", columns, b.name) + ") OVERRIDING SYSTEM VALUE"
	}
	return "INSERT INTO " + b.Table.Name.SQL() + " AS t" + names + " SELECT " + b.each(", ", columns, b.inserted) + " FROM b"
}

// inserted is a column's value in a new row.
func (b *builder) inserted(i int) string {
	switch letter := b.pattern[i]; {
	case letter == omitted, letter == defaulted:
		return b.defaultValue(i)
	case letter == masked && b.columns[i].Default != "":
		return b.byState(i, b.cell(i), b.defaultValue(i))
	}
	return b.cell(i)
}

func (b *builder) copy() string {
	columns := b.listed()
	isText := func(i int) bool { return !b.columns[i].Type.Binary() }
	if len(columns) == 0 || slices.ContainsFunc(columns, isText) || b.hasStates || b.Table.View || b.Table.RowSecurity {
		return ""
	}
	return "COPY " + b.Table.Name.SQL() + " (" + b.each(", ", columns, b.name) + ") FROM STDIN (FORMAT binary)"
}

// assignments is the SET list, given how to name the new value of a column.
func (b *builder) assignments(value func(int) string) string {
	columns := b.written(func(_ byte, c *column) bool {
		return !c.key && !c.Identity && (b.Spec.Mode != table.Aggregate || c.function != "")
	})
	return b.each(", ", columns, func(i int) string { return b.name(i) + " = " + b.updated(i, value) })
}

// updated is an assigned column's value in a stored row.
func (b *builder) updated(i int, value func(int) string) string {
	stored, result := b.stored(i), value(i)
	switch b.columns[i].function {
	case table.Count, table.Sum:
		result = fmt.Sprintf("coalesce(%s + %s, %[2]s)", stored, result)
	case table.Min:
		result = fmt.Sprintf("least(%s, %s)", stored, result)
	case table.Max:
		result = fmt.Sprintf("greatest(%s, %s)", stored, result)
	}
	switch b.pattern[i] {
	case defaulted:
		return "DEFAULT"
	case masked:
		return b.byState(i, result, stored)
	case optional:
		return fmt.Sprintf("coalesce(%s, %s)", result, stored)
	}
	return result
}

// compare sets a new value against the stored one, by their own type's operator.
func (b *builder) compare(i int, value, operator string) string {
	return compare(b.columns[i].Type, value, operator, b.stored(i))
}

func compare(t *relation.Type, value, operator, stored string) string {
	if t.Domain {
		// A domain over an enum has no operators.
		value, stored = value+"::"+t.SQL, stored+"::"+t.SQL
	}
	if t.Class == relation.Base && t.Schema != "pg_catalog" {
		// Off the search path, citext would silently be compared as text.
		operator = "OPERATOR(" + sqlname.Quote(t.Schema) + "." + operator + ")"
	}
	return value + " " + operator + " " + stored
}

func (b *builder) equalKeys() string {
	return b.each(" AND ", b.Key, func(i int) string { return b.compare(i, b.cell(i), "=") })
}

func (b *builder) sameKey() string {
	same := b.equalKeys()
	if b.keys == "" || b.Table.View {
		return same
	}
	// Postgres takes such an array for short, and so uses the index. For the join
	// alone it would read a table of up to a hundred times the step's rows.
	return same + " AND " + b.stored(b.Key[0]) + " = ANY (" + b.keys + ")"
}

// notStale is the condition of the version, after joint. NULL is the oldest,
// but a delete without a version always applies.
func (b *builder) notStale(joint string, value func(int) string) string {
	i, deletes := b.Version, b.form == remove || b.form == softDelete
	if i < 0 {
		return ""
	}
	given := b.pattern[i] != omitted && b.pattern[i] != defaulted
	switch {
	case deletes && !given:
		return ""
	case deletes:
		return joint + "(" + b.compare(i, value(i), ">=") + ") IS NOT FALSE"
	case !given:
		return joint + b.stored(i) + " IS NULL"
	}
	return joint + "(" + b.compare(i, value(i), ">=") + " OR " + b.stored(i) + " IS NULL)"
}

func (b *builder) onConflict() string {
	sql := " ON CONFLICT (" + b.each(", ", b.Key, b.name) + ") DO "
	if set := b.assignments(b.proposed); set != "" {
		return sql + "UPDATE SET " + set + b.notStale(" WHERE ", b.proposed)
	}
	return sql + "NOTHING"
}

// amendment follows the source's WITH.
func (b *builder) amendment() string {
	name, set := b.Table.Name.SQL(), b.assignments(b.cell)
	update := "UPDATE " + name + " AS t SET " + set + " FROM b WHERE " + b.sameKey() + b.notStale(" AND ", b.cell)
	isMissing := "NOT EXISTS (SELECT FROM " + name + " AS t WHERE " + b.sameKey() + ")"
	sql := ""
	switch {
	case set == "":
	case b.missing == skipMissing:
		return b.ending(updated, update)
	case b.Version >= 0 || b.exact():
		// The version or a trigger can pass over a row that is there.
		sql = b.clause(updated, update)
	default:
		sql, isMissing = b.clause(updated, update, "b.ord"), "b.ord NOT IN (SELECT ord FROM updated)"
	}
	switch b.missing {
	case skipMissing:
		return " SELECT WHERE false"
	case rejectMissing:
		b.Missing = true
		first := "SELECT ord FROM b WHERE " + isMissing + " ORDER BY ord LIMIT 1"
		if b.Captures != nil {
			return sql + b.answer(first)
		}
		return sql + " " + first
	}
	b.Racy = true
	return sql + b.ending(inserted, b.insertion()+" WHERE "+isMissing+" ORDER BY b.ord")
}

// removalOfOne follows the source's WITH. The lock makes two workers that delete equal rows take one each.
func (b *builder) removalOfOne() string {
	name := b.Table.Name.SQL()
	equal := b.each("", b.listed(), func(i int) string {
		t := b.columns[i].Type
		same := b.compare(i, b.cell(i), "=")
		if equality(b.columns[i].Column) == "" && !t.Summable() {
			// The type may have no equality, or one that is too loose.
			same = fmt.Sprintf(`%s::text COLLATE "C" = %s::text COLLATE "C"`, b.cell(i), b.stored(i))
		}
		return fmt.Sprintf(" AND (%s OR %s IS NULL AND %s IS NULL)", same, b.stored(i), b.cell(i))
	})
	const missing = "SELECT 1 WHERE NOT EXISTS (SELECT FROM one)"
	sql := ", one AS (SELECT t.tableoid, t.ctid FROM " + name + " AS t, b WHERE true" + equal + " LIMIT 1 FOR UPDATE OF t)" +
		b.clause(deleted, "DELETE FROM "+name+" AS t USING one WHERE t.tableoid = one.tableoid AND t.ctid = one.ctid")
	if b.Captures != nil {
		return sql + b.answer(missing)
	}
	return sql + " " + missing
}

// keepMovedRow saves the row that the first half of a change of key removes.
func (b *builder) keepMovedRow() string {
	all := make([]int, len(b.columns))
	for i := range all {
		all[i] = i
	}
	return "INSERT INTO " + b.movedRows + " (target, move, columns) SELECT " + b.moveKey + ", jsonb_object(" +
		"ARRAY[" + b.each(", ", all, func(i int) string { return sqlname.Literal(b.columns[i].Name) }) + "], " +
		"ARRAY[" + b.each(", ", all, func(i int) string { return b.stored(i) + "::text" }) + "])" +
		" FROM " + b.Table.Name.SQL() + " AS t, b WHERE " + b.sameKey() + " ON CONFLICT DO NOTHING"
}
