package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// alter gives a column another type, whose binary form differs. Like lock, it
// tries again if another fault takes the database away.
func (f *fault) alter(ctx context.Context) error {
	type column struct {
		table, name string
		types       []string
	}
	c := pick(f,
		column{"cells", "amount", []string{"integer", "real", "bigint", "double precision"}},
		column{"ledger", "balance", []string{"bigint", "numeric"}})
	return daemon.Await(ctx, func(ctx context.Context) error {
		var current string
		if err := f.db.QueryRow(ctx, `SELECT atttypid::regtype::text FROM pg_attribute WHERE attrelid = $1::text::regclass AND attname = $2`,
			c.table, c.name).Scan(&current); err != nil {
			return err
		}
		next := c.types[(slices.Index(c.types, current)+1)%len(c.types)]
		_, err := f.db.Exec(ctx, fmt.Sprintf(`ALTER TABLE %s ALTER %s TYPE %s`, c.table, c.name, next))
		return err
	})
}

// lock keeps a table locked for the fault's length, from when a writer waits for it.
func (f *fault) lock(ctx context.Context) error {
	table := pick(f, "events", "cells", "ledger", "kafka_offsets")
	return daemon.Await(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, f.db, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `LOCK TABLE `+table+` IN EXCLUSIVE MODE`); err != nil {
				return err
			}
			for waiting := false; !waiting; sleep(ctx, moment/5) {
				if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE relation = $1::text::regclass AND mode LIKE 'Row%' AND NOT granted)`,
					table).Scan(&waiting); err != nil {
					return fmt.Errorf("no writer has waited for %s: %w", table, err)
				}
			}
			sleep(ctx, f.length)
			return nil
		})
	})
}

func (f *fault) crash(ctx context.Context) error {
	f.primary.Crash()
	sleep(ctx, f.length)
	return f.primary.Start()
}

// promote fails over to a replica that has missed some commits.
func (f *fault) promote(ctx context.Context) error {
	if f.replica == nil {
		return errors.New("there is no replica")
	}
	replica, err := pgxpool.New(ctx, f.replica.URL())
	if err != nil {
		return err
	}
	defer replica.Close()
	if err := f.leaveBehind(ctx, replica); err != nil {
		return err
	}
	var before, after int64
	if err := daemon.Await(ctx, func(ctx context.Context) error { return f.db.QueryRow(ctx, positionSQL).Scan(&before) }); err != nil {
		return err
	}

	f.primary.Close()
	f.primary, f.replica = f.replica, nil
	if err := postgres.Await(ctx, replica, `SELECT NOT pg_is_in_recovery() OR pg_promote()`, "t"); err != nil {
		return err
	}
	if err := replica.QueryRow(ctx, positionSQL).Scan(&after); err != nil {
		return err
	}
	if after >= before {
		return fmt.Errorf("the replica did not lag: its offsets sum to %d, the primary's to %d", after, before)
	}
	f.front.Redirect(daemon.Addr(f.primary.Port))
	f.repair = func(context.Context) (err error) {
		f.replica, err = f.primary.NewReplica()
		return err
	}
	return nil
}

const positionSQL = `SELECT sum("offset")::bigint FROM kafka_offsets`

// leaveBehind ends the replica's streaming, and lets the primary move on.
func (f *fault) leaveBehind(ctx context.Context, replica *pgxpool.Pool) error {
	if err := postgres.Await(ctx, replica, `SELECT count(*) > 0 FROM kafka_offsets`, "t"); err != nil {
		return err
	}
	for _, sql := range []string{`ALTER SYSTEM SET primary_conninfo = ''`, `SELECT pg_reload_conf()`} {
		if _, err := replica.Exec(ctx, sql); err != nil {
			return err
		}
	}
	if err := postgres.Await(ctx, replica, `SELECT current_setting('primary_conninfo'), count(*) FROM pg_stat_wal_receiver`, "|0"); err != nil {
		return err
	}
	sleep(ctx, f.length)
	return f.awaitProgress(ctx)
}
