package screen

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
)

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
