package main

import (
	"context"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
)

const ceilingBatch = 50_000

// statement is a transaction whose data is already encoded.
type statement func(context.Context, *pgconn.PgConn) error

// script is one connection's work.
type script struct {
	warmUp, timed []statement
}

// timeScripts times PostgreSQL alone: a connection for each core runs its own
// script in a fresh database, which must then hold what Lockstep's did.
func timeScripts(ctx context.Context, t *trial, scriptOf func(types columnTypes, core, cores int64) script) (time.Duration, error) {
	db, err := t.rig.newDatabase(ctx, t.workload)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	types, err := readColumnTypes(ctx, db)
	if err != nil {
		return 0, err
	}
	var warmUp, timed [][]statement
	for _, s := range onEachCore(func(core, cores int64) script { return scriptOf(types, core, cores) }) {
		warmUp, timed = append(warmUp, s.warmUp), append(timed, s.timed)
	}
	if err := sideBySide(ctx, db, warmUp); err != nil {
		return 0, err
	}
	if err := db.settle(ctx); err != nil {
		return 0, err
	}
	runtime.GC() // now, and not while the clock runs
	started := time.Now()
	if err := sideBySide(ctx, db, timed); err != nil {
		return 0, err
	}
	return time.Since(started), t.workload.expected(t.produced).verify(ctx, db)
}

func sideBySide(ctx context.Context, db *database, connections [][]statement) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, statements := range connections {
		group.Go(func() error {
			return db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
				for _, send := range statements {
					if err := send(ctx, conn.Conn().PgConn()); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
	return group.Wait()
}
