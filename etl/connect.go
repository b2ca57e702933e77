package etl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// spareConnections serve the lease, the history and the status, beside each
// worker's two: one to write, and one to claim and read the catalog meanwhile.
const spareConnections = 3

// Connect returns a pool that suits a pipeline of so many workers: it works
// through PgBouncer, and notices dead connections. It reads the files that the
// settings name, and does not connect yet. A program that has a pool of its own
// can pass that to [New] instead.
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
		return nil, setting.Errorf("postgres.url", "cannot be read: write postgres://user:password@host:5432/database, with any of @ : / ? # %% in the password percent-encoded, and only options and files that exist")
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
	if p.PasswordFile != "" {
		if _, err := p.password(); err != nil {
			return nil, err
		}
		config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) (err error) {
			if conn.Password, err = p.password(); err != nil {
				return record.Retry(err) // The file was there, so it may be in the middle of being replaced.
			}
			return nil
		}
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

func (p Postgres) password() (string, error) {
	password, err := os.ReadFile(p.PasswordFile)
	if err != nil {
		return "", setting.Errorf("postgres.password_file", "%v; correct its path, or its permissions", err)
	}
	return strings.TrimRight(string(password), "\r\n"), nil
}

// Ping reports whether the database can be reached, with the remedy if not.
func (p *Pipeline) Ping(ctx context.Context) error {
	err := p.pool.Ping(ctx)
	if err == nil {
		return nil
	}
	remedy := "check postgres.url, and that the server is up"
	if code := pg.Code(err); strings.HasPrefix(code, "28") {
		remedy = "check the user and the password in postgres.url or postgres.password_file, and the server's pg_hba.conf"
	} else if code != "" {
		remedy = "check postgres.url"
	}
	return fmt.Errorf("cannot reach Postgres: %w; %s", err, remedy)
}
