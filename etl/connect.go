package etl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// spareConnections serve the lease, the history and the status, beside each
// worker's two: one to write, and one to claim and read the catalog meanwhile.
const spareConnections = 3

// Connect returns a pool that suits a pipeline of so many workers: it works
// through PgBouncer, and notices dead connections. It does not connect yet. A
// program that has a pool of its own can pass that to [New] instead.
func (p Postgres) Connect(workers Workers) (*pgxpool.Pool, error) {
	if p.URL == "" {
		return nil, setting.Errorf("postgres.url", "is required, such as postgres://user@localhost/database")
	}
	config, err := pgxpool.ParseConfig(p.URL)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, setting.Errorf("postgres.url", "names a file that cannot be read: %v; correct its path, or its permissions", unread)
	}
	if err != nil {
		// The parser's own message can quote a password that it did not recognise as one.
		return nil, setting.Errorf("postgres.url", "cannot be read: write postgres://user:password@host:5432/database, "+
			"with any of @ : / ? # %% in the password percent-encoded, and only options and files that exist")
	}
	config.MaxConns = max(config.MaxConns, 2*int32(cmp.Or(workers, autoWorkers()))+spareConnections)
	config.PingTimeout = cmp.Or(config.PingTimeout, 2*time.Second)
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 5*time.Second)
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if err := applyClientOptions(&conn.Config); err != nil {
		return nil, err
	}
	if err := p.signIn(config); err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// signIn says where each connection gets its password, if not from the URL.
func (p Postgres) signIn(config *pgxpool.Config) error {
	switch {
	case p.Auth != "" && p.PasswordFile != "":
		return setting.Errorf("postgres.password_file", "cannot stand beside auth: keep one")
	case p.Auth != "":
		return cmp.Or(setting.Choose("postgres.auth", &p.Auth, source.AWSIAM), signInWithIAM(config))
	case p.PasswordFile != "":
		config.BeforeConnect = readPasswordFrom(p.PasswordFile)
	}
	return nil
}

// readPasswordFrom blames the setting for a file that has never been read. One that has may only be in the middle of being replaced.
func readPasswordFrom(path string) func(context.Context, *pgx.ConnConfig) error {
	var wasRead atomic.Bool
	return func(_ context.Context, conn *pgx.ConnConfig) error {
		password, err := os.ReadFile(path)
		if err != nil && wasRead.Load() {
			return record.Retry(fmt.Errorf("reading postgres.password_file: %w", err))
		}
		if err != nil {
			return setting.Errorf("postgres.password_file", "%v; correct its path, or its permissions", err)
		}
		wasRead.Store(true)
		conn.Password = strings.TrimRight(string(password), "\r\n")
		return nil
	}
}
