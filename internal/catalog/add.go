package catalog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// Create makes a table, unless someone else has by now, and binds entry to it.
func (c *Catalog) Create(
	ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string,
) (*relation.Target, error) {
	return c.load(ctx, entry, name, timeout, func(ctx context.Context, tx pgx.Tx, name sqlname.Name) (string, error) {
		var hasSchema, hasTable bool
		err := tx.QueryRow(ctx, `SELECT $1 = '' OR EXISTS (SELECT FROM pg_namespace WHERE nspname = $1), to_regclass($2) IS NOT NULL`,
			name.Schema, name.SQL()).Scan(&hasSchema, &hasTable)
		if err != nil || hasTable {
			return "", err
		}
		sql := CreateSQL(name, columns, key)
		if !hasSchema {
			if err := takeTurn(ctx, tx, name.Schema+"."); err != nil {
				return "", err
			}
			sql = "CREATE SCHEMA IF NOT EXISTS " + sqlname.Quote(name.Schema) + "; " + sql
		}
		if _, err := tx.Exec(ctx, sql); err != nil {
			return "", err
		}
		return sql, c.noteCreated(ctx, tx, name)
	})
}

// CreateSQL returns the statement that makes a table.
func CreateSQL(name sqlname.Name, columns []relation.Definition, key []string) string {
	parts := list.Map(columns, relation.Definition.SQL)
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(list.Map(key, sqlname.Quote), ", ")+")")
	}
	return "CREATE TABLE IF NOT EXISTS " + name.SQL() + " (\n  " + strings.Join(parts, ",\n  ") + "\n)"
}

// AddColumns adds those of columns that the table lacks, and binds entry to it
// again. They take NULL, since the stored rows may have no value for them.
func (c *Catalog) AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error) {
	return c.load(ctx, entry, name, timeout, func(ctx context.Context, tx pgx.Tx, name sqlname.Name) (string, error) {
		t, err := c.describe(ctx, tx, name)
		if err != nil {
			return "", err
		}
		var parts []string
		for _, column := range columns {
			if t.Column(column.Name) < 0 {
				parts = append(parts, "ADD COLUMN IF NOT EXISTS "+column.SQL())
			}
		}
		return alter(ctx, tx, t, parts)
	})
}

// alter runs the ALTER TABLE of parts, if there are any, and returns it.
func alter(ctx context.Context, tx pgx.Tx, t *relation.Table, parts []string) (string, error) {
	if len(parts) == 0 {
		return "", nil
	}
	if err := awaitHolders(ctx, tx, t); err != nil {
		return "", err
	}
	sql := "ALTER TABLE " + t.Name.SQL() + " " + strings.Join(parts, ", ")
	_, err := tx.Exec(ctx, sql)
	return sql, err
}

// inTurn runs change while no other worker changes the table.
func inTurn(ctx context.Context, tx pgx.Tx, name sqlname.Name, change step) (string, error) {
	if err := takeTurn(ctx, tx, name.Table); err != nil {
		return "", err
	}
	sql, err := change(ctx, tx, name)
	switch code := pg.Code(err); {
	case code == pg.InsufficientPrivilege:
		return "", fmt.Errorf("changing %s, for which the role must own the table or may create in its schema: %w", name, err)
	case code != "":
		return "", fmt.Errorf("changing %s: %w", name, err)
	}
	return sql, err
}

// takeTurn is needed since IF NOT EXISTS does not wait for what another worker is creating.
func takeTurn(ctx context.Context, tx pgx.Tx, name string) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('lockstep ddl ' || $1, 0))`, name)
	return err
}

const (
	// shortTransaction is the longest that a transaction may take for an ALTER to queue behind it.
	shortTransaction = 500 * time.Millisecond
	pollInterval     = 50 * time.Millisecond
)

// holdersSQL finds the transactions, among $2 unless that is NULL, that lock a table or its partitions. The
// group's own batches, which have its application name, end by themselves; autovacuum, which has no user, gives way.
const holdersSQL = `
	SELECT array_agg(l.virtualtransaction), coalesce(min(format('backend %s (user %s, application "%s") holds %s on %s',
		l.pid, a.usename, a.application_name, l.mode, l.relation::regclass)), '')
	FROM pg_locks l JOIN pg_stat_activity a USING (pid)
	WHERE l.relation = ANY ($1::bigint[]::oid[])
		AND l.granted AND a.datname = current_database() AND a.usesysid IS NOT NULL
		AND a.application_name <> current_setting('application_name') AND (l.virtualtransaction = ANY ($2::text[])) IS NOT FALSE`

// awaitHolders waits, without asking for a lock, until those who use a table now have ended.
// An ALTER that queued behind a long query would make every later reader wait too.
func awaitHolders(ctx context.Context, tx pgx.Tx, t *relation.Table) error {
	var holders []string
	for began := time.Now(); ; time.Sleep(pollInterval) {
		var blocker string
		if err := tx.QueryRow(ctx, holdersSQL, t.Relations, holders).Scan(&holders, &blocker); err != nil || holders == nil {
			return err
		}
		if time.Since(began) > shortTransaction {
			return hold.Errorf(hold.TableLocked,
				"a column is to be added or widened, and %s; the partition goes on once that transaction has ended", blocker)
		}
	}
}

// Imagine binds entry to t as it would be with more or other columns, and with key as its
// primary key if that is not empty. The database is not changed, so the target
// serves to make rows, and never to write them.
func (c *Catalog) Imagine(
	ctx context.Context, entry int, name sqlname.Name, t relation.Table, columns []relation.Definition, key []string,
) (*relation.Target, error) {
	added := make([]relation.Column, len(columns))
	err := c.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		uses := make([]typeUse, len(columns))
		for i, column := range columns {
			added[i], uses[i].modifier = relation.Column{Name: column.Name, NotNull: column.NotNull, Default: column.Default}, -1
			if err := tx.QueryRow(ctx, `SELECT $1::text::regtype::oid::bigint`, column.Type).Scan(&uses[i].oid); err != nil {
				return err
			}
		}
		return resolveTypes(ctx, tx, added, uses)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the types of the new columns of %s: %w", name, err)
	}
	t.Columns = slices.Clone(t.Columns)
	for _, column := range added {
		if i := t.Column(column.Name); i >= 0 {
			t.Columns[i].Type = column.Type
		} else {
			t.Columns = append(t.Columns, column)
		}
	}
	if len(key) > 0 {
		t.Uniques = []relation.Unique{{Primary: true, Plain: true, Columns: list.Map(key, t.Column)}}
	}
	target, err := relation.Bind(&c.specs[entry], &t)
	if err != nil {
		return nil, setting.Under(err, "tables", strconv.Itoa(entry))
	}
	return c.remember(use{entry, name}, target), nil
}
