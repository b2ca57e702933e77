package main

import (
	"context"
	"fmt"
	"hash/maphash"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
)

// deadLetters is checked like a table, by the ids in the records' keys.
const deadLetters = `(SELECT convert_from(key, 'UTF8') FROM kafka_dead_letters)`

// null is how COPY prints NULL.
const null = `\N`

var seed = maphash.MakeSeed()

// digest sums a hash of each row, so it depends on every cell but not on the
// rows' order.
type digest struct {
	rows int64
	sum  uint64
}

// Write takes one row in COPY's text format.
func (d *digest) Write(row []byte) (int, error) {
	d.rows++
	d.sum += maphash.Bytes(seed, row)
	return len(row), nil
}

func (d *digest) add(part digest) {
	d.rows += part.rows
	d.sum += part.sum
}

// contents is what a database should hold, by table.
type contents map[string]*digest

// expectTable makes sure that a table is checked, even if it gets no rows.
func (c contents) expectTable(table string) *digest {
	if c[table] == nil {
		c[table] = &digest{}
	}
	return c[table]
}

// expectRow takes a row's cells as PostgreSQL prints them.
func (c contents) expectRow(table string, cells ...string) {
	row := make([]byte, 0, 256)
	for _, cell := range cells {
		row = append(append(row, cell...), '\t')
	}
	row[len(row)-1] = '\n'
	_, _ = c.expectTable(table).Write(row)
}

// remembered works out the contents once for each count.
func remembered(expected func(count int64) contents) func(int64) contents {
	known := map[int64]contents{}
	return func(count int64) contents {
		if known[count] == nil {
			known[count] = expected(count)
		}
		return known[count]
	}
}

func (c contents) verify(ctx context.Context, db *database) error {
	for table, want := range c {
		switch got, err := digestOf(ctx, db, table); {
		case err != nil:
			return fmt.Errorf("read %s: %w", table, err)
		case got.rows != want.rows:
			return fmt.Errorf("%s has %d rows, want %d", table, got.rows, want.rows)
		case got.sum != want.sum:
			return fmt.Errorf("%s has the right number of rows, but not the generator's values", table)
		}
	}
	return nil
}

func digestOf(ctx context.Context, db *database, table string) (whole digest, err error) {
	queries, err := split(ctx, db, table)
	if err != nil {
		return digest{}, err
	}
	parts := make([]digest, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	for i, query := range queries {
		group.Go(func() error {
			return db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
				// The server sends a message, and so a Write, for each row.
				_, err := conn.Conn().PgConn().CopyTo(ctx, &parts[i], "COPY "+query+" TO STDOUT")
				return err
			})
		})
	}
	err = group.Wait()
	for _, part := range parts {
		whole.add(part)
	}
	return whole, err
}

// split returns a query for each core, which reads its share of a table's pages.
func split(ctx context.Context, db *database, table string) (queries []string, err error) {
	if strings.HasPrefix(table, "(") {
		return []string{table}, nil
	}
	var pages int
	err = db.QueryRow(ctx, `SELECT pg_relation_size($1::text) / current_setting('block_size')::int`, table).Scan(&pages)
	cores := runtime.NumCPU()
	for core := range cores {
		queries = append(queries, fmt.Sprintf(`(SELECT * FROM %s WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)')`,
			table, pages*core/cores, pages*(core+1)/cores))
	}
	return queries, err
}
