package main

import (
	"context"
	"fmt"
	"hash/maphash"
	"strings"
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
	_, _ = c.expectTable(table).Write([]byte(strings.Join(cells, "\t") + "\n"))
}

func (c contents) verify(ctx context.Context, db *database) error {
	conn, err := db.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	for table, want := range c {
		var got digest // the server sends a message, and so a Write, for each row
		if _, err := conn.Conn().PgConn().CopyTo(ctx, &got, "COPY "+table+" TO STDOUT"); err != nil {
			return fmt.Errorf("read %s: %w", table, err)
		}
		switch {
		case got.rows != want.rows:
			return fmt.Errorf("%s has %d rows, want %d", table, got.rows, want.rows)
		case got.sum != want.sum:
			return fmt.Errorf("%s has the right number of rows, but not the generator's values", table)
		}
	}
	return nil
}
