// Command bench measures Lockstep, on its defaults, between real Apache Kafka
// and a durable PostgreSQL on this machine, beside what those two can do alone.
// It runs on Linux, whose /proc gives a process's CPU time and memory.
//
// Throughput: Lockstep warms up, is frozen while a backlog is produced, and is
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
	runs      int
	warmUp    int64 // records
	backlog   int64 // records
	keys      int64
	ceilings  bool
	rate      int64 // records a second
	latency   time.Duration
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
	flags.IntVar(&opts.runs, "runs", 3, "runs to take the median of")
	flags.Int64Var(&opts.warmUp, "warmup", 1_000_000, "records before the timing starts")
	flags.Int64Var(&opts.backlog, "records", 3_000_000, "records that are timed; more of quick ones, fewer of heavy ones")
	flags.Int64Var(&opts.keys, "keys", 1_000_000, "ids that upserts draw from")
	flags.BoolVar(&opts.ceilings, "ceilings", true, "also measure PostgreSQL alone, and the Kafka client alone")
	flags.Int64Var(&opts.rate, "rate", 20_000, "records a second while measuring latency")
	flags.DurationVar(&opts.latency, "latency", 10*time.Second, "how long to measure latency; 0 skips latency and restart")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q; -h lists the flags", flags.Arg(0))
	}
	if min(int64(opts.runs), opts.warmUp, opts.backlog, opts.keys, opts.rate) < 1 {
		return opts, errors.New("-runs, -warmup, -records, -keys and -rate must be at least 1")
	}
	var err error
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

// run interleaves the runs, so that a slow spell of the machine is spread over
// the workloads. It prints the medians to out and each run to progress.
func run(ctx context.Context, opts options, out, progress io.Writer) error {
	r := &rig{}
	defer r.Close()
	if err := r.start(ctx); err != nil {
		return err
	}

	all := results{throughput: map[string][]throughput{}}
	for run := 1; run <= opts.runs; run++ {
		for _, w := range opts.workloads {
			measured, err := measureThroughput(ctx, r, w, opts.scaledFor(w))
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			all.throughput[w.name] = append(all.throughput[w.name], measured)
			fmt.Fprintf(progress, "run %d/%d  %-10s %v\n", run, opts.runs, w.name, measured)
		}
		if opts.latency > 0 {
			measured, err := measureDelays(ctx, r, opts)
			if err != nil {
				return fmt.Errorf("latency: %w", err)
			}
			all.delays = append(all.delays, measured)
			fmt.Fprintf(progress, "run %d/%d  %-10s %v\n", run, opts.runs, "latency", measured)
		}
	}
	fmt.Fprintf(out, "\n%s; median of %d\n\n", r.description, opts.runs)
	return all.report(out, opts)
}
