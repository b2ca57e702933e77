package txsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/rollup"
)

const (
	// lockTimeout is when a wait for a lock is given up, logged and begun again.
	lockTimeout = 5 * time.Second
	// tableLockTimeout is short, since the batch's other partitions wait too.
	tableLockTimeout = 200 * time.Millisecond
	minTimeout       = 15 * time.Second
	maxTimeout       = time.Hour
)

// transact is the one place where a transaction with records begins and ends.
// guard queues its first statement, and finish runs last before the commit. A
// trial that never commits has no guard, and so needs none of Lockstep's tables.
//
// It has three outcomes. With no error it is done. With a refusal, a fence or
// ErrStale nothing happened. With any other error the outcome is unknown, and
// only kafka_offsets, read under its lock, can tell.
func (w *Writer) transact(ctx context.Context, a *attempt, guard func(*pgx.Batch), finish func(context.Context, pgx.Tx) error) error {
	for {
		if err := w.beginRollups(ctx, a); err != nil {
			return err
		}
		if err := w.transactOnce(ctx, a, guard, finish); !errors.Is(err, rollup.ErrAgain) {
			return err
		}
	}
}

func (w *Writer) transactOnce(
	parent context.Context, a *attempt, guard func(*pgx.Batch), finish func(context.Context, pgx.Tx) error,
) (err error) {
	ctx, cancel := context.WithTimeout(parent, w.timeout)
	defer cancel()
	// Planned before the transaction begins, so that it holds its locks briefly.
	steps := w.plan(a)
	began := time.Now()
	defer func() { w.learn(err, time.Since(began), ctx.Err() != nil && parent.Err() == nil) }()

	conn, release, err := pg.Acquire(ctx, w.Store.Pool)
	if err != nil {
		return err
	}
	defer release()
	acquired := time.Now()
	tx, err := conn.BeginTx(ctx, w.txOptions())
	if err != nil {
		return err
	}
	defer func() {
		_ = tx.Rollback(ctx) // A no-op after the commit. If it fails, pgx closes the connection.
	}()

	begun := time.Now()
	if err := w.open(ctx, tx, a, guard); err != nil {
		return err
	}
	// BEGIN took a round trip, and little else.
	w.report.Overhead = max(0, time.Since(begun)-begun.Sub(acquired))
	if a.approve != nil {
		if err := a.approve(ctx, tx); err != nil {
			return err
		}
	}
	if err := w.rollups.Start(ctx, tx); err != nil {
		return blameRollups(err)
	}
	if err := w.execute(ctx, tx.Conn().PgConn(), steps); err != nil {
		return err
	}
	if err := w.runHook(ctx, tx, a); err != nil {
		return err
	}
	if err := w.rollups.Finish(ctx, tx); err != nil {
		return blameRollups(err)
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

func (w *Writer) txOptions() pgx.TxOptions {
	options := w.Store.TxOptions(lockTimeout, w.timeout)
	if w.Replica {
		options.BeginQuery += "; SET LOCAL session_replication_role = replica"
	}
	return options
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
	if errors.Is(err, errTried) {
		return
	}
	w.report.Failures++
	if timedOut {
		w.timeout, w.timedOutAt = min(2*w.timeout, maxTimeout), time.Now()
	}
	refused, isRefusal := errors.AsType[*refusal](err)
	w.report.TimedOut = w.report.TimedOut || timedOut || pg.Code(err) == pg.Canceled || isRefusal && refused.slow
	if pg.Code(err) == pg.Deadlock {
		w.turns.begin(time.Now())
	}
}

// open runs the guard, then checks under each table's lock that its catalog
// entries are those that the rows were made for.
func (w *Writer) open(ctx context.Context, tx pgx.Tx, a *attempt, guard func(*pgx.Batch)) error {
	if guard == nil {
		return nil
	}
	var statements pgx.Batch
	guard(&statements)
	for _, s := range a.spans {
		if len(s.findings) > 0 {
			w.Store.AddFindings(&statements, s.cursor.Partition, s.findings)
		}
	}
	// locking has the targets whose locks are yet to be answered, once it is their turn.
	var locking []*relation.Target
	tables := slices.CompactFunc(slices.SortedFunc(slices.Values(a.targets), compareTables),
		func(a, b *relation.Target) bool { return compareTables(a, b) == 0 })
	statements.Queue(setLockTimeout(tableLockTimeout)).Exec(func(pgconn.CommandTag) error { locking = tables; return nil })
	for _, target := range tables {
		t := target.Table
		statements.Queue(`LOCK TABLE ONLY ` + t.Name.SQL() + ` IN ROW EXCLUSIVE MODE`)
		statements.Queue(w.Store.SQL(`SELECT {schema}.lockstep_catalog_version(to_regclass($1), $2::bigint[]::oid[])`), t.Name.SQL(), t.Relations).
			QueryRow(func(row pgx.Row) error {
				var version string
				if err := row.Scan(&version); err != nil {
					return err
				}
				if version != t.Version {
					return ErrStale
				}
				locking = locking[1:]
				return nil
			})
	}
	statements.Queue(setLockTimeout(lockTimeout))
	if w.turns.needed(a.targets, time.Now()) {
		w.Store.TakeTurn(&statements)
	}
	w.rollups.Open(&statements)

	err := tx.SendBatch(ctx, &statements).Close()
	switch code := pg.Code(err); {
	case code == "" || len(locking) == 0:
		return err
	case code == pg.LockTimeout:
		return &lockedError{locking[0], err}
	case pg.Passing(err):
		return err
	case code == pg.UndefinedTable || code == pg.UndefinedSchema:
		return ErrStale
	}
	w.stopWriting(locking[0], databaseHold(err, locking[0]))
	return errSpansStopped
}

func compareTables(a, b *relation.Target) int {
	return cmp.Or(cmp.Compare(a.Table.OID, b.Table.OID), strings.Compare(a.Table.Version, b.Table.Version))
}

func setLockTimeout(timeout time.Duration) string {
	return fmt.Sprint(`SET LOCAL lock_timeout = `, timeout.Milliseconds())
}
