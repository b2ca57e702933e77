package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

const baseConfig = `group: bench
kafka: {brokers: [%q], %s}
postgres: {url: %q}
http: {listen: ""}
`

// tuning is what a peer is set up for. Lockstep has its defaults for both.
type tuning int

const (
	forThroughput tuning = iota
	forLatency
)

// entrant is one system in a trial: a process, with a fresh database.
type entrant struct {
	daemon.CleanUps
	trial  *trial
	system system
	tuning tuning

	db      *database
	dir     string
	process *daemon.Process
}

// enter starts a system, and does not wait for it.
func (t *trial) enter(ctx context.Context, s system, tuning tuning) (*entrant, error) {
	e, err := t.prepare(ctx, s, tuning)
	if err != nil {
		return nil, err
	}
	return e, e.start()
}

// prepare gives a system its database and its folder.
func (t *trial) prepare(ctx context.Context, s system, tuning tuning) (e *entrant, err error) {
	e = &entrant{trial: t, system: s, tuning: tuning}
	t.OnClose(e.Close)
	if e.db, err = t.rig.newDatabase(ctx, t.workload); err != nil {
		return nil, err
	}
	e.OnClose(e.db.Close)
	dir, err := daemon.TempDir("trial")
	if err != nil {
		return nil, err
	}
	e.OnClose(dir.Remove)
	e.dir = dir.Path
	return e, nil
}

func (e *entrant) start() error {
	cmd, err := e.command()
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Env = e.dir, append(os.Environ(), "REGISTRY_URL="+e.trial.rig.registryURL, "SPARK_LOCAL_IP="+daemon.Loopback)
	if e.process, err = daemon.Start(cmd, filepath.Join(e.dir, "log"), syscall.SIGKILL); err != nil {
		return err
	}
	e.OnClose(e.process.Kill)
	return nil
}

func (e *entrant) command() (*exec.Cmd, error) {
	switch t := e.trial; {
	case e.system.isPeer():
		return e.peerCommand()
	case t.workload.hook != "":
		program, err := harness.BuildProgram(t.rig.dir, "integration/bench/embedded")
		return exec.Command(program, "-hook", t.workload.hook, "-brokers", t.rig.brokers, "-topic", t.topic, "-postgres", e.db.url), err
	default:
		config := fmt.Sprintf(baseConfig, t.rig.brokers, t.source(), e.db.url) + t.workload.config
		return exec.Command(t.rig.binary, "run"), os.WriteFile(filepath.Join(e.dir, "lockstep.yaml"), []byte(config), 0o600)
	}
}

// catchUp returns once all that was produced is committed. It pauses for a
// hundredth of the time so far, so that looking costs every system as little,
// and makes it as late, as any other.
func (e *entrant) catchUp(ctx context.Context) error {
	const slowest = 100 * time.Microsecond // a record; a peer may show nothing until it has done them all
	started, produced := time.Now(), e.trial.produced
	var reached int64
	for moved := started; ; time.Sleep(max(time.Since(started)/100, 5*time.Millisecond)) {
		now, err := e.progress(ctx) // fails until the system has made its tables
		switch {
		case now >= produced:
			return nil
		case now > reached:
			reached, moved = now, time.Now()
		case ctx.Err() != nil:
			return ctx.Err()
		case !e.process.Running() || time.Since(moved) > daemon.Patience+time.Duration(produced-reached)*slowest:
			return errors.Join(fmt.Errorf("%s stopped at record %d of %d; its log ends:\n%s", e.system.name, reached, produced, e.process.LogTail()), err)
		}
	}
}

// progress returns how many records are known to be committed. The offsets commit
// with the rows, and cost far less to read. With no offsets it looks up each
// partition's last order, which its time tells from earlier ones of the same id.
func (e *entrant) progress(ctx context.Context) (records int64, err error) {
	if !e.system.usesXA {
		query := `SELECT coalesce(sum("offset"), 0)::bigint FROM kafka_offsets`
		if e.trial.workload.transactional { // The peers' table has no topics.
			query += ` WHERE topic <> '` + e.trial.topic + markersSuffix + `'`
		}
		err = e.db.QueryRow(ctx, query).Scan(&records)
		return records, err
	}
	err = e.db.QueryRow(ctx, `
		SELECT CASE count(*) WHEN 0 THEN $2::bigint ELSE 0 END
		FROM unnest($1::text[]) value, json_populate_record(NULL::orders, value::json) sent
		WHERE sent.created_at IS DISTINCT FROM (SELECT created_at FROM orders WHERE id = sent.id)`,
		e.trial.lastValues(), e.trial.produced).Scan(&records)
	return records, err
}

// freeze stops the process between transactions. One that stayed open, or
// prepared, would keep PostgreSQL from pruning the other systems' old rows.
func (e *entrant) freeze(ctx context.Context) error {
	return daemon.Await(ctx, func(ctx context.Context) error {
		e.process.Signal(syscall.SIGSTOP)
		time.Sleep(20 * time.Millisecond) // for a statement that is on its way
		var open bool
		err := e.db.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database())
			    OR EXISTS (SELECT FROM pg_stat_activity
			               WHERE datname = current_database() AND backend_type = 'client backend' AND backend_xid IS NOT NULL)`).Scan(&open)
		if err == nil && open {
			e.process.Signal(syscall.SIGCONT)
			return fmt.Errorf("%s is always in a transaction", e.system.name)
		}
		return err
	})
}

// finish kills the process first, so that the check sees the tables as they were
// when the clock stopped. Then it drops them.
func (e *entrant) finish(ctx context.Context) error {
	defer e.Close()
	if e.system.usesXA { // a prepared transaction would outlive it
		if err := e.freeze(ctx); err != nil {
			return err
		}
	}
	e.process.Kill()
	expected := maps.Clone(e.trial.workload.expected(e.trial.produced))
	if !e.system.isPeer() {
		expected.expectTable(deadLetters)
	}
	if err := expected.verify(ctx, e.db); err != nil {
		return fmt.Errorf("%s: %w", e.system.name, err)
	}
	return nil
}
