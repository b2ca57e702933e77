package txsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
)

const (
	// lockTimeout is when a wait for a lock is given up, logged and begun again.
	lockTimeout = 5 * time.Second
	minTimeout  = 15 * time.Second
	maxTimeout  = time.Hour
)

// transact is the one place where a transaction with records begins and ends.
// guard queues its first statement, and finish runs last before the commit. A
// trial that never commits has no guard, and so needs none of Lockstep's tables.
//
// It has three outcomes. With no error it is done. With a refusal, a fence or
// ErrStale nothing happened. With any other error the outcome is unknown, and
// only kafka_offsets, read under its lock, can tell.
func (w *Writer) transact(parent context.Context, r *run, guard func(*pgx.Batch), finish func(context.Context, pgx.Tx) error) (err error) {
	ctx, cancel := context.WithTimeout(parent, w.timeout)
	defer cancel()
	// Planned before the transaction begins, so that it holds its locks briefly.
	steps := w.plan(r)
	began := time.Now()
	defer func() { w.learn(err, time.Since(began), ctx.Err() != nil && parent.Err() == nil) }()

	conn, err := w.Store.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	tx, err := conn.BeginTx(ctx, w.Store.TxOptions(lockTimeout, w.timeout))
	if err != nil {
		return err
	}
	defer func() {
		_ = tx.Rollback(ctx) // A no-op after the commit. If it fails, pgx closes the connection.
	}()

	if err := w.open(ctx, tx, r, guard); err != nil {
		return err
	}
	if r.approve != nil {
		if err := r.approve(ctx, tx); err != nil {
			return err
		}
	}
	if err := w.execute(ctx, conn.Conn().PgConn(), steps); err != nil {
		return err
	}
	if err := w.runHook(ctx, tx, r); err != nil {
		return err
	}
	if err := finish(ctx, tx); err != nil {
		return err
	}
	written := time.Now()
	if err := tx.Commit(ctx); err != nil {
		return blame(err, nil)
	}
	w.report.Write += written.Sub(began)
	w.report.Commit += time.Since(written)
	return nil
}

func (w *Writer) learn(err error, took time.Duration, timedOut bool) {
	w.report.Slowest = max(w.report.Slowest, took)
	if err == nil {
		w.report.Commits++
		if time.Since(w.timedOutAt) > 4*w.timeout {
			w.timeout = min(max(minTimeout, 4*took), w.timeout)
		}
		return
	}
	w.report.Failures++
	if timedOut {
		w.timeout, w.timedOutAt = min(2*w.timeout, maxTimeout), time.Now()
	}
	refused, isRefusal := errors.AsType[*refusal](err)
	w.report.TimedOut = w.report.TimedOut || timedOut || pg.Code(err) == pg.Canceled || isRefusal && refused.slow
	if pg.Code(err) == pg.Deadlock {
		w.turns.shared.Store(true)
	}
}

// open runs the guard, then checks under each table's lock that its catalog
// entries are those that the rows were made for.
func (w *Writer) open(ctx context.Context, tx pgx.Tx, r *run, guard func(*pgx.Batch)) error {
	if guard == nil {
		return nil
	}
	var statements pgx.Batch
	guard(&statements)
	w.storeFindings(&statements, r)
	if w.turns.needed(r.targets) {
		w.Store.TakeTurn(&statements)
	}
	// locking is the table whose lock is next to be answered.
	var tables []*relation.Table
	locking := -1
	statements.Queue(`SELECT`).Exec(func(pgconn.CommandTag) error { locking++; return nil })
	for _, target := range r.targets {
		t := target.Table
		if slices.ContainsFunc(tables, func(known *relation.Table) bool { return known.Name == t.Name && known.Version == t.Version }) {
			continue
		}
		tables = append(tables, t)
		statements.Queue(`LOCK TABLE ONLY ` + t.Name.SQL() + ` IN ROW EXCLUSIVE MODE`)
		statements.Queue(w.Store.SQL(`SELECT {schema}.lockstep_catalog_version(to_regclass($1), $2::bigint[]::oid[])`), t.Name.SQL(), t.Relations).QueryRow(func(row pgx.Row) error {
			var version string
			if err := row.Scan(&version); err != nil || version == t.Version {
				locking++
				return err
			}
			return ErrStale
		})
	}

	err := tx.SendBatch(ctx, &statements).Close()
	code := pg.Code(err)
	switch {
	case code == "" || pg.Passing(err) || locking < 0 || locking >= len(tables):
		return err
	case code == pg.UndefinedTable || code == pg.UndefinedSchema:
		return ErrStale
	}
	refuses := func(target *relation.Target) bool { return target.Table.Name == tables[locking].Name }
	hold := databaseHold(err, r.targets[slices.IndexFunc(r.targets, refuses)])
	w.stopSpans(hold, func(span *Span) bool { return slices.ContainsFunc(span.targets, refuses) })
	return errSpansStopped
}

// explain adds to a passing failure what the operator would want to know.
func (w *Writer) explain(ctx context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the database did not finish a transaction in time: %w", err)
	}
	if err = pg.Redact(err); pg.Code(err) != pg.LockTimeout {
		return err
	}
	var tables []int64
	for _, span := range w.batch.Spans {
		for _, target := range span.targets {
			tables = append(tables, int64(target.Table.OID))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	var holder string
	if w.Store.Pool.QueryRow(ctx, `
		SELECT format('backend %s (user %s, application "%s") holds %s on %s', l.pid, a.usename, a.application_name, l.mode, l.relation::regclass)
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
		WHERE l.relation = ANY ($1::bigint[]::oid[]) AND l.granted AND l.mode <> 'AccessShareLock'
			AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		ORDER BY l.mode IN ('RowExclusiveLock', 'RowShareLock', 'ShareUpdateExclusiveLock'), a.xact_start LIMIT 1`, tables).Scan(&holder) != nil {
		return err
	}
	return fmt.Errorf("%w; %s", err, holder)
}
