package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// The kinds of difference, as SQL. A row is short if it is below what a part of its records makes, which cannot mend it.
const (
	missing, extra, doubled, different = `'missing'`, `'extra'`, `'doubled'`, `'different'`
	short, unconfirmed                 = `'short'`, `'unconfirmed'`
)

const (
	maxSamples      = 10
	maxSampleLength = 200
)

// match makes the table of differences from the rows that were set aside: l is a live one, and s the replay's.
func (c *comparison) match(ctx context.Context, tx pgx.Tx, r *Replay) error {
	live, replayed, same := c.name("live"), c.name("replayed"), c.sameKey("l", "s")
	named, isDoubled := c.key, "false"
	if c.key == nil {
		var err error
		if live, replayed, err = c.pair(ctx, tx); err != nil {
			return err
		}
		same, named, isDoubled = `l."lockstep pair" = s."lockstep pair"`, c.columns, `l."lockstep doubled"`
	}
	loose, err := c.looseKeys(ctx, tx, r)
	if err != nil {
		return err
	}
	orphan, err := c.orphans(ctx, tx, r)
	if err != nil {
		return err
	}
	// A row that is deleted in one order may stay in another.
	comesAndGoes := "false"
	switch {
	case c.truncated:
		comesAndGoes = "true"
	case slices.ContainsFunc(c.shown.watches, func(w *watch) bool { return w.deletes.Load() }):
		comesAndGoes = loose
	}
	// What a replay over the live rows lacks, its records have deleted.
	surplusIsSure := !c.partial() || c.seeded && c.foreign == "" && len(c.doubts) == 0
	kind := fmt.Sprintf(`CASE WHEN l.%[1]s IS NOT NULL AND s.%[1]s IS NOT NULL AND NOT (%[2]s) THEN NULL
		WHEN %[3]t OR %[4]s THEN `+unconfirmed+`
		WHEN l.%[1]s IS NULL THEN CASE WHEN %[5]s THEN `+unconfirmed+` ELSE `+missing+` END
		WHEN s.%[1]s IS NULL THEN CASE WHEN %[5]s OR NOT %[6]t THEN `+unconfirmed+` WHEN %[7]s THEN `+doubled+` ELSE `+extra+` END
		%[8]s ELSE `+unconfirmed+` END`,
		placeOf, anyDiffers(c.columns), c.blind, orphan, comesAndGoes, surplusIsSure, isDoubled, c.whenDifferent(loose))
	either := func(col column) string {
		return "CASE WHEN s." + placeOf + " IS NULL THEN " + col.in("l") + " ELSE " + col.in("s") + " END"
	}
	fields := []string{
		kind + ` AS "lockstep kind"`, loose + ` AS "lockstep loose"`, "l." + relationOf, "l." + placeOf, "s." + placeOf + ` AS "lockstep source"`,
		`sha256(` + image("l", c.columns...) + `) AS "lockstep had"`, `sha256(` + image("s", c.columns...) + `) AS "lockstep gets"`,
		fmt.Sprintf(`left(ROW(%s)::text, %d) AS "lockstep sample"`, each(named, ", ", either), maxSampleLength),
	}
	fields = append(fields, list.Map(c.key, func(col column) string { return either(col) + " AS " + col.sql() })...)
	c.report.Key = list.Map(named, func(col column) string { return col.Name })
	err = scratch.Exec(ctx, tx, fmt.Sprintf(`CREATE UNLOGGED TABLE %s AS
		SELECT * FROM (SELECT %s FROM %s l FULL JOIN %s s ON %s OFFSET 0) matched WHERE "lockstep kind" IS NOT NULL`,
		c.name("differences"), strings.Join(fields, ", "), live, replayed, same), `ANALYZE `+c.name("differences"))
	if err != nil {
		return err
	}
	return c.count(ctx, tx)
}

func (c *comparison) sameKey(a, b string) string {
	return each(c.key, " AND ", func(col column) string { return col.in(a) + " = " + col.in(b) })
}

// differsIn is the condition that a column of a live row differs from that of s.
func (c column) differsIn(live string) string {
	l, s := c.in(live), c.in("s")
	condition := image(live, c) + " <> " + image("s", c)
	// A sum of floats depends on the batches.
	if tolerance := map[string]string{"real": "1e-4", "double precision": "1e-9"}[c.Type]; tolerance != "" && c.function == table.Sum {
		condition += fmt.Sprintf(" AND (abs(%s - %s) <= %s * greatest(abs(%[2]s), 1)) IS NOT TRUE", l, s, tolerance)
	}
	if c.open {
		condition += " AND " + s + " IS NOT NULL"
	}
	return "(" + condition + ")"
}

