package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

// delays is what one run measured of the append workload at a steady rate.
type delays struct {
	p50, p99 time.Duration
	ackP99   time.Duration // until the broker acknowledges: the part that is not Lockstep's
	restart  time.Duration
}

func (d delays) String() string {
	return fmt.Sprintf("p50 %s  p99 %s (to the broker alone: %s)  restart %s", millis(d.p50), millis(d.p99), millis(d.ackP99), millis(d.restart))
}

func measureDelays(ctx context.Context, r *rig, opts options) (delays, error) {
	t := &trial{rig: r, workload: appendWorkload()}
	defer t.Close()
	if err := t.setUp(ctx, time.Millisecond); err != nil {
		return delays{}, err
	}
	if err := t.warmUp(ctx, opts.rate); err != nil {
		return delays{}, err
	}
	if err := t.db.settle(ctx); err != nil {
		return delays{}, err
	}
	// A first pass lets the broker's JVM compile its path for small requests.
	if _, err := t.timeRecords(ctx, opts.rate, opts.latency); err != nil {
		return delays{}, err
	}
	measured, err := t.timeRecords(ctx, opts.rate, opts.latency)
	if err != nil {
		return delays{}, err
	}
	if measured.restart, err = t.timeRestart(ctx, max(opts.rate/10, 1)); err != nil {
		return delays{}, err
	}
	return measured, t.finish(ctx)
}

// timeRecords sends records at a steady rate, and returns their latencies.
func (t *trial) timeRecords(ctx context.Context, rate int64, duration time.Duration) (delays, error) {
	first, count := t.produced, max(int64(duration.Seconds()*float64(rate)), 1)
	sent, acks := make([]time.Time, 0, count), make([]time.Duration, 0, count)
	started := time.Now()
	if err := t.producer.send(ctx, func(yield func(broker.Record) bool) {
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
	if err := t.catchUp(ctx); err != nil {
		return delays{}, err
	}

	rows, err := t.db.Query(ctx, `SELECT pg_xact_commit_timestamp(xmin) FROM orders WHERE id >= $1 ORDER BY id`, first)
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

// timeRestart kills Lockstep, sends count records, and times a new process from
// its start until they are stored.
func (t *trial) timeRestart(ctx context.Context, count int64) (time.Duration, error) {
	t.lockstep.Kill()
	if err := t.produce(ctx, count); err != nil {
		return 0, err
	}
	started := time.Now()
	if err := t.startLockstep(); err != nil {
		return 0, err
	}
	err := t.catchUp(ctx)
	return time.Since(started), err
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
