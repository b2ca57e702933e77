// Package pgbouncer puts real PgBouncer, in transaction mode, before a test's
// database.
package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// Every transaction ends with DISCARD ALL, so that a client that relies on its
// session fails every time, and not only when it meets another backend.
const config = `[databases]
%s = host=%s port=%d user=%s %s

[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_reset_query = DISCARD ALL
server_reset_query_always = 1
`

// New runs PgBouncer until the test ends, and returns the address of the
// database at databaseURL by way of it.
func New(t testing.TB, databaseURL string) string {
	t.Helper()
	dir, err := daemon.TempDir("pgbouncer")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dir.Remove)
	process, pooled, err := start(dir.Path, databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	if err := process.AwaitReady(func(ctx context.Context) error {
		conn, err := pgconn.Connect(ctx, pooled)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}); err != nil {
		t.Fatal(err)
	}
	return pooled
}

func start(dir, databaseURL string) (process *daemon.Process, pooledURL string, err error) {
	program, err := find()
	if err != nil {
		return nil, "", err
	}
	db, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		return nil, "", err
	}
	account, err := daemon.Unprivileged()
	if err != nil {
		return nil, "", err
	}
	port, err := daemon.FreePort()
	if err != nil {
		return nil, "", err
	}
	var password string
	if db.Password != "" {
		password = "password='" + db.Password + "'"
	}
	file := filepath.Join(dir, "pgbouncer.ini")
	text := fmt.Appendf(nil, config, db.Database, db.Host, db.Port, db.User, password, daemon.Loopback, port)
	if err := errors.Join(os.WriteFile(file, text, 0o600), account.Own(file)); err != nil {
		return nil, "", err
	}
	pooled := url.URL{Scheme: "postgres", User: url.User(db.User), Host: daemon.Addr(port), Path: db.Database, RawQuery: "sslmode=disable"}
	process, err = daemon.Start(account.Command(dir, program, file), filepath.Join(dir, "log"), syscall.SIGKILL)
	return process, pooled.String(), err
}

func find() (string, error) {
	// Debian keeps it off an ordinary user's PATH.
	for _, candidate := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("pgbouncer is not on PATH: install the package pgbouncer (apt-get install pgbouncer, or brew install pgbouncer)")
}
