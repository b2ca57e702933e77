package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// A ResolvePlan is what ending a hold does, or would do.
type ResolvePlan struct {
	offsets.Partition
	// Offset is the stored one.
	Offset     int64  `json:"offset"`
	HoldReason string `json:"hold_reason,omitempty"`
	HoldDetail string `json:"hold_detail,omitempty"`
	// RejectThrough is nil if the plan accepts a loss.
	RejectThrough *int64 `json:"reject_through,omitempty"`
	AcceptLoss    bool   `json:"accept_loss,omitempty"`
	Executed      bool   `json:"executed"`
	// Ended is set once a running instance has gone on past the hold.
	Ended bool `json:"ended"`
}

// RejectThrough lets a partition's failing records up to an offset become dead
// letters, whatever would hold them otherwise. Good records are still
// applied. It never reaches past the records that Kafka has now. Without execute
// it only plans.
func (a Console) RejectThrough(ctx context.Context, partition offsets.Partition, offset int64, execute bool) (ResolvePlan, error) {
	return a.resolveHold(ctx, partition, execute, func(plan *ResolvePlan, end int64) (offsetstore.Resolution, error) {
		if !hold.Reason(plan.HoldReason).AtRecord() {
			return offsetstore.Resolution{}, fmt.Errorf("%s is held for %s, which rejecting records cannot end: %s",
				partition, plan.HoldReason, plan.HoldDetail)
		}
		plan.RejectThrough = new(min(offset, end-1))
		if *plan.RejectThrough < plan.Offset {
			return offsetstore.Resolution{}, fmt.Errorf("%s stands at offset %d, and has no record left to read up to %d; "+
				"`lockstep status` shows what holds it, if anything", partition, plan.Offset, offset)
		}
		return offsetstore.Resolution{RejectThrough: *plan.RejectThrough}, nil
	})
}

// AcceptLoss lets a partition that is held for [DataLoss] go on after the gap.
// It refuses any other, so that a later loss is still noticed. Without execute it
// only plans.
func (a Console) AcceptLoss(ctx context.Context, partition offsets.Partition, execute bool) (ResolvePlan, error) {
	return a.resolveHold(ctx, partition, execute, func(plan *ResolvePlan, _ int64) (offsetstore.Resolution, error) {
		plan.AcceptLoss = true
		if plan.HoldReason != string(hold.DataLoss) {
			return offsetstore.Resolution{}, fmt.Errorf("%s is not held for %s, so there is no loss to accept; "+
				"`lockstep status` shows what holds it, if anything", partition, hold.DataLoss)
		}
		return offsetstore.Resolution{RejectThrough: -1, AcceptLoss: true}, nil
	})
}

// resolveHold leaves in the row what decide makes of it and of the log's end.
// The partition's owner acts on that, now or when it next runs.
func (a *Admin) resolveHold(ctx context.Context, partition offsets.Partition, execute bool,
	decide func(plan *ResolvePlan, end int64) (offsetstore.Resolution, error),
) (plan ResolvePlan, err error) {
	states, err := a.Offsets(ctx)
	if err != nil {
		return plan, err
	}
	i := slices.IndexFunc(states, func(state offsets.State) bool { return state.Partition == partition })
	if i < 0 {
		return plan, fmt.Errorf("group %s has no partition %s; `lockstep offsets show` lists those that it has",
			a.pipeline.Group, partition)
	}
	plan = ResolvePlan{Partition: partition, Offset: states[i].Offset, HoldReason: states[i].HoldReason, HoldDetail: states[i].HoldDetail}

	s, err := a.open()
	if err != nil {
		return plan, err
	}
	defer s.Close()
	topology, err := s.Cluster.Describe(ctx, []string{partition.Topic})
	if err != nil {
		return plan, err
	}
	if !topology.Has(partition) {
		return plan, fmt.Errorf("%s has no partition %s to go on in; restore the topic, or take it out of the configuration",
			a.pipeline.Kafka, partition)
	}
	bounds, err := s.Cluster.Bounds(ctx, []offsets.Partition{partition}, false)
	if err != nil {
		return plan, err
	}
	resolution, err := decide(&plan, bounds[partition].High)
	if err != nil || !execute {
		return plan, err
	}
	if err := s.Store.Resolve(ctx, partition, resolution); err != nil {
		return plan, err
	}
	plan.Executed = true
	if plan.HoldReason != "" {
		plan.Ended, err = s.awaitEndOfHold(ctx, plan)
	}
	return plan, err
}

// resolveWait is ample for an owner, which tries a held partition every few seconds.
const resolveWait = 30 * time.Second

// awaitEndOfHold reports whether the owner has gone on. With no owner it reports false at once.
func (s operation) awaitEndOfHold(ctx context.Context, plan ResolvePlan) (bool, error) {
	for deadline := time.Now().Add(resolveWait); ; time.Sleep(50 * time.Millisecond) {
		states, err := s.Store.States(ctx)
		i := slices.IndexFunc(states, func(state offsets.State) bool { return state.Partition == plan.Partition })
		switch {
		case err != nil || i < 0:
			return false, err
		case states[i].Offset != plan.Offset || states[i].HoldReason == "":
			return true, nil
		case states[i].Instance == "":
			return false, nil
		case time.Now().After(deadline):
			return false, fmt.Errorf("the resolution is stored, but %s is still held: %s", plan.Partition, states[i].HoldDetail)
		}
	}
}
