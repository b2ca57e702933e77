// Package library tests package etl in this process, as a program that embeds
// it would use it, on real Apache Kafka and real PostgreSQL.
package library

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/record"
)

func TestMain(m *testing.M) {
	harness.Main(m)
	// Connections close in the background, and Find alone gives them under a second.
	if err := daemon.Await(context.Background(), func(context.Context) error { return goleak.Find() }); err != nil {
		log.Fatal(err)
	}
}

// A rig has a topic, a table l(n) with no key so that duplicates show, and a
// configuration that joins them.
type rig struct {
	*harness.Env
	t      *testing.T
	topic  *broker.Topic
	pool   *pgxpool.Pool
	log    *logBuffer
	config etl.Config
}

func newRig(t *testing.T, partitions int) *rig {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint)`)
	r := &rig{Env: env, t: t, topic: env.Topic(partitions), log: &logBuffer{}}
	// What pgxpool.New gives on a machine of up to four cores.
	poolConfig, err := pgxpool.ParseConfig(env.DatabaseURL)
	must(t, err)
	poolConfig.MaxConns = 4
	r.pool, err = pgxpool.NewWithConfig(context.Background(), poolConfig)
	must(t, err)
	t.Cleanup(r.pool.Close)
	r.config = etl.Config{
		Group:  env.Group,
		Kafka:  etl.Kafka{Brokers: strings.Split(env.Brokers, ","), Topics: env.Topics},
		Tables: []etl.Table{{Name: "l"}},
		Logger: slog.New(slog.NewTextHandler(r.log, nil)),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the pipeline logged:\n%s", r.log)
		}
	})
	return r
}

// start runs the pipeline until stop is called, or the test ends.
func (r *rig) start() (pipeline *etl.Pipeline, stop func()) {
	pipeline, err := etl.New(r.pool, r.config)
	must(r.t, err)
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := pipeline.Run(ctx); err != nil {
			r.t.Errorf("Run: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return pipeline, stop
}

func (r *rig) runUntil(end etl.Position) error {
	config := r.config
	config.Until = end
	pipeline, err := etl.New(r.pool, config)
	must(r.t, err)
	ctx, cancel := context.WithTimeout(r.t.Context(), daemon.Patience)
	defer cancel()
	err = pipeline.Run(ctx)
	must(r.t, ctx.Err())
	return err
}

func (r *rig) drain() error { return r.runUntil(source.Latest()) }

// send produces the records {"n":from} to {"n":to}, to each partition in turn.
func (r *rig) send(from, to int) {
	var records []broker.Record
	for n := from; n <= to; n++ {
		records = append(records, broker.Record{Partition: int32(n % r.topic.Partitions), Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	r.topic.Produce(records...)
}

// awaitOnce waits until a table holds exactly the numbers from 1 to last, each once.
func (r *rig) awaitOnce(table string, last int) {
	r.t.Helper()
	r.DB.Await(`SELECT count(*), count(DISTINCT n), min(n), max(n) FROM `+table, fmt.Sprintf("%d|%[1]d|1|%[1]d", last))
}

// numberOf reads a record of send's.
func numberOf(rec *record.Record) (int, error) {
	var value struct{ N int }
	err := json.Unmarshal(rec.Value, &value)
	return value.N, err
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
