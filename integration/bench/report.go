package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

func (r results) report(out io.Writer, opts options) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(r.throughput) > 0 {
		r.reportRates(table, opts.workloads)
	}
	if len(r.delays) > 0 {
		r.reportDelays(table, opts.rate)
	}
	if slices.Contains(systemNames(opts.systems), lockstep) {
		fmt.Fprintln(table, "\nLockstep's\tmeasured\ttarget\tverdict")
		r.reportRateTargets(table, opts.workloads)
		r.reportCostTargets(table, opts.workloads)
		r.reportDelayTargets(table)
		if r.replays != nil {
			r.replays.reportTargets(table)
		}
	}
	return table.Flush()
}

func (r results) reportRates(table io.Writer, workloads []workload) {
	fmt.Fprintln(table, "\nworkload\tsystem\trecords/s\tof ceiling\tCPU/record\tpeak memory\tLockstep's ratio")
	for _, w := range workloads {
		own, top := r.summary(w.name, lockstep).rate, r.summary(w.name, ceiling).rate
		for _, s := range r.ran(w.name) {
			m := r.summary(w.name, s)
			share, ratio := "-", "-"
			if top > 0 {
				share = fmt.Sprintf("%.0f%%", 100*m.rate/top)
			}
			if s != lockstep {
				ratio = figure("%.2fx", own/m.rate)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
				w.name, s, perSecond(m.rate), share, figure("%.2f µs", m.cpuMicros), figure("%.0f MiB", m.peakMiB), ratio)
		}
	}
}

func (r results) reportDelays(table io.Writer, rate int64) {
	fmt.Fprintf(table, "\nat %s records/s\tp50 latency\tp99 latency\trestart\n", perSecond(float64(rate)))
	for _, s := range systems {
		if d := r.medianDelays(s.name); d.p99 > 0 {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.name, millis(d.p50), millis(d.p99), millis(d.restart))
		}
	}
}

func (r results) reportRateTargets(table io.Writer, workloads []workload) {
	for _, w := range workloads {
		own := r.summary(w.name, lockstep)
		for _, t := range targetsOf(w.name) {
			base, system := r.fastest(cmp.Or(t.workload, w.name), t.systems...)
			if base == 0 {
				fmt.Fprintf(table, "%s\t-\t%gx %s\tnot compared\n", w.name, t.ratio, cmp.Or(t.workload, strings.Join(t.systems, " or ")))
				continue
			}
			ratio := own.rate / base
			result := verdict(ratio >= t.ratio)
			if most := r.summary(w.name, limit).rate; ratio < t.ratio && most > 0 {
				result += fmt.Sprintf("; the limit is %.2fx", most/base)
			}
			fmt.Fprintf(table, "%s\t%.2fx %s\t%gx\t%s\n", w.name, ratio, cmp.Or(t.workload, system), t.ratio, result)
		}
	}
}

func (r results) reportCostTargets(table io.Writer, workloads []workload) {
	var peak float64
	var largest string
	for _, w := range workloads {
		own := r.summary(w.name, lockstep)
		if own.peakMiB > peak {
			peak, largest = own.peakMiB, w.name
		}
		if slices.Contains(cpuWorkloads, w.name) {
			reportAtMost(table, "CPU in "+w.name, own.cpuMicros, cpuTarget, handBuilt, r.summary(w.name, handBuilt).cpuMicros)
		}
	}
	if peak > 0 {
		fmt.Fprintf(table, "peak memory\t%.0f MiB in %s\t%d MiB\t%s\n", peak, largest, memoryTargetMiB, verdict(peak <= memoryTargetMiB))
	}
	if len(r.idle) > 0 {
		share := median(r.idle, func(s coreShare) coreShare { return s })
		fmt.Fprintf(table, "idling on %d partitions\t%v\t%v\t%s\n", idlePartitions, share, idleTarget, verdict(share <= idleTarget))
	}
}

// reportAtMost compares a cost of Lockstep's with a part of a peer's.
func reportAtMost(table io.Writer, what string, own, part float64, peer string, theirs float64) {
	if theirs == 0 {
		fmt.Fprintf(table, "%s\t-\tat most %gx %s\tnot compared\n", what, part, peer)
		return
	}
	fmt.Fprintf(table, "%s\t%.2fx %s\tat most %gx\t%s\n", what, own/theirs, peer, part, verdict(own <= part*theirs))
}

func (r results) reportDelayTargets(table io.Writer) {
	own, theirs := r.medianDelays(lockstep), r.medianDelays(flink)
	if own.p99 == 0 {
		return
	}
	reportAtMost(table, "p50 latency", own.p50.Seconds(), latencyTarget, flink, theirs.p50.Seconds())
	reportAtMost(table, "p99 latency", own.p99.Seconds(), 1, flink, theirs.p99.Seconds())
	fmt.Fprintf(table, "restart\t%s\t%s\t%s\n", millis(own.restart), millis(restartTarget), verdict(own.restart <= restartTarget))
}

// figure shows a dash for what was not measured.
func figure(format string, value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

func millis(d time.Duration) string { return figure("%.1f ms", d.Seconds()*1000) }

func perSecond(rate float64) string {
	if rate < 10_000 {
		return fmt.Sprintf("%.0f", rate)
	}
	return fmt.Sprintf("%.0fk", rate/1000)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
