package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// throughput is what one run of a workload measured of one system. A ceiling
// has only a rate.
type throughput struct {
	rate      float64 // records a second
	cpuMicros float64 // the system's own, for each record
	peakMiB   float64
}

func (m throughput) String() string {
	text := fmt.Sprintf("%6s records/s", perSecond(m.rate))
	if m.peakMiB > 0 {
		text += fmt.Sprintf("  %5.2f µs CPU  %4.0f MiB", m.cpuMicros, m.peakMiB)
	}
	return text
}

// measureThroughput warms the systems up together, freezes them, produces one
// backlog, and wakes them to it one at a time. Lockstep goes first: the peers'
// timeouts are raised to outlast the wait, and its own are not.
func measureThroughput(ctx context.Context, r *rig, w workload, opts options, measured func(system string, m throughput)) error {
	t := &trial{rig: r, workload: w}
	defer t.Close()
	if err := t.setUp(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	var entrants []*entrant
	for _, s := range opts.systems {
		if s.runs(w.name) && !opts.skips(w.name, s.name) {
			e, err := t.enter(ctx, s, forThroughput)
			if err != nil {
				return err
			}
			entrants = append(entrants, e)
		}
	}
	if len(entrants) == 0 {
		return nil
	}
	if err := t.warmUp(ctx, opts.warmUp, entrants...); err != nil {
		return err
	}
	for _, e := range entrants {
		if err := e.freeze(ctx); err != nil {
			return err
		}
	}
	backlog := opts.backlog * max(w.backlogFactor, 1)
	if err := t.produce(ctx, backlog); err != nil {
		return err
	}

	for _, e := range entrants {
		m, err := e.timeBacklog(ctx, backlog)
		if err != nil {
			return err
		}
		if err := e.finish(ctx); err != nil {
			return err
		}
		measured(e.system.name, m)
	}
	if !opts.ceilings || w.ceiling == nil {
		return nil
	}
	return measureCeilings(ctx, t, opts, measured)
}

// timeBacklog wakes a frozen entrant.
func (e *entrant) timeBacklog(ctx context.Context, backlog int64) (throughput, error) {
	if err := errors.Join(e.db.settle(ctx), awaitQuiet(backlog)); err != nil {
		return throughput{}, err
	}
	// The kernel wakes every stopped process of a group whose shell has ended.
	if moved, err := e.progress(ctx); err != nil || moved > e.trial.produced-backlog {
		return throughput{}, cmp.Or(err, fmt.Errorf("%s woke before its turn; keep the shell that started the benchmark open, or use setsid", e.system.name))
	}
	cpuBefore, _, err := usage(e.process.PID())
	if err != nil {
		return throughput{}, err
	}

	started := time.Now()
	e.process.Signal(syscall.SIGCONT)
	if err := e.catchUp(ctx); err != nil {
		return throughput{}, err
	}
	elapsed := time.Since(started)

	cpuAfter, peak, err := usage(e.process.PID())
	return throughput{
		rate:      float64(backlog) / elapsed.Seconds(),
		cpuMicros: (cpuAfter - cpuBefore) * 1e6 / float64(backlog),
		peakMiB:   float64(peak) / (1 << 20),
	}, err
}

// usage reads /proc, because the peak that wait4 gives includes the parent's.
func usage(pid int) (cpuSeconds float64, peakBytes uint64, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, err
	}
	stat, err := process.Stat()
	if err != nil {
		return 0, 0, err
	}
	status, err := process.NewStatus()
	return stat.CPUTime(), status.VmHWM, err
}
