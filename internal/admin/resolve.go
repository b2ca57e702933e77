package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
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

// decide fills in the way out of the hold, in a log that ends at end.
func (plan *ResolvePlan) decide(rejectThrough *int64, end int64) error {
	const seeStatus = "`lockstep status` shows what holds it, if anything"
	switch reason := hold.Reason(plan.HoldReason); {
	case rejectThrough == nil && reason != hold.DataLoss:
		return fmt.Errorf("%s is not held for %s, so there is no loss to accept; %s", plan.Partition, hold.DataLoss, seeStatus)
	case rejectThrough == nil:
		plan.AcceptLoss = true
	case !reason.AtRecord():
		return fmt.Errorf("%s is held for %s, which rejecting records cannot end: %s", plan.Partition, reason, plan.HoldDetail)
	case min(*rejectThrough, end-1) < plan.Offset:
		return fmt.Errorf("%s stands at offset %d, and has no record left to read up to %d; %s",
			plan.Partition, plan.Offset, *rejectThrough, seeStatus)
	default:
		plan.RejectThrough = new(min(*rejectThrough, end-1))
	}
	return nil
}

// Resolve lets a partition's failing records up to rejectThrough become dead letters, whatever would hold them
// otherwise, but never past the records that Kafka has now. With nil, it lets one that is held for lost data go on
// after the gap, and refuses any other, so that a later loss is still noticed. Without execute it only plans.
// The partition's owner acts on it, now or when it next runs.
func (a Console) Resolve(ctx context.Context, partition offsets.Partition, rejectThrough *int64, execute bool) (plan ResolvePlan, _ error) {
	states, err := a.Offsets(ctx)
	if err != nil {
		return plan, err
	}
	row := list.By(states, offsets.State.TopicPartition)[partition]
	if row == nil {
		return plan, fmt.Errorf("group %s has no partition %s; `lockstep offsets show` lists those that it has",
			a.pipeline.Group, partition)
	}
	plan = ResolvePlan{Partition: partition, Offset: row.Offset, HoldReason: row.HoldReason, HoldDetail: row.HoldDetail}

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
	if err := plan.decide(rejectThrough, bounds[partition].High); err != nil || !execute {
		return plan, err
	}
	resolution := offsetstore.Resolution{RejectThrough: *cmp.Or(plan.RejectThrough, new(int64(-1))), AcceptLoss: plan.AcceptLoss}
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
		switch row := list.By(states, offsets.State.TopicPartition)[plan.Partition]; {
		case err != nil || row == nil:
			return false, err
		case row.Offset != plan.Offset || row.HoldReason == "":
			return true, nil
		case row.Instance == "":
			return false, nil
		case time.Now().After(deadline):
			return false, fmt.Errorf("the resolution is stored, but %s is still held: %s", plan.Partition, row.HoldDetail)
		}
	}
}
