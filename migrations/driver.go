package migrations

import (
	"context"
	"errors"
	"io"

	"github.com/golang-migrate/migrate/v4/database"
	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
)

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
