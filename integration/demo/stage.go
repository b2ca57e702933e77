package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/orders"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

const (
	topic           = "orders"
	ordersPerSecond = 20_000
	badEvery        = 5000

	schema = `CREATE TABLE orders (` + orders.Columns + `, CHECK (qty > 0))`
	config = `group: demo
kafka: {brokers: [%q], topics: [%s]}
postgres: {url: %q}
http: {listen: "127.0.0.1:0"}
tables: [{name: orders}]
`
)

// stage is the servers, and the folder that lockstep runs in.
type stage struct {
	daemon.CleanUps
	dir      string
	binary   string
	db       *pgxpool.Pool
	producer *broker.Client
	// runs gives each run a log of its own.
	runs int
}

func (s *stage) setUp(ctx context.Context) error {
	server, err := postgres.NewServer(postgres.Options{})
	if err != nil {
		return err
	}
	s.OnClose(server.Close)
	if s.db, err = pgxpool.New(ctx, server.URL()); err != nil {
		return err
	}
	s.OnClose(s.db.Close)
	if _, err := s.db.Exec(ctx, schema); err != nil {
		return err
	}

	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(orders.Partitions, topic))
	if err != nil {
		return err
	}
	s.OnClose(cluster.Close)
	addr := cluster.ListenAddrs()[0]
	if s.producer, err = broker.Connect(addr, nil); err != nil {
		return err
	}
	s.OnClose(s.producer.Close)

	dir, err := daemon.TempDir("demo")
	if err != nil {
		return err
	}
	s.OnClose(dir.Remove)
	s.dir = dir.Path
	if s.binary, err = harness.Build(s.dir); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, "lockstep.yaml"), fmt.Appendf(nil, config, addr, topic, server.URL()), 0o600)
}

// stream produces orders 1, 2, 3... until stop is closed, and returns how many.
func (s *stage) stream(ctx context.Context, stop <-chan struct{}) (produced int64, err error) {
	const ticksPerSecond = 50
	ticker := time.NewTicker(time.Second / ticksPerSecond)
	defer ticker.Stop()
	chunk := make([]broker.Record, ordersPerSecond/ticksPerSecond)
	for {
		for i := range chunk {
			produced++
			chunk[i] = record(produced)
		}
		if err := s.producer.Produce(topic, slices.Values(chunk)); err != nil {
			return 0, err
		}
		select {
		case <-ticker.C:
		case <-stop:
			return produced, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// record returns order n. The bad ones by turns fail the CHECK and are not JSON.
func record(n int64) broker.Record {
	order := orders.New(n)
	switch n % (2 * badEvery) {
	case 1:
		order.Qty = 0
	case badEvery + 1:
		cut := order.Record()
		cut.Value = cut.Value[:len(cut.Value)/2]
		return cut
	}
	return order.Record()
}

// runAndKill starts lockstep, and kills it at a random moment once rows flow.
func (s *stage) runAndKill(ctx context.Context, out io.Writer, kill int) error {
	before, err := s.stored(ctx)
	if err != nil {
		return err
	}
	started := time.Now()
	lockstep, err := s.start(io.Discard, "run")
	if err != nil {
		return err
	}
	defer lockstep.Kill()
	if err := lockstep.Await(ctx, func(ctx context.Context) error {
		now, err := s.stored(ctx)
		if err == nil && now == before {
			return errors.New("no rows arrive")
		}
		return err
	}); err != nil {
		return failure(ctx, lockstep, err)
	}
	flowing := time.Since(started)

	select {
	case <-time.After(300*time.Millisecond + rand.N(time.Second)):
	case <-lockstep.Done():
		return failure(ctx, lockstep, errors.New("lockstep ended before it was killed"))
	case <-ctx.Done():
		return ctx.Err()
	}
	lockstep.Kill()
	after, err := s.stored(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  run %d: rows flow after %4d ms; kill -9 at %6d rows\n", kill, flowing.Milliseconds(), after)
	return nil
}

var pageAddress = regexp.MustCompile(`"serving HTTP".*"address":"([^"]+)"`)

// watch lets lockstep run for a while, and points to its page.
func (s *stage) watch(ctx context.Context, out io.Writer, length time.Duration) error {
	lockstep, err := s.start(io.Discard, "run")
	if err != nil {
		return err
	}
	defer lockstep.Shutdown(syscall.SIGTERM)
	if err := lockstep.Await(ctx, func(context.Context) error {
		match := pageAddress.FindStringSubmatch(lockstep.Log())
		if match == nil {
			return errors.New("lockstep serves no page")
		}
		fmt.Fprintf(out, "\nFor the next %v, watch it run at http://%s\n", length, match[1])
		return nil
	}); err != nil {
		return failure(ctx, lockstep, err)
	}
	select {
	case <-time.After(length):
		return nil
	case <-lockstep.Done():
		return failure(ctx, lockstep, errors.New("lockstep ended while it was being watched"))
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finish runs a command to its end, which must be a success, and returns what it prints.
func (s *stage) finish(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, daemon.Patience)
	defer cancel()
	var printed strings.Builder
	lockstep, err := s.start(&printed, args...)
	if err != nil {
		return "", err
	}
	defer lockstep.Kill()
	select {
	case <-lockstep.Done():
	case <-ctx.Done():
		return "", failure(ctx, lockstep, fmt.Errorf("lockstep %s did not end", args[0]))
	}
	if state := lockstep.State(); !state.Success() {
		err = failure(ctx, lockstep, fmt.Errorf("lockstep %s: %v", args[0], state))
	}
	return printed.String(), err
}

func (s *stage) start(stdout io.Writer, args ...string) (*daemon.Process, error) {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Stdout = s.dir, stdout
	s.runs++
	return daemon.Start(cmd, filepath.Join(s.dir, fmt.Sprintf("log-%d", s.runs)), syscall.SIGKILL)
}

func (s *stage) stored(ctx context.Context) (rows int64, err error) {
	err = s.db.QueryRow(ctx, `SELECT count(*) FROM orders`).Scan(&rows)
	return rows, err
}

// failure adds lockstep's log to err, unless the user has interrupted the demo.
func failure(ctx context.Context, lockstep *daemon.Process, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return fmt.Errorf("%w; its log ends:\n%s", err, lockstep.LogTail())
}
