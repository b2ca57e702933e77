// Package postgres gives tests real PostgreSQL.
//
// Most tests want a database of their own on a server that the test binary
// shares:
//
//	func TestMain(m *testing.M) { postgres.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		db := postgres.New(t)
//		db.Exec(`CREATE TABLE t AS SELECT 1 AS a, NULL AS b`)
//		db.Await(`TABLE t`, "1|NULL")
//	}
//
// A test that stops the server, or needs other settings, takes a [Dedicated]
// one. Programs that are not tests use [NewServer].
//
// LOCKSTEP_TEST_PG_BIN names the folder of PostgreSQL's programs.
// LOCKSTEP_TEST_POSTGRES_URL replaces the shared server with an existing one;
// it is a postgres:// URL of a superuser.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

var shared *Server

var sharedURL = sync.OnceValues(func() (string, error) {
	if existing := os.Getenv("LOCKSTEP_TEST_POSTGRES_URL"); existing != "" {
		return existing, nil
	}
	var err error
	shared, err = NewServer(Options{Settings: map[string]string{
		"fsync":            "off",
		"full_page_writes": "off",
		"max_connections":  "300",
	}})
	if err != nil {
		return "", err
	}
	return shared.URL(), nil
})

// Main runs the tests, then stops the shared server if one of them started it.
// Call it from TestMain.
func Main(m *testing.M) {
	defer CloseShared()
	m.Run()
}

// CloseShared is the last step of Main, for a TestMain that has more to do.
func CloseShared() {
	if shared != nil {
		shared.Close()
	}
}

// New returns an empty UTF8 database on the shared server, which is dropped
// when the test ends.
func New(t testing.TB) *DB {
	t.Helper()
	server, err := sharedURL()
	if err != nil {
		t.Fatal(err)
	}
	database, drop, err := CreateDatabase(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Error(err)
		}
	})
	return Connect(t, database)
}

// Dedicated returns a server that lasts as long as the test, and its database
// postgres.
func Dedicated(t testing.TB, opts Options) (*Server, *DB) {
	t.Helper()
	server, err := NewServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server, Connect(t, server.URL())
}

// CreateDatabase makes a uniquely named UTF8 database on the server at
// serverURL, and returns its URL.
func CreateDatabase(ctx context.Context, serverURL string) (databaseURL string, drop func() error, err error) {
	address, err := url.Parse(serverURL)
	if err != nil || address.Scheme == "" {
		return "", nil, errors.New("the server's address is not a postgres:// URL")
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	if err := execOnce(ctx, serverURL, "CREATE DATABASE "+name+" TEMPLATE template0 ENCODING 'UTF8'"); err != nil {
		return "", nil, err
	}
	address.Path = "/" + name
	return address.String(), func() error {
		return execOnce(context.WithoutCancel(ctx), serverURL, "DROP DATABASE "+name+" WITH (FORCE)")
	}, nil
}

func execOnce(ctx context.Context, serverURL, sql string) error {
	conn, err := pgx.Connect(ctx, serverURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		return fmt.Errorf("%s: %w", sql, err)
	}
	return nil
}
