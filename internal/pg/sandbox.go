package pg

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Pool is a pool, one of its connections, or a [Sandbox].
type Pool interface {
	Querier
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error)
}

// Acquire returns one connection of a pool, so that the wait for it can be told from the work.
func Acquire(ctx context.Context, pool Pool) (conn Pool, release func(), err error) {
	several, ok := pool.(*pgxpool.Pool)
	if !ok {
		return pool, func() {}, nil
	}
	one, err := several.Acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	return one, one.Release, nil
}

// A Sandbox is a transaction that cannot commit, and stands in for a pool: its transactions are savepoints.
// It serves one goroutine.
type Sandbox struct{ pgx.Tx }

// ForbidCommit returns two statements, between which no COMMIT by a hook or a test can succeed.
// A cursor WITH HOLD is run when its transaction commits, and this one fails.
func ForbidCommit(by string) (forbid, allow string) {
	return `DECLARE lockstep_` + by + ` CURSOR WITH HOLD FOR SELECT ('a ` + by + ` must not commit' || left(random()::text, 0))::int`,
		`CLOSE lockstep_` + by
}

// sandboxSettings hold between the sandbox's transactions. The last frees its locks if the process freezes.
const sandboxSettings = `SET LOCAL application_name = 'lockstep test'; SET LOCAL client_encoding = 'UTF8';
	SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '30s'`

// OpenSandbox begins one. The caller rolls it back.
func OpenSandbox(ctx context.Context, pool Pool) (Sandbox, error) {
	forbidCommit, _ := ForbidCommit("test")
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; ` + sandboxSettings + `; ` + forbidCommit})
	return Sandbox{tx}, err
}

// BeginTx runs what follows the BEGIN of the options' query, and ignores the other options.
func (s Sandbox) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	tx, err := s.Begin(ctx)
	if _, settings, found := strings.Cut(options.BeginQuery, ";"); found && err == nil {
		_, err = tx.Exec(ctx, settings)
	}
	return savepoint{tx}, err
}

type savepoint struct{ pgx.Tx }

// endTransaction does what a commit does and a release does not: it checks the deferred constraints,
// which are then deferred again, and ends the local settings.
const endTransaction = `SET CONSTRAINTS ALL IMMEDIATE;
	DO $$
	DECLARE
		deferred text := (
			SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') FROM pg_constraint
			WHERE condeferred AND has_schema_privilege(connamespace, 'USAGE') AND NOT pg_is_other_temp_schema(connamespace));
	BEGIN
		IF deferred IS NOT NULL THEN
			EXECUTE 'SET CONSTRAINTS ' || deferred || ' DEFERRED';
		END IF;
	END $$;
	RESET ALL; ` + sandboxSettings

func (s savepoint) Commit(ctx context.Context) error {
	if _, err := s.Exec(ctx, endTransaction); err != nil {
		_ = s.Rollback(ctx) // If it fails, so does all that follows.
		return err
	}
	return s.Tx.Commit(ctx)
}
