package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A relation is a table that a roll-up reads or writes.
type relation struct {
	oid  int64
	name sqlname.Name
	// parts are the table and its partitions.
	parts   []int64
	columns []column
	uniques []unique
}

type column struct {
	Name, Type string
	// Spelled is the name in SQL for a user to run, quoted only if it must be.
	Spelled string
	// Plain is the type without a length that a cast would cut a text to.
	Plain string
	// Collate is a clause, if the type has collations.
	Collate string
	// Element and Array are the types in which its values travel. They are those of text, and Cast is set, unless it is built in.
	Element, Array      uint32
	Cast                bool
	Required, Generated bool
	// Ours is set if create made it.
	Ours bool
}

type unique struct {
	// Constraint is empty for an index without one.
	Constraint string
	Columns    []string
}

// ourColumn is the comment on a column that create has made.
const ourColumn = "Kept by a roll-up of Lockstep."

const relationSQL = `
	WITH RECURSIVE part(id) AS (SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = id)
	SELECT c.oid::bigint, nspname::text, relname::text, ARRAY(SELECT id::bigint FROM part),
		EXISTS (SELECT FROM part JOIN pg_class ON oid = id WHERE relkind NOT IN ('r', 'p') OR relpersistence <> 'p')
			OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid),
		row_security_active(c.oid)
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)`

const columnsSQL = `
	SELECT attname::text, format_type(atttypid, atttypmod), quote_ident(attname),
		format_type(atttypid, CASE typcategory WHEN 'S' THEN -1 ELSE atttypmod END),
		CASE attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || attcollation::regcollation END,
		CASE WHEN built_in THEN t.oid ELSE 'text'::regtype::oid END, CASE WHEN built_in THEN typarray ELSE 'text[]'::regtype::oid END,
		NOT built_in, attnotnull AND NOT atthasdef AND attidentity = '', attgenerated <> '',
		col_description(attrelid, attnum) IS NOT DISTINCT FROM $2
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid,
		LATERAL (SELECT t.oid < 10000 AND typtype = 'b' AND typarray <> 0 AND typsend::oid <> 0) x(built_in)
	WHERE attrelid = $1::bigint::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

const uniquesSQL = `
	SELECT coalesce((SELECT conname::text FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid)
			AND contype IN ('p', 'u')), ''),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))
	FROM pg_index WHERE indrelid = $1::bigint::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL`

// describe returns nil if there is no such table.
func describe(ctx context.Context, tx pgx.Tx, name sqlname.Name) (*relation, error) {
	var t relation
	var unfit, secured bool
	err := tx.QueryRow(ctx, relationSQL, name.SQL()).Scan(&t.oid, &t.name.Schema, &t.name.Table, &t.parts, &unfit, &secured)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case unfit:
		return nil, fmt.Errorf("%s must be a logged table without rules, and neither a view nor foreign", t.name)
	case secured:
		return nil, fmt.Errorf("row security on %s could hide rows from the roll-up; "+
			"give the role BYPASSRLS, or make it the table's owner", t.name)
	}
	rows, _ := tx.Query(ctx, columnsSQL, t.oid, ourColumn)
	if t.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column]); err != nil {
		return nil, err
	}
	rows, _ = tx.Query(ctx, uniquesSQL, t.oid)
	t.uniques, err = pgx.CollectRows(rows, pgx.RowToStructByPos[unique])
	return &t, err
}

// column returns nil if there is no such column, or no table.
func (t *relation) column(name string) *column {
	if t == nil {
		return nil
	}
	if i := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return &t.columns[i]
	}
	return nil
}

// from names the table as expressions know it.
func (t *relation) from() string { return t.name.SQL() + " AS " + sqlname.Quote(t.name.Table) }

func (u unique) covers(keys []field) bool {
	return slices.Equal(slices.Sorted(slices.Values(u.Columns)), slices.Sorted(slices.Values(names(keys))))
}

func names(fields []field) []string { return list.Map(fields, func(f field) string { return f.name }) }
