package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// DB is a test's database. Its methods fail that test on any error, so they
// belong on the test's goroutine; other goroutines use Pool.
type DB struct {
	URL  string
	Pool *pgxpool.Pool

	t testing.TB
}

// Connect opens the database at url until the test ends. Its sessions are in UTC.
func Connect(t testing.TB, url string) *DB {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.MaxConns = 16
	config.ConnConfig.RuntimeParams["timezone"] = "UTC"
	// Tests restart servers and end backends between one query and the next.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return &DB{URL: url, Pool: pool, t: t}
}

// Exec runs a statement, or several if there are no args.
func (db *DB) Exec(sql string, args ...any) {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), daemon.Patience)
	defer cancel()
	if _, err := db.Pool.Exec(ctx, sql, args...); err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
}

// Rows returns each row as its columns' text, joined by |, with NULL as NULL.
func (db *DB) Rows(sql string, args ...any) []string {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), daemon.Patience)
	defer cancel()
	rows, err := Rows(ctx, db.Pool, sql, args...)
	if err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

// Text returns the only row of a query, in the form of Rows.
func (db *DB) Text(sql string, args ...any) string {
	db.t.Helper()
	rows := db.Rows(sql, args...)
	if len(rows) != 1 {
		db.t.Fatalf("%s: got %q, want one row", sql, rows)
	}
	return rows[0]
}

// Int returns the only value of a query.
func (db *DB) Int(sql string, args ...any) int64 {
	db.t.Helper()
	n, err := strconv.ParseInt(db.Text(sql, args...), 10, 64)
	if err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
	return n
}

// Expect fails the test unless the query returns exactly the rows want, in the
// form of Rows.
func (db *DB) Expect(sql string, want ...string) {
	db.t.Helper()
	if err := compare(sql, db.Rows(sql), want); err != nil {
		db.t.Fatal(err)
	}
}

// Await is like Expect, but repeats the query until it does. It outlasts
// errors, such as a table that does not exist yet.
func (db *DB) Await(sql string, want ...string) {
	db.t.Helper()
	if err := Await(context.Background(), db.Pool, sql, want...); err != nil {
		db.t.Fatalf("gave up waiting: %v", err)
	}
}

// Await is [DB.Await] for programs that are not tests.
func Await(ctx context.Context, pool *pgxpool.Pool, sql string, want ...string) error {
	return daemon.Await(ctx, func(ctx context.Context) error {
		got, err := Rows(ctx, pool, sql)
		if err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
		return compare(sql, got, want)
	})
}

// Rows is [DB.Rows] for programs that are not tests.
func Rows(ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) ([]string, error) {
	// An uncached statement survives a change of the columns that it returns.
	options := []any{pgx.QueryExecModeDescribeExec, pgx.QueryResultFormats{pgx.TextFormatCode}}
	rows, err := pool.Query(ctx, sql, append(options, args...)...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var columns []string
		for _, value := range row.RawValues() {
			if value == nil {
				value = []byte("NULL")
			}
			columns = append(columns, string(value))
		}
		return strings.Join(columns, "|"), nil
	})
}

func compare(sql string, got, want []string) error {
	if slices.Equal(got, want) {
		return nil
	}
	return fmt.Errorf("%s\n got: %q\nwant: %q", sql, got, want)
}
