package main

import (
	"context"
	"fmt"
	"time"
)

const idlePartitions = 1000

// coreShare is CPU time as a part of the time that passed.
type coreShare float64

func (s coreShare) String() string { return fmt.Sprintf("%.2f%% of a core", 100*float64(s)) }

// measureIdle watches Lockstep for a span, after it has stored a record of each partition.
func measureIdle(ctx context.Context, r *rig, s system, span time.Duration) (coreShare, error) {
	t := &trial{rig: r, workload: partitionsWorkload("idle", idlePartitions)}
	defer t.Close()
	if err := t.setUp(ctx, 20*time.Millisecond); err != nil {
		return 0, err
	}
	e, err := t.enter(ctx, s, forLatency)
	if err != nil {
		return 0, err
	}
	if err := t.warmUp(ctx, idlePartitions, e); err != nil {
		return 0, err
	}
	before, _, err := usage(e.process.PID())
	if err != nil {
		return 0, err
	}
	select {
	case <-time.After(span):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	after, _, err := usage(e.process.PID())
	if err != nil {
		return 0, err
	}
	// One that had stopped reading would seem the idlest.
	if err := t.warmUp(ctx, idlePartitions, e); err != nil {
		return 0, err
	}
	return coreShare((after - before) / span.Seconds()), e.finish(ctx)
}
