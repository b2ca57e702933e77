package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

const baseConfig = `group: bench
kafka: {brokers: [%q], topics: [%s]}
postgres: {url: %q}
http: {listen: ""}
`

// trial is one run of one workload, with a fresh topic and a fresh database.
type trial struct {
	daemon.CleanUps
	rig      *rig
	workload workload

	topic    string
	producer producer
	produced int64
	db       *database
	dir      string
	lockstep *daemon.Process
}

// setUp takes the time for which the producer may gather a batch.
func (t *trial) setUp(ctx context.Context, linger time.Duration) (err error) {
	t.topic = broker.UniqueName(t.workload.name)
	if err := t.rig.topics.CreateTopic(ctx, t.topic, cmp.Or(t.workload.partitions, orders.Partitions)); err != nil {
		return err
	}
	t.OnClose(func() { _ = t.rig.topics.DeleteTopic(ctx, t.topic) }) // only frees the disk sooner
	if t.producer, err = newProducer(t.rig.brokers, t.topic, linger); err != nil {
		return err
	}
	t.OnClose(t.producer.Close)

	if t.db, err = t.rig.newDatabase(ctx, t.workload); err != nil {
		return err
	}
	t.OnClose(t.db.Close)

	dir, err := daemon.TempDir("trial")
	if err != nil {
		return err
	}
	t.OnClose(dir.Remove)
	t.dir = dir.Path
	config := fmt.Sprintf(baseConfig, t.rig.brokers, t.topic, t.db.url) + t.workload.config
	return os.WriteFile(filepath.Join(t.dir, "lockstep.yaml"), []byte(config), 0o600)
}

// command returns the lockstep command, or the workload's own program.
func (t *trial) command() (*exec.Cmd, error) {
	if t.workload.program == "" {
		return exec.Command(t.rig.binary, "run"), nil
	}
	program, err := harness.BuildProgram(t.rig.dir, t.workload.program)
	return exec.Command(program, "-brokers", t.rig.brokers, "-topic", t.topic, "-postgres", t.db.url), err
}

func (t *trial) startLockstep() error {
	cmd, err := t.command()
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Env = t.dir, append(os.Environ(), "REGISTRY_URL="+t.rig.registryURL)
	if t.lockstep, err = daemon.Start(cmd, filepath.Join(t.dir, "log"), syscall.SIGKILL); err != nil {
		return err
	}
	t.OnClose(t.lockstep.Kill)
	return nil
}

// next yields the workload's next count records.
func (t *trial) next(ctx context.Context, count int64) iter.Seq[broker.Record] {
	return func(yield func(broker.Record) bool) {
		for end := t.produced + count; t.produced < end && ctx.Err() == nil; {
			r := t.workload.record(t.produced, make([]byte, 0, 256))
			t.produced++
			if !yield(r) {
				return
			}
		}
	}
}

func (t *trial) produce(ctx context.Context, count int64) error {
	return t.producer.send(ctx, t.next(ctx, count), nil)
}

// catchUp returns as soon as all that was produced is committed. It watches the
// offsets, which commit with the rows and cost far less to read.
func (t *trial) catchUp(ctx context.Context) error {
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	var reached int64
	for moved := time.Now(); ; <-ticker.C {
		before := reached
		// This fails until Lockstep has made its tables.
		err := t.db.QueryRow(ctx, `SELECT coalesce(sum("offset"), 0)::bigint FROM kafka_offsets`).Scan(&reached)
		switch {
		case reached >= t.produced:
			return nil
		case reached > before:
			moved = time.Now()
		case ctx.Err() != nil:
			return ctx.Err()
		case !t.lockstep.Running() || time.Since(moved) > daemon.Patience:
			return errors.Join(fmt.Errorf("lockstep stopped at record %d of %d; its log ends:\n%s", reached, t.produced, t.lockstep.LogTail()), err)
		}
	}
}

// warmUp starts Lockstep and lets it move count records.
func (t *trial) warmUp(ctx context.Context, count int64) error {
	if err := t.produce(ctx, count); err != nil {
		return err
	}
	if err := t.startLockstep(); err != nil {
		return err
	}
	return t.catchUp(ctx)
}

// finish kills Lockstep first, so that the check sees the tables as they were
// when the clock stopped.
func (t *trial) finish(ctx context.Context) error {
	t.lockstep.Kill()
	expected := t.workload.expected(t.produced)
	expected.expectTable(deadLetters)
	return expected.verify(ctx, t.db)
}
