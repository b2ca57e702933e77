package rollup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/sqlname"
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// comment is that of the totals. It changes with whatever would make them, or the result, wrong.
func (r *Rollup) comment() string {
	meaning := fmt.Sprintf("%q %q %q %q %q %q", r.where, r.groupBy, r.measures, names(r.keys), names(r.outputs), r.types)
	meaning += join(r.outputs, " ", func(_ int, f field) string { return string(f.function) + f.sql })
	return "Lockstep: the totals behind a roll-up, of definition " + digest(r.source.name.String()+meaning) + "."
}

// isFilled reports whether the totals are of this definition, and its tables are among those that were filled.
func (r *Rollup) isFilled(ctx context.Context, tx pgx.Tx, filled []int64) (same bool, err error) {
	if r.result == nil || !slices.Contains(filled, r.result.oid) || !slices.Contains(filled, r.source.oid) || r.alterations() != nil {
		return false, nil
	}
	err = tx.QueryRow(ctx, `SELECT obj_description(to_regclass($1), 'pg_class') IS NOT DISTINCT FROM $2`,
		r.totals.SQL(), r.comment()).Scan(&same)
	return same, err
}

// alterations returns the statements by which create makes the result, or gives it the columns and the key of the definition.
func (r *Rollup) alterations() (statements []string) {
	if !r.Create {
		return nil
	}
	table := r.result
	if table == nil {
		table = &relation{name: r.Name}
	}
	var parts, comments []string
	dropped := map[string]bool{}
	for _, c := range table.columns {
		dropped[c.Name] = c.Ours && r.types[c.Name] != c.Type
	}
	keyed := false
	for _, u := range table.uniques {
		isOurs := !slices.ContainsFunc(u.Columns, func(name string) bool { return !table.column(name).Ours })
		if u.covers(r.keys) {
			keyed = !slices.ContainsFunc(u.Columns, func(name string) bool { return dropped[name] })
		} else if isOurs && u.Constraint != "" {
			parts = append(parts, "DROP CONSTRAINT "+sqlname.Quote(u.Constraint))
		}
	}
	for _, c := range table.columns {
		if dropped[c.Name] {
			parts = append(parts, "DROP "+sqlname.Quote(c.Name))
		}
	}
	for _, name := range names(slices.Concat(r.keys, r.outputs)) {
		if table.column(name) == nil || dropped[name] {
			parts = append(parts, "ADD "+sqlname.Quote(name)+" "+r.types[name])
			comments = append(comments, "COMMENT ON COLUMN "+table.name.SQL()+"."+sqlname.Quote(name)+" IS '"+ourColumn+"'")
		}
	}
	if !keyed {
		// A primary key would refuse the group of the NULLs.
		parts = append(parts, "ADD UNIQUE ("+strings.Join(list.Map(names(r.keys), sqlname.Quote), ", ")+")")
	}
	switch {
	case parts == nil:
		return nil
	case r.result == nil:
		statements = append(statements, "CREATE TABLE "+table.name.SQL()+" () WITH (fillfactor = 70)")
	case !keyed:
		statements = append(statements, "DELETE FROM "+table.name.SQL())
	}
	return slices.Concat(statements, []string{"ALTER TABLE " + table.name.SQL() + " " + strings.Join(parts, ", ")}, comments)
}

// dropTotals drops a table of totals, and those of its distinct values.
func dropTotals(ctx context.Context, tx pgx.Tx, totals sqlname.Name) error {
	var tables *string
	err := tx.QueryRow(ctx, `
		SELECT string_agg(c.oid::regclass::text, ', ') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relkind = 'r' AND starts_with(relname, $2)`, totals.Schema, totals.Table).Scan(&tables)
	if err == nil && tables != nil {
		_, err = tx.Exec(ctx, "DROP TABLE "+*tables)
	}
	return err
}

// fill makes the totals anew from the source, and the result equal to them. Its rows that are right are not written.
// With keepExtra, groups that the source lacks stay in the result.
func (r *Rollup) fill(ctx context.Context, tx pgx.Tx, keepExtra bool) error {
	return inUTC(ctx, tx, func(run *runner) error {
		if err := r.empty(ctx, tx, run, keepExtra); err != nil {
			return err
		}
		return r.addTable(ctx, run, 1)
	})
}

// empty makes totals of no rows, for the groups of the result that are to go unless some are counted.
// With keepExtra, those are only the ones that the source has now.
func (r *Rollup) empty(ctx context.Context, tx pgx.Tx, run *runner, keepExtra bool) (err error) {
	if err := run.do(ctx, r.alterations()...); err != nil {
		return r.failed(err)
	}
	if r.result, err = describe(ctx, tx, r.Name); err != nil {
		return err
	}
	if err := dropTotals(ctx, tx, r.totals); err != nil {
		return r.failed(err)
	}
	result, keys := r.result.name.SQL(), strings.Join(list.Map(names(r.keys), sqlname.Quote), ", ")
	groups := "SELECT " + keys + ", 0 FROM " + result
	if keepExtra {
		groups = "SELECT DISTINCT " + r.keyList("") + ", 0 FROM (" + r.inputs(1, r.source.from(), "") + ") r"
	}
	// A unique index lets a NULL key repeat.
	repeats := "SELECT tableoid, ctid FROM (SELECT tableoid, ctid, row_number() OVER (PARTITION BY " + keys + ") FROM " + result +
		" WHERE num_nulls(" + keys + ") > 0) x WHERE row_number > 1"
	return r.failed(run.do(ctx, append(r.createTotals(),
		"DELETE FROM "+result+" WHERE (tableoid, ctid) IN ("+repeats+")",
		"INSERT INTO "+r.totals.SQL()+" ("+r.keyList("")+", n) "+groups)...))
}

func (r *Rollup) createTotals() (statements []string) {
	keys, totals := r.keyList(""), r.totals.SQL()
	create := func(table, query, columns string) {
		statements = append(statements,
			"CREATE TABLE "+table+" WITH (fillfactor = 70) AS WITH r AS ("+r.inputs(1, r.source.from(), "")+") "+query+" WITH NO DATA",
			"CREATE INDEX ON "+table+" ("+hash(columns)+")")
	}
	create(totals, r.fold(keys), keys)
	for i, m := range r.measures {
		if m.function == countDistinct {
			create(r.valuesOf(i), r.distinctValues(i), keys+", v")
		}
	}
	return append(statements, "COMMENT ON TABLE "+totals+" IS '"+r.comment()+"'")
}