func anyOf(conditions []string) string { return strings.Join(append(conditions, "false"), " OR ") }

func anyDiffers(columns []column) string {
	return anyOf(list.Map(columns, func(col column) string { return col.differsIn("l") }))
}

// ordered reports whether the column's value depends on the order of its records.
func (c column) ordered() bool { return c.function == "" || c.function == table.Last }

// whenDifferent has the cases in which two rows that differ show a fault.
func (c *comparison) whenDifferent(loose string) string {
	keepsFirst := c.any(func(spec *table.Spec) bool { return spec.OnConflict == table.Ignore || skipsRecords(spec) })
	var conditions []string
	switch {
	case !c.partial() || c.seeded || c.all(isMode(table.Insert)) && !keepsFirst:
		for _, col := range c.columns {
			condition := col.differsIn("l")
			if col.ordered() {
				condition += " AND NOT " + loose
			}
			if col.late {
				condition += " AND " + col.in("l") + " IS NOT NULL"
			}
			conditions = append(conditions, condition)
		}
		return "WHEN " + anyOf(conditions) + " THEN " + different
	case c.all(isMode(table.Aggregate)) && !c.truncated:
		for _, col := range c.columns {
			if below := map[table.Function]string{table.Count: "<", table.Max: "<", table.Min: ">"}[col.function]; below != "" {
				conditions = append(conditions, fmt.Sprintf("coalesce(%s %s %s, %[3]s IS NOT NULL)", col.in("l"), below, col.in("s")))
			}
		}
	}
	return "WHEN " + anyOf(conditions) + " THEN " + short
}

// pair returns, for a table without a key, the rows of each side that the other lacks.
// Two of them are a pair if they differ only in columns that no such live row has a value in, as when one was added.
// For a late column, one row without a value is enough.
func (c *comparison) pair(ctx context.Context, tx pgx.Tx) (live, replayed string, err error) {
	live, replayed = c.name("surplus"), c.name("lack")
	unmatched := func(name, ours, theirs string) string {
		return fmt.Sprintf(`CREATE UNLOGGED TABLE %s AS SELECT t.*, twins IS NOT NULL AS "lockstep doubled"
			FROM (SELECT *, sha256(%[4]s) AS "lockstep image",
				row_number() OVER (PARTITION BY sha256(%[4]s) ORDER BY `+placeOf+`) AS "lockstep number" FROM %[2]s t) t
			LEFT JOIN (SELECT sha256(%[4]s) AS image, count(*) AS twins FROM %[3]s t GROUP BY 1) o ON o.image = "lockstep image"
			WHERE "lockstep number" > coalesce(o.twins, 0)`, name, ours, theirs, image("t", c.columns...))
	}
	err = scratch.Exec(ctx, tx, unmatched(live, c.name("live"), c.name("replayed")), unmatched(replayed, c.name("replayed"), c.name("live")))
	if err != nil {
		return "", "", err
	}
	var isBlank []bool
	err = tx.QueryRow(ctx, `SELECT ARRAY[`+each(c.columns, ", ", func(col column) string {
		blank, rows := "NULL", "bool_and"
		if col.late {
			rows = "bool_or"
		}
		if col.Default != "" && !col.Drawn {
			blank = col.Default
		}
		return fmt.Sprintf("coalesce(%s(%s = record_send(ROW((%s)::%s))), false)", rows, image("t", col), blank, col.Type)
	})+`]::bool[] FROM `+live+` t WHERE NOT "lockstep doubled"`).Scan(&isBlank)
	var by []column
	for i, blank := range isBlank {
		if !blank || !slices.Contains(isBlank, false) {
			by = append(by, c.columns[i])
		}
	}
	paired := func(name string) string {
		return fmt.Sprintf(`(SELECT *, sha256(%s) || int8send(row_number() OVER (PARTITION BY sha256(%[1]s) ORDER BY "lockstep doubled"))
			AS "lockstep pair" FROM %s t)`, image("t", by...), name)
	}
	return paired(live), paired(replayed), err
}

