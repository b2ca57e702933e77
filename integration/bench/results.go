package main

import (
	"slices"
	"time"
)

// pair is a workload, and the system that ran it.
type pair struct{ workload, system string }

// results holds every run. Whatever was not run has figures of zero.
type results struct {
	throughput map[pair][]throughput
	delays     map[string][]delays // by system
	idle       []coreShare         // Lockstep's
	replays    *replays
}

// summary returns the medians, but the highest of the peaks.
func (r results) summary(workload, system string) throughput {
	runs := r.throughput[pair{workload, system}]
	m := throughput{
		rate:      median(runs, func(m throughput) float64 { return m.rate }),
		cpuMicros: median(runs, func(m throughput) float64 { return m.cpuMicros }),
	}
	for _, run := range runs {
		m.peakMiB = max(m.peakMiB, run.peakMiB)
	}
	return m
}

// fastest returns the highest median rate among some systems, and whose it is.
func (r results) fastest(workload string, systems ...string) (rate float64, system string) {
	for _, s := range systems {
		if m := r.summary(workload, s); m.rate > rate {
			rate, system = m.rate, s
		}
	}
	return rate, system
}

// ran returns the systems that ran a workload, with the limit and the ceiling last.
func (r results) ran(workload string) []string {
	return slices.DeleteFunc(append(systemNames(systems), limit, ceiling), func(s string) bool { return r.throughput[pair{workload, s}] == nil })
}

func (r results) medianDelays(system string) delays {
	runs := r.delays[system]
	return delays{
		p50:     median(runs, func(d delays) time.Duration { return d.p50 }),
		p99:     median(runs, func(d delays) time.Duration { return d.p99 }),
		restart: median(runs, func(d delays) time.Duration { return d.restart }),
	}
}

func median[Run any, T ~int64 | ~float64](runs []Run, figure func(Run) T) T {
	if len(runs) == 0 {
		return 0
	}
	figures := make([]T, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	slices.Sort(figures)
	return (figures[(len(runs)-1)/2] + figures[len(runs)/2]) / 2
}
