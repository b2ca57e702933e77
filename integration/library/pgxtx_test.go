package library

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/record"
)

func TestNoMethodOfTheTransactionEndsIt(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(context.Context, pgx.Tx) error{
		"Commit":   func(ctx context.Context, tx pgx.Tx) error { return tx.Commit(ctx) },
		"Rollback": func(ctx context.Context, tx pgx.Tx) error { return tx.Rollback(ctx) },
		"Conn": func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Conn().Exec(ctx, "COMMIT")
			return err
		},
		"Prepare": func(ctx context.Context, tx pgx.Tx) error {
			_, _ = tx.Prepare(ctx, "undo", "ROLLBACK AND CHAIN")
			_, err := tx.Exec(ctx, "undo")
			return err
		},
		"Begin": func(ctx context.Context, tx pgx.Tx) error {
			return pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
				_, err := nested.Exec(ctx, "ROLLBACK; INSERT INTO seen VALUES (0)")
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.DB.Exec(createSeen)
			r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
				_ = noteSeen(ctx, tx, records)
				if end(ctx, tx) == nil {
					t.Error("it returned no error")
				}
				_ = noteSeen(ctx, tx, records)
				return nil
			}
			r.send(1, 3)
			if err := r.drain(); !errors.Is(err, etl.ErrHeld) {
				t.Errorf("got %v, want ErrHeld", err)
			}
			r.DB.Expect(`SELECT "offset", (SELECT count(*) FROM l), (SELECT count(*) FROM seen) FROM kafka_offsets`, "0|0|0")
		})
	}
}

func TestAHookPassesJSONAsWithPgxsDefaultsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.DB.Exec(`CREATE TABLE jobs (args jsonb, note text)`)
	r.config.Postgres.URL, r.config.Until = pgbouncer.New(t, r.DatabaseURL), etl.Latest()
	r.config.Hook = func(ctx context.Context, tx etl.Tx, _ []record.Record) error {
		const insert = `INSERT INTO jobs VALUES ($1, $2)`
		_, ofStruct := tx.Exec(ctx, insert, parcel{1}, "struct")
		_, ofBytes := tx.Exec(ctx, insert, []byte(`{"kg":2}`), "bytes")
		_, byName := tx.Exec(ctx, `INSERT INTO jobs VALUES (@args, 'map')`, pgx.NamedArgs{"args": map[string]int{"kg": 3}})
		// Only a statement that is not described takes a number for a text.
		_, ofPlain := tx.Exec(ctx, insert, `{"kg":4}`, 4)
		var stored parcel
		ofQuery := tx.QueryRow(ctx, insert+` RETURNING args`, &parcel{5}, "query").Scan(&stored)
		return errors.Join(ofStruct, ofBytes, byName, ofPlain, ofQuery)
	}
	r.send(1, 1)
	must(t, etl.Run(t.Context(), r.config))
	r.DB.Expect(`SELECT args ->> 'kg', note FROM jobs ORDER BY 1`, "1|struct", "2|bytes", "3|map", "4|4", "5|query")
}

func TestBeginMakesASavepointThatTheHookEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.DB.Exec(`CREATE TABLE seen (n bigint CHECK (n <> 2))`)
	r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
		for i := range records {
			_ = pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error { return noteSeen(ctx, nested, records[i:i+1]) })
		}
		return nil
	}
	r.send(1, 3)
	must(t, r.drain())
	r.awaitOnce("l", 3)
	r.DB.Expect(`SELECT n FROM seen ORDER BY n`, "1", "3")
}
