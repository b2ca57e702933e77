// Package screen finds in bulk the rows that PostgreSQL is sure to refuse, without writing any: a NULL in
// a NOT NULL column, a failed CHECK, a repeated key. It passes over a row whose fate a trigger, a default
// or a stored value could change, so it may miss a bad row, and never blames a good one.
package screen

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Row is the cells of one write, and what is found of them.
type Row struct {
	Record int32
	Cells  []byte
	// Reject is set if the row breaks a constraint by itself.
	Reject *record.Reject
	// Repeat is set if its key is stored, or if an earlier row has it: then that is its Original.
	Repeat   bool
	Original *Row
	// unsure is set if a CHECK could not be tried on it.
	unsure bool
}

// Covers reports whether a row for target fails whenever its own cells break a constraint.
func Covers(target *relation.Target) bool {
	t, spec := target.Table, target.Spec
	if t.View || t.RowSecurity {
		return false
	}
	alwaysWrites := spec.Mode == table.Upsert && target.Version < 0 && spec.OnMissing != table.Skip
	return spec.Mode == table.Insert && !t.BeforeInsert || alwaysWrites && !t.Triggers
}

// Run judges the rows of a target that it covers, which are in the order of their
// records. all are the targets that those records write. tx must have the table locked.
func Run(ctx context.Context, tx pgx.Tx, target *relation.Target, all []*relation.Target, rows []Row) error {
	s := screening{target, tx, rows}
	s.findNulls()
	if err := s.findFailedChecks(ctx); err != nil {
		return err
	}
	if target.Spec.OnConflict != table.SkipRecord || !keepsRows(target.Table, all) {
		return nil
	}
	return s.findRepeats(ctx)
}

type screening struct {
	*relation.Target
	tx   pgx.Tx
	rows []Row
}

var null = relation.Cell(relation.AppendState(nil, relation.Null))

// value returns what a cell puts into column i, or nil if that is up to a default or a stored row.
func (s *screening) value(i int, cell relation.Cell) relation.Cell {
	column, inserts := &s.Table.Columns[i], s.Spec.Mode == table.Insert
	switch state := cell.State(); {
	case state.Supplied() && (inserts || !column.Identity):
		return cell
	case inserts && state != relation.Unavailable && !column.HasDefault():
		return null
	}
	return nil
}

// values appends the values of some of a row's columns, in the table's order, and reports whether all are known.
func (s *screening) values(dst []relation.Cell, row *Row, columns []int) (_ []relation.Cell, known bool) {
	rest, next := row.Cells, 0
	for _, i := range columns {
		var cell relation.Cell
		for ; next <= i; next++ {
			cell, rest = relation.Next(rest)
		}
		if cell = s.value(i, cell); cell == nil {
			return dst, false
		}
		dst = append(dst, cell)
	}
	return dst, true
}

func (s *screening) reject(code, kind, name, detail string) *record.Reject {
	place := fmt.Sprintf("table %s: %s %s", sqlname.Spell(s.Table.Name.Table), kind, sqlname.Spell(name))
	return &record.Reject{Code: code, Detail: detail, Place: place}
}

// A sample is some columns of some rows, as one binary array for each column.
type sample struct {
	rows   []*Row
	arrays [][]byte
}

// arrayHeader has five words: one dimension, may have NULLs, the element type, the length, the lower bound.
const arrayHeader = 20

func (p *sample) add(row *Row, values []relation.Cell) {
	for len(p.arrays) < len(values) {
		p.arrays = append(p.arrays, make([]byte, arrayHeader))
	}
	p.rows = append(p.rows, row)
	for n, value := range values {
		p.arrays[n] = append(p.arrays[n], value...)
	}
}

// where returns the sample's rows that meet a condition on b, whose columns are named as the table's.
// casts has the SQL that gives each its type.
func (s *screening) where(ctx context.Context, p *sample, columns []int, casts []string, condition string) (met []*Row, err error) {
	if len(p.rows) == 0 {
		return nil, nil
	}
	fields := []string{fmt.Sprintf("generate_series(0, %d) AS lockstep_row", len(p.rows)-1)}
	var types []uint32
	for n, i := range columns {
		element, array, _ := s.Table.Columns[i].Type.Parameter()
		for place, word := range [...]uint32{1, 1, element, uint32(len(p.rows)), 1} {
			binary.BigEndian.PutUint32(p.arrays[n][4*place:], word)
		}
		types = append(types, array)
		fields = append(fields, fmt.Sprintf("unnest($%d)%s AS %s", n+1, casts[n], sqlname.Quote(s.Table.Columns[i].Name)))
	}
	sql := "SELECT lockstep_row FROM (SELECT " + strings.Join(fields, ", ") + ") b WHERE " + condition
	inBinary := []int16{pgx.BinaryFormatCode}
	answer := s.tx.Conn().PgConn().ExecParams(ctx, sql, p.arrays, types, inBinary, inBinary)
	for answer.NextRow() {
		met = append(met, p.rows[binary.BigEndian.Uint32(answer.Values()[0])])
	}
	_, err = answer.Close()
	return met, err
}

// findNulls goes by the order of the columns, as Postgres does.
func (s *screening) findNulls() {
	for r := range s.rows {
		row := &s.rows[r]
		rest := row.Cells
		for i := 0; len(rest) > 0 && row.Reject == nil; i++ {
			var cell relation.Cell
			cell, rest = relation.Next(rest)
			if column := &s.Table.Columns[i]; column.NotNull && cell.State() != relation.Present && s.value(i, cell) != nil {
				detail := fmt.Sprintf(`null value in column "%s" of relation "%s" violates not-null constraint`, column.Name, s.Table.Name.Table)
				row.Reject = s.reject("not_null_violation", "column", column.Name, detail)
			}
		}
	}
}

