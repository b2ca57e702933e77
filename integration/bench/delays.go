package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
)

// untimedPasses let the JVMs, the broker's among them, compile their paths for small batches.
const untimedPasses = 2

// delays is what one run measured of a system, on the append workload at a
// steady rate.
type delays struct {
	p50, p99 time.Duration
	ackP99   time.Duration // until the broker acknowledges: the part that is not the system's
	restart  time.Duration // 0 if not measured
}

func (d delays) String() string {
	return fmt.Sprintf("p50 %s  p99 %s (to the broker alone: %s)  restart %s", millis(d.p50), millis(d.p99), millis(d.ackP99), millis(d.restart))
}

// measureDelays times count records, after passes of as many that are not timed.
func measureDelays(ctx context.Context, r *rig, s system, rate, count, passes int64) (delays, error) {
	t := &trial{rig: r, workload: appendWorkload()}
	defer t.Close()
	if err := t.setUp(ctx, time.Millisecond); err != nil {
		return delays{}, err
	}
	e, err := t.enter(ctx, s, forLatency)
	if err != nil {
		return delays{}, err
	}
	if err := t.warmUp(ctx, rate, e); err != nil {
		return delays{}, err
	}
	var measured delays
	for range passes + 1 {
		// Or the broker's logs pile up unwritten, and when the system flushes them every commit waits for the disk.
		if err := e.db.settle(ctx); err != nil {
			return delays{}, err
		}
		if measured, err = e.timeRecords(ctx, rate, count); err != nil {
			return delays{}, err
		}
	}
	if !s.usesXA {
		if measured.restart, err = e.timeRestart(ctx, max(rate/10, 1)); err != nil {
			return delays{}, err
		}
	}
	return measured, e.finish(ctx)
}

// timeRecords sends records at a steady rate, and returns their latencies.
func (e *entrant) timeRecords(ctx context.Context, rate, count int64) (delays, error) {
	t := e.trial
	first := t.produced
	sent, acks := make([]time.Time, 0, count), make([]time.Duration, 0, count)
	started := time.Now()
	if err := t.producer.send(ctx, func(yield func(*kgo.Record) bool) {
		for r := range t.next(ctx, count) {
			// Waking for each record would take the cores from what is measured.
			if early := time.Until(started.Add(time.Duration(len(sent)) * time.Second / time.Duration(rate))); early > 0 {
				time.Sleep(max(early, time.Millisecond))
			}
			sent = append(sent, time.Now())
			if !yield(r) {
				return
			}
		}
	}, func(inFlight time.Duration) { acks = append(acks, inFlight) }); err != nil {
		return delays{}, err
	}
	if err := e.catchUp(ctx); err != nil {
		return delays{}, err
	}

	rows, err := e.db.Query(ctx, `SELECT pg_xact_commit_timestamp(xmin) FROM orders WHERE id >= $1 ORDER BY id`, first)
	if err != nil {
		return delays{}, err
	}
	committed, err := pgx.CollectRows(rows, pgx.RowTo[time.Time])
	if err != nil {
		return delays{}, err
	}
	if len(committed) != len(sent) {
		return delays{}, fmt.Errorf("%d records made %d rows", len(sent), len(committed))
	}
	latencies := make([]time.Duration, len(sent))
	for i := range sent {
		latencies[i] = committed[i].Sub(sent[i])
	}
	return delays{p50: percentile(latencies, 50), p99: percentile(latencies, 99), ackP99: percentile(acks, 99)}, nil
}

func percentile(durations []time.Duration, percent int) time.Duration {
	slices.Sort(durations)
	return durations[len(durations)*percent/100]
}

// timeRestart kills the entrant, sends count records, and times a new process from
// its start until they are stored.
func (e *entrant) timeRestart(ctx context.Context, count int64) (time.Duration, error) {
	e.process.Kill()
	if err := e.trial.produce(ctx, count); err != nil {
		return 0, err
	}
	started := time.Now()
	if err := e.start(); err != nil {
		return 0, err
	}
	err := e.catchUp(ctx)
	return time.Since(started), err
}
