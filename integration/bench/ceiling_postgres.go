package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/harness/orders"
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
func timeScripts(ctx context.Context, t *trial, scriptOf func(core, cores int64) script) (time.Duration, error) {
	db, err := t.rig.newDatabase(ctx, t.workload)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	var warmUp, timed [][]statement
	cores := int64(runtime.NumCPU())
	for core := range cores {
		s := scriptOf(core, cores)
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

// copyCeiling gives each connection its own range of ids, so that they do not
// meet on the index's last page.
func copyCeiling(ctx context.Context, t *trial, warmUp int64) (time.Duration, error) {
	return timeScripts(ctx, t, func(core, cores int64) script {
		from, to := t.produced*core/cores, t.produced*(core+1)/cores
		warm := min(from+warmUp/cores, to)
		return script{warmUp: copies(from, warm), timed: copies(warm, to)}
	})
}

func copies(from, to int64) (statements []statement) {
	for ; from < to; from += ceilingBatch {
		data := []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
		for n := from; n < min(from+ceilingBatch, to); n++ {
			data = binary.BigEndian.AppendUint16(data, uint16(len(orderColumns)))
			o := orders.New(n)
			for _, c := range orderColumns {
				data = c.appendCell(data, o)
			}
		}
		data = append(data, 0xff, 0xff)
		statements = append(statements, func(ctx context.Context, conn *pgconn.PgConn) error {
			_, err := conn.CopyFrom(ctx, bytes.NewReader(data), `COPY orders FROM STDIN (FORMAT binary)`)
			return err
		})
	}
	return statements
}

const upsertSQL = `
INSERT INTO orders
SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::text[]), unnest($5::numeric[]),
       unnest($6::int[]), unnest($7::boolean[]), unnest($8::timestamptz[]), unnest($9::text[])
ON CONFLICT (id) DO UPDATE SET
	user_id = excluded.user_id, status = excluded.status, country = excluded.country, amount = excluded.amount,
	qty = excluded.qty, paid = excluded.paid, created_at = excluded.created_at, note = excluded.note`

// upsertCeiling gives each connection the changes to its own range of ids.
func (s changes) upsertCeiling(ctx context.Context, t *trial, warmUp int64) (time.Duration, error) {
	return timeScripts(ctx, t, func(core, cores int64) script {
		upserts := func(from, to int64) (statements []statement) {
			var own []change
			for n := from; n < to; n++ {
				if c := s.at(n); c.id*cores/s.keys == core {
					own = append(own, c)
				}
			}
			for batch := range slices.Chunk(own, ceilingBatch) {
				statements = append(statements, upsert(batch))
			}
			return statements
		}
		return script{warmUp: upserts(0, warmUp), timed: upserts(warmUp, t.produced)}
	})
}

// upsert merges a batch by id, sorts it, and encodes an array for each column.
func upsert(batch []change) statement {
	last := map[int64]change{}
	for _, c := range batch {
		last[c.id] = c
	}
	arrays := make([][]byte, len(orderColumns))
	for i, c := range orderColumns {
		// One dimension, no NULLs, the elements' type, the length, the first index.
		for _, word := range []uint32{1, 0, c.oid, uint32(len(last)), 1} {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], word)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(last)) {
		o := last[id].order()
		for i, c := range orderColumns {
			arrays[i] = c.appendCell(arrays[i], o)
		}
	}
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.ExecParams(ctx, upsertSQL, arrays, nil, []int16{pgtype.BinaryFormatCode}, nil).Read().Err
	}
}