// looseKeys returns the condition that the live table may have got the rows of l's and s's key in another order.
func (c *comparison) looseKeys(ctx context.Context, tx pgx.Tx, r *Replay) (string, error) {
	switch loose := c.shown.loose; {
	case loose == 0 || r.truth && c.lost == "":
		return "false", nil
	case loose > maxLooseKeys || r.keys.forgot.Load() || c.key == nil || c.lost != "": // Any key's last row may be among the lost.
		return "true", nil
	}
	names := list.Map(c.key, func(col column) string { return col.Name })
	var batch pgconn.Batch
	for _, w := range c.shown.watches {
		key := slices.Sorted(slices.Values(w.key))
		if len(w.loose) > 0 && !slices.Equal(names, list.Map(key, func(i int) string { return w.target.Table.Columns[i].Name })) {
			return "true", nil
		}
		only := &relation.Target{Table: &relation.Table{Columns: list.Map(key, func(i int) relation.Column { return w.target.Table.Columns[i] })}}
		for cells := range w.loose {
			if query, types, params := plan.Describe(relation.Row{Target: only, Cells: []byte(cells)}); len(params) == len(key) {
				batch.ExecParams(`INSERT INTO `+c.name("loose")+` `+query, params, types, []int16{pgx.BinaryFormatCode}, nil)
			}
		}
	}
	columns := each(c.key, ", ", column.sql)
	err := scratch.Exec(ctx, tx, `CREATE UNLOGGED TABLE `+c.name("loose")+` AS SELECT `+columns+` FROM `+c.name("live")+` WITH NO DATA`)
	if err == nil {
		err = tx.Conn().PgConn().ExecBatch(ctx, &batch).Close()
	}
	if err == nil {
		err = scratch.Exec(ctx, tx, `CREATE INDEX ON `+c.name("loose")+` (`+columns+`)`, `ANALYZE `+c.name("loose"))
	}
	same := each(c.key, " AND ", func(col column) string { return col.in("k") + " = coalesce(" + col.in("s") + ", " + col.in("l") + ")" })
	return `EXISTS (SELECT FROM ` + c.name("loose") + ` k WHERE ` + same + `)`, err
}

const cascadesSQL = `
	SELECT confrelid::regclass::text, array_agg(ours.attname::text), array_agg(theirs.attname::text)
	FROM pg_constraint c, unnest(conkey, confkey) k(ours, theirs), pg_attribute ours, pg_attribute theirs
	WHERE conrelid = to_regclass($1) AND confrelid <> conrelid AND conparentid = 0 AND has_table_privilege(confrelid, 'SELECT')
		AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))
		AND (ours.attrelid, ours.attnum, theirs.attrelid, theirs.attnum) = (conrelid, k.ours, confrelid, k.theirs)
	GROUP BY c.oid, confrelid`

// orphans returns the condition that the parent of s is gone, by a foreign key that then changed or removed the live row.
func (c *comparison) orphans(ctx context.Context, tx pgx.Tx, r *Replay) (string, error) {
	if r.live.Replica {
		return "false", nil
	}
	var parent string
	var ours, theirs, conditions []string
	rows, _ := tx.Query(ctx, cascadesSQL, c.live.SQL())
	_, err := pgx.ForEachRow(rows, []any{&parent, &ours, &theirs}, func() error {
		for _, name := range ours {
			if !slices.ContainsFunc(c.filled, func(col column) bool { return col.Name == name }) {
				return nil
			}
		}
		row := func(alias string, names []string) string {
			return "ROW(" + strings.Join(list.Map(names, func(name string) string { return alias + "." + sqlname.Quote(name) }), ", ") + ")"
		}
		conditions = append(conditions,
			fmt.Sprintf("%s IS NOT NULL AND NOT EXISTS (SELECT FROM %s p WHERE %s = %[1]s)", row("s", ours), parent, row("p", theirs)))
		return nil
	})
	c.cascades = len(conditions) > 0
	return anyOf(conditions), err
}

// count fills the report from the table of differences.
func (c *comparison) count(ctx context.Context, tx pgx.Tx) error {
	report := &c.report
	var kind string
	var found Rows
	rows, _ := tx.Query(ctx, fmt.Sprintf(`
		SELECT quote_literal(kind), rows, ARRAY(SELECT "lockstep sample" FROM %s WHERE "lockstep kind" = kind ORDER BY 1 LIMIT %d)
		FROM (SELECT "lockstep kind" AS kind, count(*) AS rows FROM %[1]s GROUP BY 1) kinds`, c.name("differences"), maxSamples))
	_, err := pgx.ForEachRow(rows, []any{&kind, &found.Count, &found.Samples}, func() error {
		*map[string]*Rows{
			missing: &report.Missing, extra: &report.Extra, doubled: &report.Doubled, different: &report.Different,
			short: &report.Different, unconfirmed: &report.Unconfirmed,
		}[kind] = found
		c.areShort = c.areShort || kind == short
		return nil
	})
	return err
}
