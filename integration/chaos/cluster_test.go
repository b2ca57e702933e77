package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/chaos/checker"
	"github.com/lockstep/lockstep/integration/chaos/workload"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

const (
	firstPartitions  = 4
	snapshotInterval = 250 * time.Millisecond
	// backlogSeconds is how far the producers may run ahead. Beyond it they only
	// trickle, so that a slow machine makes a run longer and not a failure.
	backlogSeconds = 2
)

// A cluster is a rig on servers of its own, which faults may take down.
type cluster struct {
	*rig
	kafkaCluster
	instances  [3]*instance
	partitions atomic.Int32

	primary, replica *postgres.Server
	// front leads to whichever server is the primary, and bouncer to front.
	front   *relay.Relay
	bouncer string

	// repairs put servers back while the faults go on.
	repairs   *errgroup.Group
	snapshots []checker.Snapshot
	// stored is how many records the last snapshot had.
	stored atomic.Int64
}

// newCluster also returns a context that ends if a repair fails.
func newCluster(t *testing.T, assignment string) (*cluster, context.Context) {
	repairs, ctx := errgroup.WithContext(t.Context())
	c := &cluster{repairs: repairs}
	binary := harness.Binary(t)
	c.kafkaCluster = startKafka(t)
	c.rig = newRig(t, binary, c.direct, c.relayed, c.startPostgres(t), firstPartitions)
	c.partitions.Store(firstPartitions)
	for i := range c.instances {
		c.instances[i] = c.newInstance(assignment)
		must(t, c.instances[i].start())
	}
	t.Cleanup(func() { _ = c.repairs.Wait() }) // A run that got this far has reported them.
	return c, ctx
}

// A kafkaCluster is three brokers, which Lockstep reaches only through their relays.
type kafkaCluster struct {
	nodes []*broker.Server
	admin *kadm.Client
	// direct and relayed are lists of addresses.
	direct, relayed string
}

func startKafka(t *testing.T) (c kafkaCluster) {
	var err error
	c.nodes, err = broker.NewCluster(3, broker.Options{Relayed: true, Properties: map[string]string{
		"broker.session.timeout.ms":    "4000",
		"group.min.session.timeout.ms": "1000",
		"auto.leader.rebalance.enable": "false",
		"num.io.threads":               "2",
		"num.network.threads":          "1",
		// A killed broker reads its open segments through when it starts.
		"log.segment.bytes": "16777216",
	}})
	must(t, err)
	var addresses, relays []string
	for _, node := range c.nodes {
		t.Cleanup(node.Close)
		addresses, relays = append(addresses, node.Addr), append(relays, node.Relay.Addr)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(addresses...), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryTimeout(time.Second), kgo.DisableClientMetrics())
	must(t, err)
	t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	c.direct, c.relayed = strings.Join(addresses, ","), strings.Join(relays, ",")
	return c
}

func (c *cluster) startPostgres(t *testing.T) *postgres.DB {
	// Without synchronous_commit a crash, like a failover, takes back commits that were acknowledged.
	durable := strconv.FormatBool(*fsync)
	var err error
	c.primary, err = postgres.NewServer(postgres.Options{Settings: map[string]string{
		"fsync": durable, "synchronous_commit": durable, "full_page_writes": durable,
		"max_wal_size": "128MB", "wal_keep_size": "512MB", "wal_retrieve_retry_interval": "200ms", "jit": "off",
	}})
	must(t, err)
	t.Cleanup(func() {
		if c.primary.Close(); c.replica != nil {
			c.replica.Close()
		}
	})
	c.replica, err = c.primary.NewReplica()
	must(t, err)
	c.front = relay.New(t, daemon.Addr(c.primary.Port))
	url := via(t, c.primary.URL(), c.front)
	c.bouncer = parseURL(t, pgbouncer.New(t, url)).Host
	return postgres.Connect(t, url+"&pool_max_conns=10")
}

// load starts the producers, at rate records a second in all, and the snapshots.
func (c *cluster) load(seed uint64, rate int) (stop func() error) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var tasks errgroup.Group
	plain := c.newProducer(false)
	tasks.Go(func() error {
		return c.produce(ctx, plain, rate, 0.6, 50*time.Millisecond, func() bool { return false })
	})
	for i := range uint64(2) {
		producer, random := c.newProducer(true), rand.New(rand.NewPCG(seed, 1+i))
		tasks.Go(func() error {
			return c.produce(ctx, producer, rate, 0.2, 250*time.Millisecond, func() bool { return random.IntN(4) == 0 })
		})
	}
	tasks.Go(func() error { return c.observe(ctx) })
	stop = func() error {
		cancel()
		return tasks.Wait()
	}
	c.t.Cleanup(func() { _ = stop() }) // Only a run that has failed already gets here first.
	return stop
}

// produce sends a share of the rate, in a round for each interval.
func (c *cluster) produce(ctx context.Context, p *workload.Producer, rate int, share float64, interval time.Duration, aborts func() bool) error {
	for last := time.Now(); sleep(ctx, interval-time.Since(last)); {
		p.Discover(int(c.partitions.Load()))
		// After an outage of Kafka, at most a second is made up for.
		due := min(time.Since(last), time.Second).Seconds() * float64(rate) * share
		if c.history.Visible()-c.stored.Load() > int64(backlogSeconds*rate) {
			due = 0
		}
		last = time.Now()
		if _, err := p.Send(int(due), aborts()); err != nil {
			return err
		}
	}
	return nil
}

// observe takes snapshots, and waits out the database's absences.
func (c *cluster) observe(ctx context.Context) error {
	var last checker.Snapshot
	for sleep(ctx, snapshotInterval) {
		err := daemon.Await(ctx, func(ctx context.Context) error {
			next, err := last.Next(ctx, c.db)
			if err == nil {
				last, c.snapshots = next, append(c.snapshots, next)
				c.stored.Store(next.Records())
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// awaitProgress waits until every partition has stored a record produced from now on.
func (c *cluster) awaitProgress(ctx context.Context) error {
	now, partitions := time.Now(), int(c.partitions.Load())
	var marker *workload.Round
	if err := daemon.Await(ctx, func(context.Context) error {
		if marker = c.history.Marker(); marker == nil || marker.Began.Before(now) || marker.Partitions < partitions {
			return errors.New("no new record has been acknowledged on every partition")
		}
		return nil
	}); err != nil {
		return err
	}
	return c.awaitStored(ctx, marker)
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}
