package etl

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/setting"
)

// spareConnections serve the lease, the history and the status, beside each
// worker's two: one to write, and one to claim and read the catalog meanwhile.
const spareConnections = 3

// Connect returns a pool that suits a pipeline of so many workers: it works
// through PgBouncer, and notices dead connections. It does no I/O. A program
// that has a pool of its own can pass that to [New] instead.
func (p Postgres) Connect(workers Workers) (*pgxpool.Pool, error) {
	if p.URL == "" {
		return nil, setting.Errorf("postgres.url", "is required, such as postgres://user@localhost/database")
	}
	config, err := pgxpool.ParseConfig(p.URL)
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
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "lockstep")
	if p.PasswordFile != "" {
		config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
			password, err := os.ReadFile(p.PasswordFile)
			if err != nil {
				return fmt.Errorf("reading postgres.password_file: %w", err)
			}
			conn.Password = strings.TrimRight(string(password), "\r\n")
			return nil
		}
	}
	return pgxpool.NewWithConfig(context.Background(), config)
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
