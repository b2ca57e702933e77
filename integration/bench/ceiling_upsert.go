package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/integration/harness/orders"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
)

// upsertSQL sets each column to a template, in which @ is the column's name.
func upsertSQL(template string) string {
	var sets []string
	for _, column := range []string{"user_id", "status", "country", "amount", "qty", "paid", "created_at", "note"} {
		sets = append(sets, strings.ReplaceAll("@ = "+template, "@", column))
	}
	return `INSERT INTO orders
		SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::text[]), unnest($5::numeric[]),
		       unnest($6::int[]), unnest($7::boolean[]), unnest($8::timestamptz[]), unnest($9::text[])
		ON CONFLICT (id) DO UPDATE SET ` + strings.Join(sets, ", ")
}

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
			statements = append(statements, s.upsert(types["orders"], batch))
		}
		return statements
	}
	return script{warmUp: upserts(0, part.warmUp), timed: upserts(part.warmUp, part.produced)}
}

// merge returns the cells that a batch leaves each id with, null where it has none, and the ids to delete before those are written.
func merge(batch []change) (rows map[int64][]string, deleted map[int64]bool) {
	rows, deleted = map[int64][]string{}, map[int64]bool{}
	for _, c := range batch {
		if c.deleted {
			delete(rows, c.id)
			deleted[c.id] = true
			continue
		}
		cells, earlier := c.order().Cells(), rows[c.id]
		for i := range cells[1:] {
			switch {
			case c.fields&(1<<i) != 0:
			case earlier != nil:
				cells[1+i] = earlier[1+i]
			default:
				cells[1+i] = null
			}
		}
		rows[c.id] = cells
		if c.fields == orders.All {
			delete(deleted, c.id)
		}
	}
	return rows, deleted
}

// upsert merges a batch by id, sorts it, and encodes an array for each column.
func (s changes) upsert(columns []uint32, batch []change) statement {
	rows, deleted := merge(batch)
	gone := []byte("{" + strings.Join(list.Map(slices.Sorted(maps.Keys(deleted)), integer), ",") + "}")
	sql := upsertSQL("excluded.@")
	if s.sparse {
		sql = upsertSQL("coalesce(excluded.@, orders.@)")
	}
	arrays := make([][]byte, len(columns))
	for i, oid := range columns {
		arrays[i] = pg.AppendArrayHeader(nil, oid, len(rows))
	}
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		for i, cell := range rows[id] {
			arrays[i] = appendCell(arrays[i], columns[i], cell)
		}
	}
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		pipeline := conn.StartPipeline(ctx)
		pipeline.SendQueryParams(`DELETE FROM orders WHERE id = ANY ($1)`, [][]byte{gone}, nil, nil, nil)
		pipeline.SendQueryParams(sql, arrays, nil, []int16{pgtype.BinaryFormatCode}, nil)
		return errors.Join(pipeline.Sync(), pipeline.Close())
	}
}
