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
	"io"
	"io/fs"
	"strings"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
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

// mark is the comment by which our version table is told from someone else's.
const mark = "Lockstep: the version of its tables."

type state struct {
	version int
	// oldestCompatible is raised by a migration that older binaries cannot run on.
	oldestCompatible int
}

func readState(ctx context.Context, db pg.Querier, schema string) (state, error) {
	var stored state
	var comment string
	err := db.QueryRow(ctx, `
		SELECT coalesce(obj_description(c.oid, 'pg_class'), '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relname = 'lockstep_migrations'`, schema).Scan(&comment)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return stored, nil
	case err != nil:
		return stored, err
	case comment != mark:
		return stored, foreignTable(schema, `relation "lockstep_migrations" already exists`)
	}
	err = db.QueryRow(ctx, `SELECT version, oldest_compatible FROM `+pgx.Identifier{schema, "lockstep_migrations"}.Sanitize()).
		Scan(&stored.version, &stored.oldestCompatible)
	return stored, err
}

// driver lets golang-migrate work inside one transaction. Its own pgx driver
// takes a session lock, which leaks under PgBouncer, and can be left dirty.
type driver struct {
	ctx    context.Context // database.Driver's methods take none.
	tx     pgx.Tx
	schema string
}

// prepare waits for other migrators, and makes the schema the current one.
func (d *driver) prepare() error {
	var exists bool
	err := d.exec(`SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '15s';
		SELECT pg_advisory_xact_lock(hashtextextended('lockstep migrations', 0))`)
	if err == nil {
		err = d.tx.QueryRow(d.ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, d.schema).Scan(&exists)
	}
	if err != nil {
		return err
	}
	schema := pgx.Identifier{d.schema}.Sanitize()
	sql := `SET LOCAL search_path = ` + schema
	if !exists {
		// IF NOT EXISTS would ask for a right on the database even when it does.
		sql = `CREATE SCHEMA ` + schema + `; ` + sql
	}
	return d.exec(sql)
}

func (d *driver) exec(sql string) error { return d.tx.Conn().PgConn().Exec(d.ctx, sql).Close() }

func (d *driver) Run(migration io.Reader) error {
	sql, err := io.ReadAll(migration)
	if err != nil {
		return err
	}
	return d.exec(string(sql))
}

func (d *driver) Version() (version int, dirty bool, err error) {
	stored, err := readState(d.ctx, d.tx, d.schema)
	if stored.version == 0 {
		return database.NilVersion, false, err
	}
	return stored.version, false, err
}

func (d *driver) SetVersion(version int, dirty bool) error {
	if dirty {
		return nil // No one else can see a state in mid-transaction.
	}
	if version == database.NilVersion {
		return d.exec(`DROP TABLE lockstep_migrations`)
	}
	if version == 1 {
		err := d.exec(`
			CREATE TABLE IF NOT EXISTS lockstep_migrations (version integer PRIMARY KEY, oldest_compatible integer NOT NULL);
			COMMENT ON TABLE lockstep_migrations IS '` + mark + `';
			INSERT INTO lockstep_migrations SELECT 1, 1 WHERE NOT EXISTS (SELECT FROM lockstep_migrations)`)
		if err != nil {
			return err
		}
	}
	_, err := d.tx.Exec(d.ctx, `UPDATE lockstep_migrations SET version = $1, oldest_compatible = least(oldest_compatible, $1)`, version)
	return err
}

// The transaction holds the lock, and its owner ends it.
func (*driver) Lock() error   { return nil }
func (*driver) Unlock() error { return nil }
func (*driver) Close() error  { return nil }

func (*driver) Open(string) (database.Driver, error) { return nil, errors.ErrUnsupported }
func (*driver) Drop() error                          { return errors.ErrUnsupported }
