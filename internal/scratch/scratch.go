// Package scratch makes schemas that last as long as one command, and copies of tables in them.
package scratch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/migrations"
)

const (
	prefix = "lockstep_replay_"
	// mark is the comment by which a scratch schema is told from someone else's.
	mark = "Lockstep: scratch tables of a verify or a rebuild."
	// dropTimeout bounds the cleaning up, which also follows an interrupt.
	dropTimeout = 30 * time.Second
)

// Patient begins a transaction that may take long, whatever the role's limits.
const Patient = `SET LOCAL client_encoding = 'UTF8'; SET LOCAL jit = off; SET LOCAL work_mem = '32MB';
	SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0`

var readCommitted = pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; ` + Patient}

// A Space is a schema with tables of Lockstep's own. All its tables are unlogged, so they reach
// no replica and no publication, and a crash of the server empties rows and offsets together.
type Space struct {
	Schema string
	pool   *pgxpool.Pool
	// holder has the lock that shows the space to be in use. It has no snapshot, and ends with the process.
	holder pgx.Tx
}

// Open makes a space, after dropping those that killed commands have left.
func Open(ctx context.Context, pool *pgxpool.Pool) (_ *Space, err error) {
	if err := Sweep(ctx, pool); err != nil {
		return nil, err
	}
	s := &Space{Schema: prefix + string(offsetstore.NewOwner()[:16]), pool: pool}
	if s.holder, err = pool.BeginTx(ctx, readCommitted); err != nil {
		return nil, err
	}
	if err := s.create(ctx); err != nil {
		s.Close(ctx)
		return nil, err
	}
	return s, nil
}

// The trigger is the last defence: no batch commits that has written, or drawn from, anything outside the space.
const confineSQL = `
	CREATE FUNCTION {schema}.confine() RETURNS trigger LANGUAGE plpgsql AS $$
	DECLARE outside text := (
		SELECT min(c.oid::regclass::text) FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE l.pid = pg_backend_pid() AND l.mode <> 'AccessShareLock' AND n.nspname NOT IN (TG_TABLE_SCHEMA, 'pg_catalog', 'pg_toast'));
	BEGIN
		IF outside IS NOT NULL THEN
			RAISE 'a replay must not write %', outside USING ERRCODE = 'object_not_in_prerequisite_state';
		END IF;
		RETURN NULL;
	END $$;
	CREATE CONSTRAINT TRIGGER confine AFTER UPDATE OF "offset" ON {schema}.kafka_offsets
		INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION {schema}.confine();
	ALTER TABLE {schema}.kafka_offsets ENABLE ALWAYS TRIGGER confine;
	DO $$ DECLARE own regclass; BEGIN
		FOR own IN SELECT oid FROM pg_class WHERE relnamespace = '{schema}'::regnamespace AND relkind = 'r' LOOP
			EXECUTE format('ALTER TABLE %s SET UNLOGGED', own);
		END LOOP;
	END $$`

func (s *Space) create(ctx context.Context) error {
	if _, err := s.Hold(ctx, s.Schema); err != nil {
		return err
	}
	err := s.Exec(ctx, `CREATE SCHEMA `+s.Schema+`; COMMENT ON SCHEMA `+s.Schema+` IS '`+mark+`'`)
	if pg.Code(err) == pg.InsufficientPrivilege {
		var grant string
		err = s.pool.QueryRow(ctx, `SELECT format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user)`).Scan(&grant)
		return errors.Join(err, fmt.Errorf("a replay needs a schema of its own, which the role may not create; run: %s", grant))
	}
	if err == nil {
		err = migrations.Up(ctx, s.pool, s.Schema)
	}
	if err != nil {
		return err
	}
	return s.Exec(ctx, strings.ReplaceAll(confineSQL, "{schema}", s.Schema))
}

// Hold takes a lock for as long as the space lasts, and reports whether it has it.
func (s *Space) Hold(ctx context.Context, lock string) (bool, error) {
	return tryLock(ctx, s.holder, lock)
}

func tryLock(ctx context.Context, tx pgx.Tx, lock string) (taken bool, err error) {
	// The simple protocol leaves no portal open, whose snapshot would hold back VACUUM.
	err = tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtextextended($1, 2))`, pgx.QueryExecModeSimpleProtocol, lock).Scan(&taken)
	return taken, err
}

// Name returns that of a table in the space.
func (s *Space) Name(table string) sqlname.Name { return sqlname.Name{Schema: s.Schema, Table: table} }

// Transact runs a transaction that may take long.
func (s *Space) Transact(ctx context.Context, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, readCommitted, work)
}

// Exec runs statements in one such transaction.
func (s *Space) Exec(ctx context.Context, statements ...string) error {
	return s.Transact(ctx, func(tx pgx.Tx) error { return Exec(ctx, tx, statements...) })
}

// Exec runs statements that have no parameters.
func Exec(ctx context.Context, tx pgx.Tx, statements ...string) error {
	return tx.Conn().PgConn().Exec(ctx, strings.Join(statements, ";\n")).Close()
}

// Close drops the space. If it cannot, a later [Sweep] does.
func (s *Space) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropTimeout)
	defer cancel()
	_ = s.Exec(ctx, `DROP SCHEMA IF EXISTS `+s.Schema+` CASCADE`)
	_ = s.holder.Rollback(ctx) // If it fails, pgx closes the connection.
}

// Sweep drops the spaces that no one holds, and the role may drop.
func Sweep(ctx context.Context, pool *pgxpool.Pool) error {
	rows, _ := pool.Query(ctx, `
		SELECT nspname::text FROM pg_namespace
		WHERE starts_with(nspname, $1) AND obj_description(oid, 'pg_namespace') = $2 AND pg_has_role(nspowner, 'USAGE')`, prefix, mark)
	schemas, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, schema := range schemas {
		failure := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if free, err := tryLock(ctx, tx, schema); !free {
				return err
			}
			return Exec(ctx, tx, `SET LOCAL lock_timeout = '1s'`, `DROP SCHEMA IF EXISTS `+sqlname.Quote(schema)+` CASCADE`)
		})
		// A statement of a killed command can go on for a while.
		if !pg.Passing(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