// A check is a CHECK constraint, with the name and the type of each column that it reads.
type check struct {
	Name, Expression string
	// Pure is set if it reads nothing but plain columns, and calls no function that could read a table.
	Pure           bool
	Columns, Casts []string
}

// Postgres tries them by name. Only version 18 and later have conenforced.
const checksSQL = `
	SELECT conname::text, pg_get_expr(conbin, conrelid),
		coalesce(0 < ALL (conkey), false) AND NOT EXISTS (
			SELECT FROM regexp_matches(conbin::text, 'funcid (\d+)', 'g') call JOIN pg_proc p ON p.oid = call[1]::oid
			WHERE p.provolatile = 'v' OR p.provolatile = 's' AND p.pronamespace <> 'pg_catalog'::regnamespace),
		names, casts
	FROM pg_constraint c, LATERAL (
		SELECT array_agg(attname::text ORDER BY attnum),
			array_agg(concat('::', format_type(atttypid, atttypmod), ' COLLATE ' || nullif(attcollation, 0)::regcollation) ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) columns(names, casts)
	WHERE conrelid = $1::bigint::oid AND contype = 'c' AND to_jsonb(c) ->> 'conenforced' IS DISTINCT FROM 'false' ORDER BY conname`

func (s *screening) findFailedChecks(ctx context.Context) error {
	if !s.Table.Checked {
		return nil
	}
	found, _ := s.tx.Query(ctx, checksSQL, int64(s.Table.OID))
	checks, err := pgx.CollectRows(found, pgx.RowToStructByPos[check])
	if err != nil {
		return err
	}
	for _, c := range checks {
		if err := s.try(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *screening) try(ctx context.Context, c check) error {
	columns := list.Map(c.Columns, s.Table.Column)
	usable := c.Pure && !slices.Contains(columns, -1)
	var tried sample
	var values []relation.Cell
	for r := range s.rows {
		row, known := &s.rows[r], false
		if usable && row.Reject == nil {
			values, known = s.values(values[:0], row, columns)
		}
		if known {
			tried.add(row, values)
		} else {
			row.unsure = true
		}
	}
	failed, err := s.where(ctx, &tried, columns, c.Casts, "("+c.Expression+") IS FALSE")
	detail := fmt.Sprintf(`new row for relation "%s" violates check constraint "%s"`, s.Table.Name.Table, c.Name)
	reject := s.reject("check_violation", "constraint", c.Name, detail)
	for _, row := range failed {
		row.Reject = reject
	}
	return err
}

// keepsRows reports whether writing to targets leaves the stored rows of t as they are.
func keepsRows(t *relation.Table, targets []*relation.Target) bool {
	return !slices.ContainsFunc(targets, func(other *relation.Target) bool {
		onlyAdds := other.Spec.Mode == table.Insert && other.Spec.OnTruncate != table.TruncateRows
		overlaps := slices.ContainsFunc(other.Table.Relations, func(oid int64) bool { return slices.Contains(t.Relations, oid) })
		return other.Table.Triggers || other.Table.View || !onlyAdds && (overlaps || len(t.ForeignKeys) > 0)
	})
}

func (s *screening) findRepeats(ctx context.Context) error {
	// A unique index covers a table's partitions, and not its heirs.
	var readable bool
	var only string
	err := s.tx.QueryRow(ctx, `
		SELECT has_table_privilege(oid, 'SELECT'), CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END FROM pg_class WHERE oid = $1::bigint::oid`,
		int64(s.Table.OID)).Scan(&readable, &only)
	if err != nil || !readable {
		return err
	}
	isOdd := func(i int) bool { return s.Table.Columns[i].Loose || !s.Table.Columns[i].Type.Checked() }
	for _, unique := range s.Table.Uniques {
		if !unique.Plain || unique.Deferrable || slices.ContainsFunc(unique.Columns, isOdd) {
			continue
		}
		if err := s.lookUp(ctx, only+s.Table.Name.SQL(), slices.Compact(slices.Sorted(slices.Values(unique.Columns)))); err != nil {
			return err
		}
	}
	return nil
}

// lookUp finds the rows whose key is stored, or is an earlier row's.
func (s *screening) lookUp(ctx context.Context, from string, key []int) error {
	firsts := make(map[string]*Row, len(s.rows))
	var tried sample
	var values []relation.Cell
	var joined []byte
	for r := range s.rows {
		row, known := &s.rows[r], false
		if row.Reject == nil && !row.Repeat && !row.unsure {
			values, known = s.values(values[:0], row, key)
		}
		if !known || slices.ContainsFunc(values, func(value relation.Cell) bool { return value.State() == relation.Null }) {
			continue
		}
		tried.add(row, values)
		joined = joined[:0]
		for _, value := range values {
			joined = append(joined, value...)
		}
		if row.Original = firsts[string(joined)]; row.Original != nil {
			row.Repeat = true
		} else {
			firsts[string(joined)] = row
		}
	}
	names := list.Map(key, func(i int) string { return sqlname.Quote(s.Table.Columns[i].Name) })
	// Both forms keep Postgres to the index, where for a join it may read the whole table. The second is quicker.
	isStored := fmt.Sprintf("EXISTS (SELECT FROM %s t WHERE (t.%s) = (b.%s) OFFSET 0)",
		from, strings.Join(names, ", t."), strings.Join(names, ", b."))
	if len(key) == 1 {
		isStored = names[0] + " IN (SELECT " + names[0] + " FROM " + from + " WHERE " + names[0] + " = ANY (ARRAY(SELECT unnest($1))))"
	}
	stored, err := s.where(ctx, &tried, key, make([]string, len(key)), isStored)
	for _, row := range stored {
		row.Repeat, row.Original = true, nil
	}
	return err
}
