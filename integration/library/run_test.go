package library

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

func TestNewDoesNoIO(t *testing.T) {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(daemon.Loopback)})
	must(t, err)
	defer server.Close()
	address := server.Addr().String()
	pool, err := pgxpool.New(t.Context(), "postgres://"+address)
	must(t, err)
	defer pool.Close()

	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	config := etl.Config{
		Group:  "g",
		Kafka:  etl.Kafka{Brokers: []string{address}, Topics: []string{"t"}},
		Format: etl.Format{Value: "avro", SchemaFile: "missing.avsc", Key: "registry"},
		Tables: []etl.Table{{Name: "l"}},
	}
	config.Format.Registry.URL = "http://" + address
	_, err = etl.New(pool, config)
	must(t, err)
	must(t, server.SetDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := server.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("New connected to a server (%v)", err)
	}
}

func TestNewReportsEveryFault(t *testing.T) {
	_, err := etl.New(nil, etl.Config{
		Format:  etl.Format{Value: "jsno"},
		Workers: -1,
		Tables:  []etl.Table{{Name: "a", Mode: "upset"}, {Name: "b", Where: "value.n >"}},
	})
	if !errors.Is(err, etl.ErrSetup) {
		t.Fatalf("got %v, want ErrSetup", err)
	}
	for _, want := range []string{"group", "brokers", "topics", "format.value", "workers", "upset", "where"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no word of %s in:\n%v", want, err)
		}
	}
}

func TestRunReturnsErrSetup(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*rig){
		"no_such_table": func(r *rig) { r.config.Tables[0].Name = "no_such_table" },
		"no-such-topic": func(r *rig) { r.config.Kafka.Topics = []string{"no-such-topic"} },
		"missing.avsc":  func(r *rig) { r.config.Format = etl.Format{Value: "avro", SchemaFile: "missing.avsc"} },
		"kafka.start":   func(r *rig) { r.DB.Exec(`INSERT INTO l VALUES (1)`) },
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t, 1)
			spoil(r)
			if err := r.drain(); !errors.Is(err, etl.ErrSetup) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want ErrSetup about %s", err, cause)
			}
		})
	}
}

func TestUntilStopsThereAndTheNextRunGoesOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.send(1, 100)
	must(t, r.runUntil(source.Offsets(map[string]map[int32]int64{r.topic.Name: {0: 20, 1: 20}})))
	r.DB.Expect(`SELECT count(*), max(n) FROM l`, "40|40")
	must(t, r.drain())
	r.DB.Expect(`SELECT count(*), count(DISTINCT n) FROM l`, "100|100")
	r.DB.Expect(`SELECT "offset", owner FROM kafka_offsets`, "50|NULL", "50|NULL")
}

func TestUntilReturnsErrHeldOnceTheRestIsDone(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.DB.Exec(`ALTER TABLE l ADD CHECK (n <> 6)`)
	r.config.Errors.OnBadRecord = "hold"
	r.send(1, 10)
	if err := r.drain(); !errors.Is(err, etl.ErrHeld) || errors.Is(err, etl.ErrSetup) {
		t.Fatalf("got %v, want ErrHeld", err)
	}
	r.DB.Expect(`SELECT array_agg(n ORDER BY n) FROM l`, "{1,2,3,4,5,7,9}")
}

func TestAPipelineRunsAgainAfterItStops(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.config.Metrics = prometheus.NewRegistry()
	r.send(1, 10)
	pipeline, stop := r.start()
	r.awaitOnce("l", 10)
	stop()

	r.send(11, 20)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- pipeline.Run(ctx) }()
	r.awaitOnce("l", 20)
	cancel()
	must(t, <-result)
}

func TestTwoPipelinesKeepTheirLogsAndMetricsApart(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	a, b := newRig(t, 2), newRig(t, 2)
	a.config.Metrics = prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": "a"}, registry)
	b.config.Metrics = prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": "b"}, registry)
	_, stopA := a.start()
	_, stopB := b.start()
	a.send(1, 30)
	b.send(1, 50)
	a.awaitOnce("l", 30)
	b.awaitOnce("l", 50)
	must(t, daemon.Await(t.Context(), func(context.Context) error {
		return testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP lockstep_records_total Records committed, by their fate.
# TYPE lockstep_records_total counter
lockstep_records_total{fate="applied",pipeline="a"} 30
lockstep_records_total{fate="applied",pipeline="b"} 50
lockstep_records_total{fate="rejected",pipeline="a"} 0
lockstep_records_total{fate="rejected",pipeline="b"} 0
lockstep_records_total{fate="skipped",pipeline="a"} 0
lockstep_records_total{fate="skipped",pipeline="b"} 0
`), "lockstep_records_total")
	}))
	if count, err := testutil.GatherAndCount(prometheus.DefaultGatherer, "lockstep_records_total"); count != 0 || err != nil {
		t.Errorf("the global registry has %d of the metrics (%v)", count, err)
	}

	stopA()
	b.send(51, 60)
	b.awaitOnce("l", 60)
	stopB()
	if count, err := testutil.GatherAndCount(registry); count != 0 || err != nil {
		t.Errorf("%d metrics outlast their pipelines (%v)", count, err)
	}
	if log := a.log.String(); !strings.Contains(log, a.Group) || strings.Contains(log, b.Group) {
		t.Errorf("want a log of the group %s alone", a.Group)
	}
}

// The rig's pool is smaller than New asks for, and caches prepared statements,
// whose parameters' types DDL makes wrong.
func TestADefaultPoolServesFourWorkersThroughDDL(t *testing.T) {
	t.Parallel()
	const step = 400
	r := newRig(t, 4)
	r.DB.Exec(`ALTER TABLE l ALTER n TYPE int; CREATE TABLE latest (n int PRIMARY KEY)`)
	r.config.Workers = 4
	r.config.Tables = append(r.config.Tables, etl.Table{Name: "latest", Mode: "upsert"})
	r.start()
	for i, change := range []string{"ADD note text", "ALTER n TYPE bigint", "ALTER n TYPE real", "DROP note", "ALTER n TYPE numeric"} {
		r.send(i*step+1, i*step+step/2)
		r.awaitOnce("l", i*step+step/2)
		r.send(i*step+step/2+1, (i+1)*step)
		r.DB.Exec(fmt.Sprint("ALTER TABLE l ", change))
		r.DB.Exec(fmt.Sprint("ALTER TABLE latest ", change))
	}
	r.send(5*step+1, 6*step)
	r.awaitOnce("l", 6*step)
	r.awaitOnce("latest", 6*step)
}
