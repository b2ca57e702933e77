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
func (c *Catalog) Create(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string) (*relation.Target, error) {
	return c.load(ctx, entry, name, change(name, CreateSQL(name, columns, key)))
}

// CreateSQL returns the statement that makes a table.
func CreateSQL(name sqlname.Name, columns []relation.Definition, key []string) string {
	var parts []string
	for _, column := range columns {
		part := sqlname.Quote(column.Name) + " " + column.Type
		if column.NotNull {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(list.Map(key, sqlname.Quote), ", ")+")")
	}
	return "CREATE TABLE IF NOT EXISTS " + name.SQL() + " (\n  " + strings.Join(parts, ",\n  ") + "\n)"
}

// AddColumns adds those of columns that the table lacks, and binds entry to it
// again. They take NULL, since the stored rows have no value for them.
func (c *Catalog) AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error) {
	return c.load(ctx, entry, name, func(ctx context.Context, tx pgx.Tx) error {
		t, err := c.describe(ctx, tx, name)
		if err != nil {
			return err
		}
		var parts []string
		for _, column := range columns {
			if t.Column(column.Name) < 0 {
				parts = append(parts, "ADD COLUMN IF NOT EXISTS "+sqlname.Quote(column.Name)+" "+column.Type)
			}
		}
		if len(parts) == 0 {
			return nil
		}
		if err := awaitHolders(ctx, tx, t); err != nil {
			return err
		}
		return change(name, "ALTER TABLE "+name.SQL()+" "+strings.Join(parts, ", "))(ctx, tx)
	})
}

func change(name sqlname.Name, sql string) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) error {
		// IF NOT EXISTS does not wait for a table that another worker is creating.
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('lockstep ddl ' || $1, 0))`, name.Table)
		if err == nil {
			_, err = tx.Exec(ctx, sql)
		}
		switch {
		case pg.Code(err) == pg.InsufficientPrivilege:
			return fmt.Errorf("adding to %s, for which the role must own the table or may create in its schema: %w", name, err)
		case err != nil:
			return fmt.Errorf("adding to %s: %w", name, err)
		}
		return nil
	}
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
			return hold.Errorf(hold.TableLocked, "a column is to be added, and %s; the partition goes on once that transaction has ended", blocker)
		}
	}
}

// Imagine binds entry to t as it would be with more columns, and with key as its
// primary key if that is not empty. The database is not changed, so the target
// serves to make rows, and never to write them.
func (c *Catalog) Imagine(ctx context.Context, entry int, name sqlname.Name, t relation.Table, columns []relation.Definition, key []string) (*relation.Target, error) {
	added := make([]relation.Column, len(columns))
	err := c.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		uses := make([]typeUse, len(columns))
		for i, column := range columns {
			added[i], uses[i].modifier = relation.Column{Name: column.Name, NotNull: column.NotNull}, -1
			if err := tx.QueryRow(ctx, `SELECT $1::text::regtype::oid::bigint`, column.Type).Scan(&uses[i].oid); err != nil {
				return err
			}
		}
		return resolveTypes(ctx, tx, added, uses)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the types of the new columns of %s: %w", name, err)
	}
	t.Columns = slices.Concat(t.Columns, added)
	if len(key) > 0 {
		t.Uniques = []relation.Unique{{Primary: true, Plain: true, Columns: list.Map(key, t.Column)}}
	}
	target, err := relation.Bind(&c.specs[entry], &t)
	if err != nil {
		return nil, setting.Under(err, "tables", strconv.Itoa(entry))
	}
	return c.remember(use{entry, name}, target), nil
}
