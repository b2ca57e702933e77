package proxy_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/proxy"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func setUp(t *testing.T) (*postgres.DB, *proxy.Proxy) {
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (v text)`)
	return db, proxy.New(t, db.URL)
}

func connect(t *testing.T, p *proxy.Proxy) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), p.URL)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// load copies a row in a transaction of its own, in the background.
func load(t *testing.T, p *proxy.Proxy, value string) <-chan error {
	t.Helper()
	conn, outcome := connect(t, p), make(chan error, 1)
	go func() {
		defer conn.Close(t.Context())
		outcome <- pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
			_, err := tx.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"v"}, pgx.CopyFromRows([][]any{{value}}))
			return err
		})
	}()
	return outcome
}

func TestDropCommitReply(t *testing.T) {
	db, p := setUp(t)
	fault := p.DropCommitReply("victim")
	if err := <-load(t, p, "bystander"); err != nil {
		t.Fatal(err)
	}
	if err := <-load(t, p, "victim"); err == nil {
		t.Error("the client heard the reply")
	}
	fault.Await()
	db.Expect(`SELECT v FROM t ORDER BY v`, "bystander", "victim")
}

func TestDelayCommitPastTheClient(t *testing.T) {
	db, p := setUp(t)
	fault := p.DelayCommit("")
	outcome := load(t, p, "late")
	fault.CutClient()
	if err := <-outcome; err == nil {
		t.Error("the client heard a reply")
	}
	db.Expect(`TABLE t`)
	fault.Release()
	db.Await(`TABLE t`, "late")
}

func TestPauseCopy(t *testing.T) {
	db, p := setUp(t)
	fault := p.PauseCopy()
	outcome := load(t, p, "slow")
	fault.Await()
	db.Await(`SELECT count(*) FROM pg_stat_progress_copy WHERE datname = current_database()`, "1")
	fault.Release()
	if err := <-outcome; err != nil {
		t.Fatal(err)
	}
	db.Expect(`TABLE t`, "slow")
}

func TestStallAndCut(t *testing.T) {
	_, p := setUp(t)
	stalled, resumed := connect(t, p), connect(t, p)
	stall := p.StallOpen()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := stalled.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a ping through a stall gave %v", err)
	}
	if err := <-load(t, p, "new"); err != nil {
		t.Errorf("a new connection: %v", err)
	}
	stall.Remove()
	if err := resumed.Ping(t.Context()); err != nil {
		t.Errorf("after the stall: %v", err)
	}
	p.Cut()
	if err := resumed.Ping(t.Context()); err == nil {
		t.Error("a ping got through a cut connection")
	}
}
