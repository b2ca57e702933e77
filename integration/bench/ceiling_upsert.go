package main

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

const upsertSQL = `
INSERT INTO orders
SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::text[]), unnest($5::numeric[]),
       unnest($6::int[]), unnest($7::boolean[]), unnest($8::timestamptz[]), unnest($9::text[])
ON CONFLICT (id) DO UPDATE SET
	user_id = excluded.user_id, status = excluded.status, country = excluded.country, amount = excluded.amount,
	qty = excluded.qty, paid = excluded.paid, created_at = excluded.created_at, note = excluded.note`

// upsertCeiling gives each connection the changes to its own range of ids.
func (s changes) upsertCeiling(types columnTypes, part share) script {
	upserts := func(from, to int64) (statements []statement) {
		var own []change
		for n := from; n < to; n++ {
			if c := s.at(n); c.id*part.cores/s.keys == part.core {
				own = append(own, c)
			}
		}
		for batch := range slices.Chunk(own, ceilingBatch) {
			statements = append(statements, upsert(types["orders"], batch))
		}
		return statements
	}
	return script{warmUp: upserts(0, part.warmUp), timed: upserts(part.warmUp, part.produced)}
}

// upsert merges a batch by id, sorts it, and encodes an array for each column.
func upsert(columns []uint32, batch []change) statement {
	last := map[int64]change{}
	for _, c := range batch {
		last[c.id] = c
	}
	var deleted []string
	for _, id := range slices.Sorted(maps.Keys(last)) {
		if last[id].deleted {
			deleted = append(deleted, integer(id))
			delete(last, id)
		}
	}
	sql := upsertSQL
	if len(deleted) > 0 {
		sql = `WITH gone AS (DELETE FROM orders WHERE id = ANY ('{` + strings.Join(deleted, ",") + `}'))` + sql
	}
	arrays := make([][]byte, len(columns))
	for i, oid := range columns {
		// One dimension, no NULLs, the elements' type, the length, the first index.
		for _, word := range []uint32{1, 0, oid, uint32(len(last)), 1} {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], word)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(last)) {
		for i, cell := range last[id].order().Cells() {
			arrays[i] = appendCell(arrays[i], columns[i], cell)
		}
	}
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.ExecParams(ctx, sql, arrays, nil, []int16{pgtype.BinaryFormatCode}, nil).Read().Err
	}
}
