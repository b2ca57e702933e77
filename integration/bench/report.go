package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// The targets that are not a workload's own.
const (
	memoryTargetMiB = 256
	latencyTarget   = 25 * time.Millisecond
	restartTarget   = time.Second
)

// results holds every run.
type results struct {
	throughput map[string][]throughput // by workload
	delays     []delays
}

func (r results) report(out io.Writer, opts options) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(opts.workloads) > 0 {
		fmt.Fprintln(table, "workload\trecords/s\tceiling\tCPU/record\tpeak memory\tratio\ttarget")
		var peak float64
		for _, w := range opts.workloads {
			m := r.summary(w.name)
			peak = max(peak, m.peakMiB)
			fmt.Fprintf(table, "%s\t%s\t%s\t%.2f µs\t%.0f MiB\t%s\n", w.name, thousands(m.rate), thousands(m.ceiling), m.cpuMicros, m.peakMiB, r.ratio(w))
		}
		fmt.Fprintf(table, "\npeak memory\t%.0f MiB\t\ttarget %d MiB: %s\n", peak, memoryTargetMiB, verdict(peak <= memoryTargetMiB))
	}
	if len(r.delays) > 0 {
		p50 := median(r.delays, func(d delays) time.Duration { return d.p50 })
		p99 := median(r.delays, func(d delays) time.Duration { return d.p99 })
		restart := median(r.delays, func(d delays) time.Duration { return d.restart })
		fmt.Fprintf(table, "p99 latency\t%s\t(p50 %s, at %s records/s)\ttarget %v: %s\n",
			millis(p99), millis(p50), thousands(float64(opts.rate)), latencyTarget, verdict(p99 <= latencyTarget))
		fmt.Fprintf(table, "restart\t%s\t\ttarget %v: %s\n", millis(restart), restartTarget, verdict(restart <= restartTarget))
	}
	return table.Flush()
}

// summary returns a workload's medians, but the highest of its peaks. It is
// zero for a workload that was not run.
func (r results) summary(name string) throughput {
	runs := r.throughput[name]
	if len(runs) == 0 {
		return throughput{}
	}
	m := throughput{
		rate:      median(runs, func(m throughput) float64 { return m.rate }),
		ceiling:   median(runs, func(m throughput) float64 { return m.ceiling }),
		cpuMicros: median(runs, func(m throughput) float64 { return m.cpuMicros }),
	}
	for _, run := range runs {
		m.peakMiB = max(m.peakMiB, run.peakMiB)
	}
	return m
}

// ratio returns two cells: the share that a workload reached, and its target.
func (r results) ratio(w workload) string {
	own := r.summary(w.name)
	base := own.ceiling
	if w.target.of != ownCeiling {
		base = r.summary(w.target.of).rate
	}
	if base == 0 {
		return fmt.Sprintf("-\t%.0f%% of %s, which was not run", 100*w.target.share, w.target.of)
	}
	share, unit := own.rate*cmp.Or(w.rowsPerRecord, 1)/base, ""
	if w.rowsPerRecord != 0 {
		unit = ", in rows"
	}
	return fmt.Sprintf("%.0f%% of %s%s\t%.0f%%: %s", 100*share, w.target.of, unit, 100*w.target.share, verdict(share >= w.target.share))
}

func median[Run any, T time.Duration | float64](runs []Run, figure func(Run) T) T {
	figures := make([]T, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	slices.Sort(figures)
	return (figures[(len(runs)-1)/2] + figures[len(runs)/2]) / 2
}

func thousands(rate float64) string {
	if rate == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0fk", rate/1000)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
