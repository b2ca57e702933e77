// Command bench measures Lockstep, on its defaults, between real Apache Kafka
// and a durable PostgreSQL on this machine, beside its peers and beside what
// those two servers can do alone. It runs on Linux, whose /proc gives a process's
// CPU time and memory. The peers need a JDK, and up to 4 GB of memory each.
//
// Throughput: a system warms up, is frozen while a backlog is produced, and is
// timed from waking until the backlog is in the tables. Every cell of the tables
// is then checked against the generator.
//
// Latency: at a steady rate, from sending a record to its commit's timestamp.
//
// Restart: after SIGKILL, from starting the process until the records sent
// meanwhile are in the table.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

// options choose what to measure, and at what size.
type options struct {
	workloads []workload
	systems   []system
	runs      int
	warmUp    int64 // records
	backlog   int64 // records
	keys      int64
	ceilings  bool
	rate      int64 // records a second
	latency   time.Duration
	chart     string // a file's name
}

func main() {
	debug.SetGCPercent(400) // lest collecting a tiny heap lower the Kafka client's ceiling
	opts, err := parseFlags(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, opts, os.Stdout, os.Stderr)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	chosen := flags.String("workloads", strings.Join(workloadNames(), ","), "what to measure the throughput of; empty for nothing, width for the unusual shapes")
	entered := flags.String("systems", strings.Join(systemNames(systems), ","), "what to run; all but lockstep come from Maven")
	flags.IntVar(&opts.runs, "runs", 3, "runs to take the median of")
	flags.Int64Var(&opts.warmUp, "warmup", 1_000_000, "records before the timing starts")
	flags.Int64Var(&opts.backlog, "records", 3_000_000, "records that are timed; more of quick ones, fewer of heavy ones")
	flags.Int64Var(&opts.keys, "keys", 1_000_000, "ids that upserts draw from")
	flags.BoolVar(&opts.ceilings, "ceilings", true, "also measure PostgreSQL alone, and the Kafka client alone")
	flags.Int64Var(&opts.rate, "rate", 20_000, "records a second while measuring latency")
	flags.DurationVar(&opts.latency, "latency", 10*time.Second, "how long to measure latency; 0 skips latency and restart")
	flags.StringVar(&opts.chart, "chart", "", "write the median rates to this SVG `file`")
	_ = flags.Parse(args) // It exits on an error.
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q; -h lists the flags", flags.Arg(0))
	}
	if min(int64(opts.runs), opts.warmUp, opts.backlog, opts.keys, opts.rate) < 1 {
		return opts, errors.New("-runs, -warmup, -records, -keys and -rate must be at least 1")
	}
	var err error
	if opts.systems, err = chooseSystems(*entered); err != nil {
		return opts, err
	}
	opts.workloads, err = chooseWorkloads(*chosen, opts.keys)
	return opts, err
}

// scaledFor returns the options with the sizes that suit a workload.
func (o options) scaledFor(w workload) options {
	if w.divisor > 0 {
		o.warmUp, o.backlog = max(o.warmUp/w.divisor, 1), max(o.backlog/w.divisor, 1)
	}
	return o
}

// run prints the medians to out, and each run to progress.
func run(ctx context.Context, opts options, out, progress io.Writer) error {
	r := &rig{}
	defer r.Close()
	if err := r.start(ctx, opts.systems); err != nil {
		return err
	}
	// Thousands of small requests have the broker's JVM compile its paths now,
	// and not at the expense of the first system.
	if _, err := measureDelays(ctx, r, systems[0], opts.rate, max(opts.warmUp/5, 1), 0); err != nil {
		return fmt.Errorf("warm the broker up: %w", err)
	}
	all, err := measure(ctx, r, opts, progress)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s; median of %d\n", r.description, opts.runs)
	if err := all.report(out, opts); err != nil || opts.chart == "" {
		return err
	}
	return os.WriteFile(opts.chart, all.chart(opts.workloads), 0o644)
}

// measure interleaves the runs, so that a slow spell of the machine is spread
// over the workloads.
func measure(ctx context.Context, r *rig, opts options, progress io.Writer) (results, error) {
	all := results{throughput: map[pair][]throughput{}, delays: map[string][]delays{}}
	for i, w := range opts.workloads {
		opts.workloads[i].expected = remembered(w.expected)
	}
	started := time.Now()
	for run := 1; run <= opts.runs; run++ {
		show := func(what, system string, measured fmt.Stringer) {
			fmt.Fprintf(progress, "%6s  run %d/%d  %-14s %-10s %v\n", time.Since(started).Round(time.Second), run, opts.runs, what, system, measured)
		}
		for _, w := range opts.workloads {
			if err := measureThroughput(ctx, r, w, opts.scaledFor(w), func(system string, m throughput) {
				p := pair{w.name, system}
				all.throughput[p] = append(all.throughput[p], m)
				show(w.name, system, m)
			}); err != nil {
				return all, fmt.Errorf("%s: %w", w.name, err)
			}
		}
		count := int64(opts.latency.Seconds() * float64(opts.rate))
		for _, s := range opts.systems {
			if count < 1 || !s.timesLatency {
				continue
			}
			d, err := measureDelays(ctx, r, s, opts.rate, count, untimedPasses)
			if err != nil {
				return all, fmt.Errorf("latency: %w", err)
			}
			all.delays[s.name] = append(all.delays[s.name], d)
			show("latency", s.name, d)
		}
	}
	return all, nil
}
