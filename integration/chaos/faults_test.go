package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

// A lane is something that only one fault can have at a time.
type lane int

const (
	processes lane = iota
	wires
	route
	commits
	tables
	database
	brokers
	leaders
	kafkaWires
	lanes
)

// A kind is a way to hurt the cluster.
type kind struct {
	name string
	lane lane
	// weight is how many a full deck has.
	weight int
	// A fault lasts from length to twice that, or a second more if it is long.
	length time.Duration
	// inject returns when the fault has struck and ended.
	inject func(*fault, context.Context) error
}

const (
	moment = 150 * time.Millisecond
	// These outlast Lockstep's lease, its wait for a lock, and its session in the group.
	pastLease       = 11 * time.Second
	pastLockTimeout = 5500 * time.Millisecond
	pastSession     = 4 * time.Second
)

var kinds = []kind{
	{"kill -9", processes, 8, moment, (*fault).kill},
	{"SIGTERM", processes, 8, moment, (*fault).terminate},
	{"SIGSTOP", processes, 12, moment, (*fault).freeze},
	{"SIGSTOP past the lease", processes, 1, pastLease, (*fault).freeze},
	{"connections cut", wires, 16, 0, (*fault).cut},
	{"connections stalled", wires, 12, moment, (*fault).stall},
	{"connections slowed", wires, 12, moment, (*fault).slow},
	{"one process cut off past the lease", wires, 1, pastLease, (*fault).isolate},
	{"PgBouncer in between", route, 5, 3 * moment, (*fault).bounce},
	{"COMMIT's reply dropped", commits, 18, 0, (*fault).dropReply},
	{"COMMIT delayed", commits, 14, 2 * moment, (*fault).delayCommit},
	{"ALTER TABLE", tables, 16, 0, (*fault).alter},
	{"table locked", tables, 10, moment, (*fault).lock},
	{"table locked past the time-out", tables, 1, pastLockTimeout, (*fault).lock},
	{"Postgres crashed", database, 2, moment, (*fault).crash},
	{"lagging replica promoted", database, 1, 3 * moment, (*fault).promote},
	{"broker killed", brokers, 1, 5 * time.Second, (*fault).killBroker},
	{"Kafka's connections cut", kafkaWires, 8, 0, (*fault).cutKafka},
	{"Kafka's connections stalled", kafkaWires, 6, 2 * moment, (*fault).stallKafka},
	{"Kafka's connections slowed", kafkaWires, 6, 2 * moment, (*fault).slowKafka},
	{"Kafka cut off past the session", kafkaWires, 1, pastSession, (*fault).stallKafka},
	{"leader moved", leaders, 12, 0, (*fault).moveLeader},
	{"partition added", leaders, 1, 0, (*fault).addPartition},
}

// A fault is one use of a kind.
type fault struct {
	*cluster
	random *rand.Rand
	length time.Duration
	victim *instance
	// repair, if the fault sets it, runs after its end and keeps its lane.
	repair func(context.Context) error
}

// strike injects the fault once its lane is free.
func (f *fault) strike(ctx context.Context, k *kind, lane *sync.Mutex) error {
	lane.Lock()
	err := k.inject(f, ctx)
	if err != nil || f.repair == nil {
		lane.Unlock()
		return err
	}
	f.repairs.Go(func() error {
		defer lane.Unlock()
		return f.repair(f.t.Context())
	})
	return nil
}

func pick[T any](f *fault, choices ...T) T { return choices[f.random.IntN(len(choices))] }

func (f *fault) kill(ctx context.Context) error {
	if err := f.victim.awaitRunning(ctx); err != nil {
		return err
	}
	f.victim.process.Kill()
	sleep(ctx, f.length)
	return f.victim.start()
}

func (f *fault) terminate(ctx context.Context) error {
	if err := f.victim.stop(ctx); err != nil {
		return err
	}
	sleep(ctx, f.length)
	return f.victim.start()
}

func (f *fault) freeze(ctx context.Context) error {
	if err := f.victim.awaitRunning(ctx); err != nil {
		return err
	}
	f.victim.process.Signal(syscall.SIGSTOP)
	defer f.victim.process.Signal(syscall.SIGCONT)
	sleep(ctx, f.length)
	return nil
}

// wire chooses between the victim's connections and everyone's.
func (f *fault) wire() *relay.Relay { return pick(f, f.victim.relay, f.proxy.Relay) }

func (f *fault) cut(ctx context.Context) error {
	wire := f.wire()
	return daemon.Await(ctx, func(context.Context) error {
		if wire.Cut() == 0 {
			return errors.New("there is no connection to cut")
		}
		return nil
	})
}

func (f *fault) stall(ctx context.Context) error {
	return f.endure(ctx, f.wire().Obstruct("", relay.Stall))
}

func (f *fault) slow(ctx context.Context) error {
	return f.endure(ctx, f.wire().Obstruct("", 25*time.Millisecond))
}

func (f *fault) isolate(ctx context.Context) error {
	return f.endure(ctx, f.victim.relay.Obstruct("", relay.Stall))
}

// endure keeps an obstacle for the fault's length, from when it is first met.
func (f *fault) endure(ctx context.Context, obstacle *relay.Obstacle) error {
	defer obstacle.Remove()
	if err := awaitStrike(ctx, obstacle.Struck); err != nil {
		return err
	}
	sleep(ctx, f.length)
	return nil
}

// batchMark is in every transaction that writes rows, however few, and in no others.
const batchMark = "LOCK TABLE ONLY"

func (f *fault) bounce(ctx context.Context) error {
	f.proxy.Redirect(f.bouncer)
	defer f.proxy.Redirect(f.front.Addr)
	return f.endure(ctx, f.proxy.Obstruct(batchMark, 0))
}

func (f *fault) dropReply(ctx context.Context) error {
	return awaitStrike(ctx, f.proxy.DropCommitReply(batchMark).Struck())
}

// delayCommit lets a COMMIT arrive after its sender has given up on it.
func (f *fault) delayCommit(ctx context.Context) error {
	delay := f.proxy.DelayCommit(batchMark)
	defer delay.Release()
	if err := awaitStrike(ctx, delay.Struck()); err != nil {
		return err
	}
	delay.CutClient()
	sleep(ctx, f.length)
	return nil
}
