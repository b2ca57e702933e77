//go:build long

// Package river runs a program that uses Lockstep and River, built outside the checkout from its last commit.
package river

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/orders"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

const (
	module       = "github.com/lockstep/lockstep"
	riverVersion = "v0.51.3"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build has the go command fetch the library with git, from a local URL.
func build(t testing.TB) (program string) {
	clone, dir := t.TempDir(), t.TempDir()
	run := func(dir string, args ...string) string {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOPRIVATE="+module, "GOWORK=off", "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	run(clone, "git", "clone", "--quiet", "file://"+harness.Root(t), ".")
	run(clone, "git", "branch", "--force", "under-test")
	source, err := os.ReadFile("program.go")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(strings.TrimPrefix(string(source), "//go:build ignore\n")), 0o600))
	run(dir, "go", "mod", "init", "example.com/orders")
	run(dir, "go", "get", module+"@"+run(clone, "git", "rev-parse", "HEAD"),
		"github.com/riverqueue/river@"+riverVersion, "github.com/riverqueue/river/riverdriver/riverpgxv5@"+riverVersion)
	run(dir, "go", "build", "-mod=mod", "-buildvcs=false", "-ldflags=-w", "-o", "orders", ".")
	return filepath.Join(dir, "orders")
}

func produce(topic *broker.Topic, from, to int64) {
	var records []broker.Record
	for n := from; n < to; n++ {
		records = append(records, orders.New(n).Record())
	}
	topic.Produce(records...)
}

func start(t testing.TB, program string, env *harness.Env, topic string, flags ...string) *daemon.Process {
	cmd := exec.Command(program, append(flags, "-brokers", env.Brokers, "-topic", topic, "-postgres", env.DatabaseURL)...)
	process, err := daemon.Start(cmd, filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(process.Kill)
	return process
}

func TestRowsAndRiverJobsCommitOnceThroughKills(t *testing.T) {
	const kills, backlog = 12, 10_000
	program, env := build(t), harness.New(t)
	topic := env.Topic(orders.Partitions)
	env.DB.Exec(`CREATE TABLE orders (` + orders.Columns + `)`) // no key, so that a repeat shows
	awaitRows := func(process *daemon.Process, least int64) {
		must(t, process.Await(t.Context(), func(context.Context) error {
			if count := env.DB.Int(`SELECT count(*) FROM orders`); count < least {
				return fmt.Errorf("%d rows of %d", count, least)
			}
			return nil
		}))
	}
	// Any snapshot has as many of each.
	const inStep = `SELECT count(*) = (SELECT count(*) FROM river_job WHERE kind = 'review'),
		(count(*), sum(id)) = (SELECT sum((args->'Orders')::int), sum((args->'SumOfIDs')::bigint) FROM river_job) FROM orders`

	dice, produced, midway := rand.New(rand.NewPCG(1, 2)), int64(0), 0
	for range kills {
		stored := env.DB.Int(`SELECT count(*) FROM orders`)
		produce(topic, produced, stored+backlog)
		produced = stored + backlog
		process := start(t, program, env, topic.Name, "-batch", "200")
		awaitRows(process, stored+1+dice.Int64N(backlog/4))
		process.Kill()
		env.DB.Expect(inStep, "t|t")
		if env.DB.Int(`SELECT count(*) FROM orders`) < produced {
			midway++
		}
	}
	t.Logf("%d orders, and %d of %d kills with some still to load", produced, midway, kills)
	if midway == 0 {
		t.Error("no kill met the program at work")
	}
	awaitRows(start(t, program, env, topic.Name), produced)
	env.DB.Await(`SELECT sum("offset") FROM kafka_offsets`, fmt.Sprint(produced))
	once := fmt.Sprintf("%d|%[1]d|0|%d", produced, produced-1)
	env.DB.Expect(`SELECT count(*), count(DISTINCT id), min(id), max(id) FROM orders`, once)
	env.DB.Expect(`SELECT count(*), count(DISTINCT id), min(id), max(id)
		FROM (SELECT (args->'OrderID')::bigint AS id FROM river_job WHERE kind = 'review') reviews`, once)
	env.DB.Expect(inStep, "t|t")
	for n, row := range env.DB.Rows(`TABLE orders ORDER BY id`) {
		if want := strings.Join(orders.New(int64(n)).Cells(), "|"); row != want {
			t.Fatalf("got %s\nwant %s", row, want)
		}
	}
}

// BenchmarkRiver loads one topic with the command, and with the program at three rates of jobs.
func BenchmarkRiver(b *testing.B) {
	const records, longest = 2_000_000, 7 * time.Second
	program, topic := build(b), harness.New(b).Topic(orders.Partitions)
	for from := int64(0); from < records; from += 100_000 {
		produce(topic, from, from+100_000)
	}
	durable := map[string]string{"fsync": "on", "synchronous_commit": "on", "shared_buffers": "1GB", "max_wal_size": "16GB"}
	for _, c := range []struct{ name, reviewFrom string }{
		{"append", ""}, {"a job a transaction", "2000"}, {"and for 1 order in 100", "990.01"}, {"and for each order", "0"},
	} {
		b.Run(c.name, func(b *testing.B) {
			_, db := postgres.Dedicated(b, postgres.Options{Settings: durable})
			env := harness.On(b, db, broker.Shared(b))
			env.Topics = []string{topic.Name}
			db.Exec(orders.Table)
			if c.reviewFrom == "" {
				env.Run(`tables: [{name: orders}]`)
			} else {
				start(b, program, env, topic.Name, "-review-from", c.reviewFrom)
			}
			db.Await(`SELECT EXISTS (TABLE orders)`, "t")
			const progress = `SELECT sum(applied)::bigint FROM kafka_offsets`
			first, began := db.Int(progress), time.Now()
			last := first
			for tick := time.Tick(50 * time.Millisecond); last < records && time.Since(began) < longest; last = db.Int(progress) {
				<-tick
			}
			b.ReportMetric(float64(last-first)/time.Since(began).Seconds(), "records/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
