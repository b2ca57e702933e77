// Package migrations creates and upgrades Lockstep's own tables.
//
// Each call is one transaction under a lock, so instances may start together,
// a crash leaves nothing half done, and no session state is needed.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/pg"
)

//go:embed *.sql
var files embed.FS

// ErrUnusable matches the errors for tables that this binary must not use.
var ErrUnusable = errors.New("cannot use Lockstep's tables")

// ErrNewer matches those among them for tables that a later binary has upgraded past this one.
var ErrNewer = fmt.Errorf("%w", ErrUnusable)

// Latest returns the version that this binary needs.
func Latest() int {
	ups, _ := fs.Glob(files, "*.up.sql") // The pattern is valid.
	return len(ups)
}

// Version returns the version of the tables in schema, or 0 if there are none.
func Version(ctx context.Context, pool *pgxpool.Pool, schema string) (int, error) {
	stored, err := readState(ctx, pool, schema)
	return stored.version, err
}

// Check reports whether this binary can run on the tables in schema. It can on
// a newer version, unless that version records otherwise.
func Check(ctx context.Context, pool *pgxpool.Pool, schema string) error {
	stored, err := readState(ctx, pool, schema)
	switch {
	case err != nil:
		return err
	case stored.version < Latest():
		return fmt.Errorf("%w: schema %s is at version %d, and this binary needs %d; run `lockstep migrate up`",
			ErrUnusable, schema, stored.version, Latest())
	case stored.oldestCompatible > Latest():
		return fmt.Errorf("%w: schema %s is at version %d, which binaries older than version %d must not use; "+
			"upgrade this one, which knows %d", ErrNewer, schema, stored.version, stored.oldestCompatible, Latest())
	}
	return nil
}

// Up creates or upgrades the tables in schema. If they are up to date it needs
// no right but to read them.
func Up(ctx context.Context, pool *pgxpool.Pool, schema string) error {
	version, err := Version(ctx, pool, schema)
	if err == nil && version < Latest() {
		err = run(ctx, pool, schema, (*migrate.Migrate).Up)
	}
	if err != nil {
		return err
	}
	return Check(ctx, pool, schema)
}

// Down undoes the newest migration. Undoing the first drops every stored
// offset and dead letter.
func Down(ctx context.Context, pool *pgxpool.Pool, schema string) error {
	return run(ctx, pool, schema, func(m *migrate.Migrate) error { return m.Steps(-1) })
}

// Temporary makes the tables among the temporary ones of a transaction that will be rolled back, and returns their schema.
func Temporary(ctx context.Context, db pg.Pool) (schema string, err error) {
	err = pgx.BeginTxFunc(ctx, db, pgx.TxOptions{}, func(tx pgx.Tx) error {
		script := `SET LOCAL search_path = pg_temp`
		ups, _ := fs.Glob(files, "*.up.sql") // The pattern is valid, and the files are there.
		for _, name := range ups {
			sql, _ := files.ReadFile(name)
			// No search path finds a temporary function.
			script += ";\n" + strings.ReplaceAll(string(sql), "EXECUTE FUNCTION ", "EXECUTE FUNCTION pg_temp.")
		}
		if _, err := tx.Exec(ctx, script); err != nil {
			return fmt.Errorf("making temporary copies of Lockstep's tables: %w", err)
		}
		return tx.QueryRow(ctx, `SELECT pg_my_temp_schema()::regnamespace::text`).Scan(&schema)
	})
	return schema, err
}

func run(ctx context.Context, pool *pgxpool.Pool, schema string, change func(*migrate.Migrate) error) error {
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		source, err := iofs.New(files, ".")
		if err != nil {
			return err
		}
		target := &driver{ctx: ctx, tx: tx, schema: schema}
		if err := target.prepare(); err != nil {
			return err
		}
		m, err := migrate.NewWithInstance("iofs", source, "postgres", target)
		if err != nil {
			return err
		}
		if err := change(m); !errors.Is(err, migrate.ErrNoChange) {
			return err
		}
		return nil
	})
	const duplicateTable = "42P07"
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == duplicateTable {
		return foreignTable(schema, cause.Message)
	}
	if err != nil {
		return fmt.Errorf("migrating Lockstep's tables in schema %s: %w", schema, err)
	}
	return nil
}

func foreignTable(schema, cause string) error {
	return fmt.Errorf("%w: in schema %s, %s, and Lockstep did not make it; rename it, or set postgres.schema to another schema",
		ErrUnusable, schema, cause)
}
