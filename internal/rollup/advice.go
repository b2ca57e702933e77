package rollup

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/sqlname"
)

// Source returns the table that the roll-up follows, with its schema.
func (r *Rollup) Source() sqlname.Name { return r.source.name }

// Exists reports whether the roll-up's table does.
func (r *Rollup) Exists() bool { return r.result != nil }

// Advice says how to find a group's rows by an index, if the roll-up has a minimum or a maximum and no index does.
func (r *Rollup) Advice(ctx context.Context, tx pgx.Tx) (string, error) {
	if !slices.ContainsFunc(r.measures, measure.isExtreme) {
		return "", nil
	}
	run := &runner{PgConn: tx.Conn().PgConn()}
	if err := run.do(ctx, `SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off`); err != nil {
		return "", err
	}
	group := join(r.keys, ", ", func(i int, key field) string { return fmt.Sprint("NULL::", r.types[key.name], " AS k", i) })
	rows := r.rowsOfGroups(strings.Repeat("0", len(r.keys)))
	plan, err := run.query(ctx, "EXPLAIN WITH d AS MATERIALIZED (SELECT "+group+") SELECT FROM "+rows)
	if err != nil || slices.ContainsFunc(plan, func(line [][]byte) bool { return bytes.Contains(line[0], []byte("Index Cond")) }) {
		return "", err
	}
	advice := fmt.Sprintf("each time that a group's minimum or maximum goes, all of %s is read; ", r.source.name)
	if columns := r.indexColumns(); columns != nil {
		return advice + fmt.Sprintf("run:\nCREATE INDEX ON %s (%s);", r.source.name, strings.Join(columns, ", ")), nil
	}
	return advice + "no index can have these keys, as they depend on the time zone; write one as date_trunc('day', column)", nil
}

// indexColumns returns what an index can have of the keys. A span of time comes last.
func (r *Rollup) indexColumns() []string {
	var equal, spans []string
	for i, key := range r.keys {
		read, _ := words(key.sql)
		read = slices.DeleteFunc(read, func(name string) bool { return r.source.column(name) == nil })
		isZoned := func(name string) bool { return strings.HasSuffix(r.source.column(name).Type, " with time zone") }
		name, _ := sqlname.ParseIdentifier(strings.Trim(key.sql, "()")) // If it is none, there is no such column.
		switch truncated, _ := r.truncated(i); {
		case r.source.column(name) != nil:
			equal = append(equal, r.source.column(name).Spelled)
		case truncated != nil:
			spans = append(spans, truncated.Spelled)
		case len(read) > 0 && !slices.ContainsFunc(read, isZoned):
			equal = append(equal, key.sql)
		}
	}
	return slices.Concat(equal, spans)
}
