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
//
// Idling: Lockstep's CPU time on a thousand partitions that get no records.
//
// Replaying: verify beside the load of the same records, and how long a rebuild stops a steady pipeline.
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
	"slices"
	"strings"
	"syscall"
	"time"
)

// options choose what to measure, and at what size.
type options struct {
	workloads []workload
	systems   []system
	skipped   []pair
	runs      int
	warmUp    int64 // records
	backlog   int64 // records
	keys      int64
	ceilings  bool
	rate      int64 // records a second
	latency   time.Duration
	idle      time.Duration
	replayed  int64  // records
	chart     string // a file's name
}

func main() {
	debug.SetGCPercent(400) // the generators make much garbage in a tiny heap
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
	chosen := flags.String("workloads", "standard,width", "what to measure the throughput of: names, or these two sets; empty for nothing")
	entered := flags.String("systems", strings.Join(systemNames(systems), ","), "what to run; all but lockstep come from Maven")
	skipped := flags.String("skip", "", "what to leave out, as in upsert/flink,latency/spark")
	flags.IntVar(&opts.runs, "runs", 3, "runs to take the median of")
	flags.Int64Var(&opts.warmUp, "warmup", 1_000_000, "records before the timing starts")
	flags.Int64Var(&opts.backlog, "records", 3_000_000, "records that are timed; more of quick ones, fewer of heavy ones")
	flags.Int64Var(&opts.keys, "keys", 1_000_000, "ids that upserts draw from; 20 times as many for upsert-wide")
	flags.BoolVar(&opts.ceilings, "ceilings", true, "also measure PostgreSQL alone, and beside the reading of the records")
	flags.Int64Var(&opts.rate, "rate", 20_000, "records a second while measuring latency")
	flags.DurationVar(&opts.latency, "latency", 10*time.Second, "how long to measure latency; 0 skips latency and restart")
	flags.DurationVar(&opts.idle, "idle", 15*time.Second, "how long to measure idling; 0 skips it")
	flags.Int64Var(&opts.replayed, "replay", 5_000_000, "records to verify and rebuild, once; at least 1000; 0 skips that")
	flags.StringVar(&opts.chart, "chart", "", "write the standard workloads' median rates to this SVG `file`")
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
	if opts.skipped, err = choosePairs(*skipped); err != nil {
		return opts, err
	}
	opts.workloads, err = chooseWorkloads(*chosen, opts.keys)
	return opts, err
}

// splitList splits at commas. An empty list has no names.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// choosePairs reads a list of workload/system, in which latency counts as a workload.
func choosePairs(list string) (pairs []pair, err error) {
	known := slices.Concat(namesOf(standardWorkloads(1)), namesOf(widthWorkloads(1)), []string{"latency"})
	for _, name := range splitList(list) {
		workload, system, _ := strings.Cut(name, "/")
		if !slices.Contains(known, workload) || !slices.Contains(append(systemNames(systems), ceiling, limit), system) {
			return nil, fmt.Errorf("-skip: %q is not a workload and a system, such as upsert/flink", name)
		}
		pairs = append(pairs, pair{workload, system})
	}
	return pairs, nil
}

func (o options) skips(workload, system string) bool {
	return slices.Contains(o.skipped, pair{workload, system})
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
	if err := r.warmPostgres(ctx, min(opts.backlog/10, sharedBuffers)); err != nil {
		return fmt.Errorf("warm PostgreSQL up: %w", err)
	}
	all, err := measure(ctx, r, opts, progress)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s; median of %d\n", r.description, opts.runs)
	if all.replays != nil {
		fmt.Fprintf(out, "\nReplaying %d records: %v (one run)\n", opts.replayed, all.replays)
	}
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
			if count < 1 || !s.timesLatency || opts.skips("latency", s.name) {
				continue
			}
			d, err := measureDelays(ctx, r, s, opts.rate, count, untimedPasses)
			if err != nil {
				return all, fmt.Errorf("latency: %w", err)
			}
			all.delays[s.name] = append(all.delays[s.name], d)
			show("latency", s.name, d)
		}
		if s := opts.systems[0]; opts.idle > 0 && !s.isPeer() {
			share, err := measureIdle(ctx, r, s, opts.idle)
			if err != nil {
				return all, fmt.Errorf("idling: %w", err)
			}
			all.idle = append(all.idle, share)
			show("idling", s.name, share)
		}
		if run == 1 && opts.replayed > 0 && !opts.systems[0].isPeer() {
			m, err := measureReplays(ctx, r, opts)
			if err != nil {
				return all, fmt.Errorf("replaying: %w", err)
			}
			all.replays = &m
			show("replaying", lockstep, m)
		}
	}
	return all, nil
}
