package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"
)

// plantedFaults is how many rows a rebuild has to mend.
const plantedFaults = 1000

// replays is what one run measured of verify and rebuild, on the workload append.
type replays struct {
	// The commands are timed whole. small is verify of a tenth of the records.
	load, verify, small, rebuild time.Duration
	peakMiB                      float64
	// pause is the longest time in which the stored offsets stood still, under a steady load.
	pause time.Duration
}

func (m replays) String() string {
	return fmt.Sprintf("load %.1f s, verify %.1f s (%.2f times the load; %.1f times a tenth's %.1f s) in %.0f MiB; "+
		"rebuild of %d rows %.1f s, pausing the pipeline %.2f s", m.load.Seconds(), m.verify.Seconds(), m.verify.Seconds()/m.load.Seconds(),
		m.verify.Seconds()/m.small.Seconds(), m.small.Seconds(), m.peakMiB, plantedFaults, m.rebuild.Seconds(), m.pause.Seconds())
}

func (m replays) reportTargets(table io.Writer) {
	reportAtMost(table, "verify's time", m.verify.Seconds(), verifyTarget, "the load", m.load.Seconds())
	reportAtMost(table, "verify's growth", m.verify.Seconds(), verifyGrowthTarget, "a tenth", m.small.Seconds())
	fmt.Fprintf(table, "verify's memory\t%.0f MiB\t%d MiB\t%s\n", m.peakMiB, verifyMemoryTargetMiB, verdict(m.peakMiB <= verifyMemoryTargetMiB))
	fmt.Fprintf(table, "rebuild's pause\t%s\t%s\t%s\n", millis(m.pause), millis(pauseTarget), verdict(m.pause < pauseTarget))
}

func measureReplays(ctx context.Context, r *rig, opts options) (m replays, err error) {
	t := &trial{rig: r, workload: appendWorkload()}
	defer t.Close()
	if err := t.setUp(ctx, 20*time.Millisecond); err != nil {
		return m, err
	}
	var e *entrant
	for _, records := range []int64{opts.replayed / 10, opts.replayed} {
		if err := t.produce(ctx, records-t.produced); err != nil {
			return m, err
		}
		if e, err = t.prepare(ctx, systems[0], forThroughput); err != nil {
			return m, err
		}
		m.small = m.verify
		if m.load, _, err = e.time(ctx, nil, "run", "--until", "latest"); err != nil {
			return m, err
		}
		if m.verify, m.peakMiB, err = e.time(ctx, nil, "verify"); err != nil {
			return m, err
		}
	}
	m.rebuild, m.pause, err = e.timeRebuild(ctx, opts.rate)
	if err != nil {
		return m, err
	}
	return m, e.finish(ctx)
}

// time runs a command of Lockstep's to its end, which must be a success.
func (e *entrant) time(ctx context.Context, out io.Writer, args ...string) (took time.Duration, peakMiB float64, err error) {
	run, err := e.command()
	if err == nil && out == nil {
		err = cmp.Or(e.db.settle(ctx), awaitQuiet(e.trial.produced))
	}
	if err != nil {
		return 0, 0, err
	}
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, run.Path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = e.dir, cmp.Or[io.Writer](out, &log), &log
	started, ended := time.Now(), make(chan error)
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	go func() { ended <- cmd.Wait() }()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-ticks:
			_, peak, _ := usage(cmd.Process.Pid) // It may just have ended.
			peakMiB = max(peakMiB, float64(peak)/(1<<20))
		case err := <-ended:
			if err != nil {
				return 0, 0, fmt.Errorf("lockstep %s: %w:\n%s", args[0], err, &log)
			}
			return time.Since(started), peakMiB, nil
		}
	}
}

// timeRebuild spoils some rows, and has them mended beside a service that gets so many records a second.
func (e *entrant) timeRebuild(ctx context.Context, rate int64) (took, pause time.Duration, err error) {
	_, err = e.db.Exec(ctx, `UPDATE orders SET amount = amount + 1 WHERE id IN (SELECT id FROM orders ORDER BY random() LIMIT $1)`, plantedFaults)
	if err := cmp.Or(err, e.start(), e.trial.produce(ctx, 1), e.catchUp(ctx)); err != nil {
		return 0, 0, err
	}
	rebuilding, stop := context.WithCancel(ctx)
	var beside errgroup.Group
	beside.Go(func() (err error) {
		for started, before := time.Now(), e.trial.produced; err == nil && rebuilding.Err() == nil; time.Sleep(10 * time.Millisecond) {
			err = e.trial.produce(ctx, before+int64(time.Since(started).Seconds()*float64(rate))-e.trial.produced)
		}
		return err
	})
	beside.Go(func() error {
		var reached int64
		for moved := time.Now(); rebuilding.Err() == nil; time.Sleep(10 * time.Millisecond) {
			now, err := e.progress(ctx)
			if err != nil {
				return err
			}
			if pause = max(pause, time.Since(moved)); now > reached {
				reached, moved = now, time.Now()
			}
		}
		return nil
	})
	var out bytes.Buffer
	var plan struct{ Updates int64 }
	took, _, err = e.time(ctx, &out, "rebuild", "--table", "orders", "--execute", "--json")
	stop()
	if err := cmp.Or(err, beside.Wait(), json.Unmarshal(out.Bytes(), &plan)); err != nil {
		return 0, 0, err
	}
	if plan.Updates != plantedFaults {
		return 0, 0, fmt.Errorf("rebuild has updated %d rows, want %d", plan.Updates, plantedFaults)
	}
	return took, pause, e.catchUp(ctx)
}
