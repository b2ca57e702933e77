package chaos

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/integration/chaos/checker"
	"github.com/lockstep/lockstep/integration/chaos/workload"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/proxy"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The short session makes a killed member of a group cheap to wait for.
const config = `
group: %s
kafka:
  brokers: [%s]
  topics: [%[1]s]
  assignment: ${ASSIGNMENT}
  properties: {session.timeout.ms: "3000"}
postgres: {url: "${DATABASE_URL}"}
batch: {interval: 50ms}
workers: 2
http: {listen: ""}`

// A rig is a topic, its tables and the way between them:
//
//	instance → its own relay → proxy → database
type rig struct {
	t              *testing.T
	binary, config string
	logs           string
	brokers        []string
	topic          *broker.Topic
	history        workload.History
	// db reaches the database past all the faults of the network.
	db    *pgxpool.Pool
	proxy *proxy.Proxy
}

// newRig takes the brokers' addresses twice: for the producers, and for Lockstep.
func newRig(t *testing.T, binary, brokers, lockstepsBrokers string, db *postgres.DB, partitions int) *rig {
	db.Exec(workload.Schema)
	r := &rig{
		t: t, binary: binary, logs: t.ArtifactDir(), brokers: strings.Split(brokers, ","), db: db.Pool,
		topic: broker.NewTopic(t, brokers, partitions), proxy: proxy.New(t, db.URL),
	}
	r.config = filepath.Join(r.logs, "lockstep.yaml")
	must(t, os.WriteFile(r.config, fmt.Appendf(nil, config+workload.Tables, r.topic.Name, lockstepsBrokers), 0o600))
	t.Cleanup(r.expectNoRace)
	return r
}

// expectNoRace reads the log of every process, since one that is killed cannot tell by its exit code.
func (r *rig) expectNoRace() {
	logs, err := filepath.Glob(filepath.Join(r.logs, "*.log"))
	must(r.t, err)
	for _, path := range logs {
		log, err := os.ReadFile(path)
		must(r.t, err)
		if _, report, raced := strings.Cut(string(log), "WARNING: DATA RACE"); raced {
			r.t.Errorf("lockstep has a data race:%.8000s", report)
		}
	}
}

func (r *rig) newProducer(transactional bool) *workload.Producer {
	p := &workload.Producer{Brokers: r.brokers, Topic: r.topic.Name, Partitions: r.topic.Partitions, History: &r.history}
	if transactional {
		p.TransactionalID = broker.UniqueName("producer")
	}
	r.t.Cleanup(p.Close)
	return p
}

// send sends a round that must be acknowledged.
func (r *rig) send(p *workload.Producer, size int, abort bool) *workload.Round {
	round, err := p.Send(size, abort)
	must(r.t, err)
	if !round.Acknowledged() {
		r.t.Fatal("a round was not acknowledged")
	}
	return round
}

// awaitStored waits until every partition's stored offset has passed a round.
func (r *rig) awaitStored(ctx context.Context, round *workload.Round) error {
	return daemon.Await(ctx, func(ctx context.Context) error {
		rows, _ := r.db.Query(ctx, `SELECT "offset" FROM kafka_offsets ORDER BY partition`)
		stored, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		if err != nil {
			return err
		}
		for place := len(round.Offsets) - round.Partitions; place < len(round.Offsets); place++ {
			if partition := int(round.Transfer(place).Partition); partition >= len(stored) || stored[partition] <= round.Offsets[place] {
				return fmt.Errorf("partition %d has not passed offset %d: the stored offsets are %v", partition, round.Offsets[place], stored)
			}
		}
		return nil
	})
}

// judge adds a last snapshot to those given, and runs the checker.
func (r *rig) judge(db checker.Querier, snapshots ...checker.Snapshot) *checker.Verdict {
	var previous checker.Snapshot
	if len(snapshots) > 0 {
		previous = snapshots[len(snapshots)-1]
	}
	last, err := previous.Next(r.t.Context(), db)
	must(r.t, err)
	verdict, err := checker.Check(r.t.Context(), db, &r.history, append(snapshots, last))
	must(r.t, err)
	return verdict
}

// An instance is a place where one Lockstep process runs after another.
type instance struct {
	rig        *rig
	relay      *relay.Relay
	url        string
	assignment string
	process    *daemon.Process
}

func (r *rig) newInstance(assignment string) *instance {
	i := &instance{rig: r, relay: relay.New(r.t, r.proxy.Addr), assignment: assignment}
	i.url = via(r.t, r.proxy.URL, i.relay)
	r.t.Cleanup(func() {
		if i.process == nil {
			return
		}
		if i.process.Kill(); r.t.Failed() {
			r.t.Logf("process %d logged:\n%s", i.process.PID(), i.process.LogTail())
		}
	})
	return i
}

func (i *instance) start() error {
	cmd := exec.Command(i.rig.binary, "run", "-c", i.rig.config)
	cmd.Env = append(os.Environ(), "ASSIGNMENT="+i.assignment, "DATABASE_URL="+i.url)
	log := filepath.Join(i.rig.logs, time.Now().Format("150405.000000")+".log")
	process, err := daemon.Start(cmd, log, syscall.SIGKILL)
	if err == nil {
		i.process = process
	}
	return err
}

// awaitRunning waits until the process is past its start. One that has ended
// by itself would have needed a person.
func (i *instance) awaitRunning(ctx context.Context) error {
	return i.process.Await(ctx, func(context.Context) error {
		if !i.process.Running() {
			return fmt.Errorf("process %d ended by itself: %v", i.process.PID(), i.process.State())
		}
		if !strings.Contains(i.process.Log(), "started") {
			return fmt.Errorf("process %d has not started", i.process.PID())
		}
		return nil
	})
}

// stop sends SIGTERM, which must end in a clean exit.
func (i *instance) stop(ctx context.Context) error {
	if err := i.awaitRunning(ctx); err != nil {
		return err
	}
	if i.process.Shutdown(syscall.SIGTERM); !i.process.State().Success() {
		return fmt.Errorf("process %d after SIGTERM: %v", i.process.PID(), i.process.State())
	}
	return nil
}

// awaitStrike waits for the evidence that a fault has met its target.
func awaitStrike(ctx context.Context, struck <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, daemon.Patience)
	defer cancel()
	select {
	case <-struck:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("nothing met it: %w", ctx.Err())
	}
}

// via returns a database's URL by way of a relay.
func via(t *testing.T, databaseURL string, r *relay.Relay) string {
	address := parseURL(t, databaseURL)
	address.Host = r.Addr
	return address.String()
}

func parseURL(t *testing.T, text string) *url.URL {
	address, err := url.Parse(text)
	must(t, err)
	return address
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
