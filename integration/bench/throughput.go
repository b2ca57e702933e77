package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// throughput is what one run of a workload measured.
type throughput struct {
	rate      float64 // records a second
	ceiling   float64 // records a second; 0 if not measured
	cpuMicros float64 // Lockstep's own, for each record
	peakMiB   float64
}

func (m throughput) String() string {
	text := fmt.Sprintf("%5.0fk records/s  %5.2f µs CPU  %4.0f MiB", m.rate/1000, m.cpuMicros, m.peakMiB)
	if m.ceiling > 0 {
		text += fmt.Sprintf("  ceiling %.0fk", m.ceiling/1000)
	}
	return text
}

func measureThroughput(ctx context.Context, r *rig, w workload, opts options) (throughput, error) {
	t := &trial{rig: r, workload: w}
	defer t.Close()
	if err := t.setUp(ctx, 20*time.Millisecond); err != nil {
		return throughput{}, err
	}
	if err := t.warmUp(ctx, opts.warmUp); err != nil {
		return throughput{}, err
	}
	measured, err := t.timeBacklog(ctx, opts.backlog*max(w.backlogFactor, 1))
	if err != nil {
		return throughput{}, err
	}
	if err := t.finish(ctx); err != nil {
		return throughput{}, err
	}
	if opts.ceilings && w.ceiling != nil {
		elapsed, err := w.ceiling(ctx, t, opts.warmUp)
		if err != nil {
			return throughput{}, fmt.Errorf("ceiling: %w", err)
		}
		measured.ceiling = float64(t.produced-opts.warmUp) / elapsed.Seconds()
	}
	return measured, nil
}

func (t *trial) timeBacklog(ctx context.Context, backlog int64) (throughput, error) {
	t.lockstep.Signal(syscall.SIGSTOP)
	if err := t.produce(ctx, backlog); err != nil {
		return throughput{}, err
	}
	if err := t.db.settle(ctx); err != nil {
		return throughput{}, err
	}
	cpuBefore, _, err := usage(t.lockstep.PID())
	if err != nil {
		return throughput{}, err
	}

	started := time.Now()
	t.lockstep.Signal(syscall.SIGCONT)
	if err := t.catchUp(ctx); err != nil {
		return throughput{}, err
	}
	elapsed := time.Since(started)

	cpuAfter, peak, err := usage(t.lockstep.PID())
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
