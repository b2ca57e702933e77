package library

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/record"
)

const createSeen = `CREATE TABLE seen (n bigint)`

// noteSeen is a hook that copies each record's number to seen, which has no key.
func noteSeen(ctx context.Context, tx etl.Tx, records []record.Record) error {
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"seen"}, []string{"n"}, pgx.CopyFromSlice(len(records), func(i int) ([]any, error) {
		n, err := numberOf(&records[i])
		return []any{n}, err
	}))
	return err
}

func TestAHookWritesOnceThroughLostConnectionsAndRestarts(t *testing.T) {
	t.Parallel()
	const wave = 500
	for name, tables := range map[string][]etl.Table{"beside a table": {{Name: "l"}}, "with no tables": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 3)
			r.DB.Exec(createSeen)
			r.config.Tables, r.config.Batch.MaxRecords = tables, 100
			var calls atomic.Int32
			r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
				err := noteSeen(ctx, tx, records)
				if err == nil && calls.Add(1)%5 == 0 {
					_, err = tx.Exec(ctx, `SELECT pg_terminate_backend(pg_backend_pid())`)
				}
				return err
			}
			for i := range 3 {
				r.send(i*wave+1, (i+1)*wave)
				_, stop := r.start()
				r.DB.Await(`SELECT count(*) > `+fmt.Sprint(i*wave)+` FROM seen`, "t")
				stop()
			}
			must(t, r.drain())
			r.awaitOnce("seen", 3*wave)
			r.DB.Expect(`SELECT sum(applied), sum(skipped), sum(rejected) FROM kafka_offsets`, fmt.Sprint(3*wave, "|0|0"))
			r.DB.Expect(`SELECT count(*) FROM l`, fmt.Sprint(3*wave*len(tables)))
		})
	}
}

func TestAHookSeesItsBatchsRowsAndNoRejectedRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.DB.Exec(createSeen + `; ALTER TABLE l ADD CHECK (n <> 3)`)
	r.config.Tables[0].Where = "value.n != 2"
	r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
		if err := noteSeen(ctx, tx, records); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE l SET n = -n WHERE n > 0`)
		return err
	}
	r.send(1, 4)
	r.topic.Send(`not JSON`)
	must(t, r.drain())
	r.DB.Expect(`SELECT n FROM l ORDER BY n`, "-4", "-1")
	r.DB.Expect(`SELECT n FROM seen ORDER BY n`, "1", "2", "4")
}

func TestAHookCannotEndTheTransaction(t *testing.T) {
	t.Parallel()
	for _, statement := range []string{
		"COMMIT", "COMMIT AND CHAIN", "COMMIT; BEGIN", "ROLLBACK", "ROLLBACK AND CHAIN", "ROLLBACK; BEGIN",
		"ROLLBACK; INSERT INTO seen VALUES (0)", "SELECT 1; /* undo */ abort work; INSERT INTO seen VALUES (0)",
		"COMMIT; INSERT INTO seen VALUES (0)", "queued",
	} {
		t.Run(statement, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.DB.Exec(createSeen)
			r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
				// The worst hook ignores every error, and goes on writing.
				_ = noteSeen(ctx, tx, records)
				if statement == "queued" {
					var batch pgx.Batch
					batch.Queue(`ROLLBACK`)
					batch.Queue(`INSERT INTO seen VALUES (0)`)
					_ = tx.SendBatch(ctx, &batch).Close()
				} else {
					_, _ = tx.Exec(ctx, statement)
				}
				_ = noteSeen(ctx, tx, records)
				_, _ = tx.Exec(ctx, `INSERT INTO seen VALUES (0)`)
				return nil
			}
			r.send(1, 3)
			if err := r.drain(); !errors.Is(err, etl.ErrHeld) {
				t.Errorf("got %v, want ErrHeld", err)
			}
			r.DB.Expect(`SELECT "offset", rejected, (SELECT count(*) FROM l), (SELECT count(*) FROM seen) FROM kafka_offsets`, "0|0|0|0")
		})
	}
}

func TestAHookMayRollBackToASavepoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.DB.Exec(createSeen)
	r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
		_, err := tx.Exec(ctx, `SAVEPOINT s; INSERT INTO seen VALUES (0); ROLLBACK WORK TO s; SELECT '; ROLLBACK'`)
		return errors.Join(err, noteSeen(ctx, tx, records))
	}
	r.send(1, 3)
	must(t, r.drain())
	r.DB.Expect(`SELECT n FROM seen ORDER BY n`, "1", "2", "3")
}
