package main

import (
	"context"
	"errors"
	"fmt"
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

// A share is the part of a trial's records that one core's connection writes.
type share struct{ core, cores, warmUp, produced int64 }

// measureCeilings times PostgreSQL with no Lockstep: alone, and then beside the reading
// of the same records, which is what a loader would reach if all its own work were free.
func measureCeilings(ctx context.Context, t *trial, opts options, measured func(system string, m throughput)) error {
	var scripts []script
	for _, system := range []string{ceiling, limit} {
		if opts.skips(t.workload.name, system) || system == ceiling && t.workload.readingBound {
			continue
		}
		elapsed, err := timeScripts(ctx, t, opts.warmUp, &scripts, system == limit)
		if err != nil {
			return fmt.Errorf("%s: %w", system, err)
		}
		measured(system, throughput{rate: float64(t.produced-opts.warmUp) / elapsed.Seconds()})
	}
	return nil
}

// timeScripts has a connection for each core run its own script in a fresh database. The
// first time it makes the scripts, and the database must then hold what Lockstep's did.
func timeScripts(ctx context.Context, t *trial, warmUp int64, scripts *[]script, reads bool) (time.Duration, error) {
	db, err := t.rig.newDatabase(ctx, t.workload)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	types, err := readColumnTypes(ctx, db)
	if err != nil {
		return 0, err
	}
	isFirst := *scripts == nil
	if isFirst {
		*scripts = onEachCore(func(core, cores int64) script {
			return t.workload.ceiling(types, share{core, cores, warmUp, t.produced})
		})
	}
	var early, timed []task
	for core, s := range *scripts {
		early, timed = append(early, db.sending(s.warmUp)), append(timed, db.sending(s.timed))
		if reads {
			reader, err := newDiscarder(t, core, len(*scripts))
			if err != nil {
				return 0, err
			}
			defer reader.Close()
			early, timed = append(early, reader.discarding(warmUp/int64(len(*scripts)))), append(timed, reader.discarding(t.produced))
		}
	}
	if err := sideBySide(ctx, early); err != nil {
		return 0, err
	}
	runtime.GC() // now, and not while the clock runs
	if err := errors.Join(db.settle(ctx), awaitQuiet(t.produced)); err != nil {
		return 0, err
	}
	started := time.Now()
	err = sideBySide(ctx, timed)
	elapsed := time.Since(started)
	if err == nil && isFirst {
		err = t.workload.expected(t.produced).verify(ctx, db)
	}
	return elapsed, err
}

type task func(context.Context) error

func sideBySide(ctx context.Context, tasks []task) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range tasks {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

func (db *database) sending(statements []statement) task {
	return func(ctx context.Context) error {
		return db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			for _, send := range statements {
				if err := send(ctx, conn.Conn().PgConn()); err != nil {
					return err
				}
			}
			return nil
		})
	}
}
