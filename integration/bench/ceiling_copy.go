package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// copyCeiling gives each connection its own range of ids, so that they do not
// meet on the index's last page.
func (rows inserts) copyCeiling(types columnTypes, s share) script {
	from, to := s.produced*s.core/s.cores, s.produced*(s.core+1)/s.cores
	warm := min(from+s.warmUp/s.cores, to)
	return script{warmUp: rows.copies(types, from, warm), timed: rows.copies(types, warm, to)}
}

// copies returns a transaction for each batch of records.
func (rows inserts) copies(types columnTypes, from, to int64) (statements []statement) {
	for ; from < to; from += ceilingBatch {
		batch := &copyBatch{types: types, data: map[string][]byte{}}
		add := batch.add
		for n := from; n < min(from+ceilingBatch, to); n++ {
			rows(n, add)
		}
		statements = append(statements, batch.send)
	}
	return statements
}

// copyBatch holds rows in COPY's binary format.
type copyBatch struct {
	types  columnTypes
	tables []string // in the order of their first rows, so parents first
	data   map[string][]byte
}

func (b *copyBatch) add(table string, cells ...string) {
	data, known := b.data[table]
	if !known {
		b.tables = append(b.tables, table)
		data = []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	}
	data = binary.BigEndian.AppendUint16(data, uint16(len(cells)))
	for i, oid := range b.types[table] {
		data = appendCell(data, oid, cells[i])
	}
	b.data[table] = data
}

func (b *copyBatch) send(ctx context.Context, conn *pgconn.PgConn) error {
	if len(b.tables) == 1 {
		return b.copyTables(ctx, conn) // a transaction by itself, in one round trip
	}
	if err := conn.Exec(ctx, `BEGIN`).Close(); err != nil {
		return err
	}
	if err := b.copyTables(ctx, conn); err != nil {
		return err
	}
	return conn.Exec(ctx, `COMMIT`).Close()
}

func (b *copyBatch) copyTables(ctx context.Context, conn *pgconn.PgConn) error {
	for _, table := range b.tables {
		data := io.MultiReader(bytes.NewReader(b.data[table]), strings.NewReader("\xff\xff"))
		if _, err := conn.CopyFrom(ctx, data, `COPY `+table+` FROM STDIN (FORMAT binary)`); err != nil {
			return err
		}
	}
	return nil
}
