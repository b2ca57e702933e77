// Command demo shows Lockstep's promise. It streams orders, a few of them bad,
// into a table with no unique key, kills lockstep with SIGKILL again and again,
// and then counts what the database holds, and has lockstep verify it.
//
// It needs PostgreSQL's programs, and neither Docker nor Java: the broker runs
// in this process.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	kills := flag.Int("kills", 5, "how many times to kill lockstep")
	watch := flag.Duration("watch", 0, "how long to let lockstep run after the kills, to look at its page")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *kills, *watch)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, kills int, watch time.Duration) error {
	fmt.Fprintln(out, "Building lockstep, and starting a broker and a throwaway PostgreSQL...")
	s := &stage{}
	defer s.Close()
	if err := s.setUp(ctx); err != nil {
		return err
	}

	if watch == 0 {
		fmt.Fprintln(out, "To watch throughput, lag and dead letters live on Lockstep's page: make demo ARGS=-watch=2m")
	}
	fmt.Fprintf(out, "Streaming %d orders a second, 1 in %d of them bad, into a table with no unique key.\n\n", ordersPerSecond, badEvery)
	var produced int64
	killed := make(chan struct{})
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		produced, err = s.stream(bothCtx, killed)
		return err
	})
	both.Go(func() error {
		defer close(killed)
		for kill := 1; kill <= kills; kill++ {
			if err := s.runAndKill(bothCtx, out, kill); err != nil {
				return err
			}
		}
		if watch > 0 {
			return s.watch(bothCtx, out, watch)
		}
		return nil
	})
	if err := both.Wait(); err != nil {
		return err
	}

	fmt.Fprint(out, "\nOne last run takes what is left. Then, counted in the database:\n\n")
	if _, err := s.finish(ctx, "run", "--until", "latest"); err != nil {
		return err
	}
	counts, err := count(ctx, s.db, produced)
	if err != nil {
		return err
	}
	if err := counts.report(out); err != nil {
		return err
	}

	fmt.Fprint(out, "\nYou can prove that of your own tables, by replaying their topics:\n\n$ lockstep verify\n")
	verdict, err := s.finish(ctx, "verify")
	fmt.Fprint(out, verdict)
	return err
}
