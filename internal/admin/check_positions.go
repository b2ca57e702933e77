package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
)

func (c *checker) positions(ctx context.Context) (string, error) {
	if len(c.stored) == 0 {
		return c.firstStart(ctx)
	}
	bounds, err := c.Cluster.Bounds(ctx, c.partitions, false)
	if err != nil {
		return "", err
	}
	faults := []error{c.otherGroups(ctx)}
	var lag int64
	for _, state := range c.stored {
		if !c.Kafka.Wants(state.Topic, state.Number) || c.Kafka.TopicPattern != "" && !c.topology.Has(state.Partition) {
			continue
		}
		lag += max(0, bounds[state.Partition].High-state.Offset)
		err := c.Cluster.Check(ctx, c.topology, bounds[state.Partition], state.Position, !hold.Reason(state.HoldReason).AtRecord())
		if err == nil && state.Offset < bounds[state.Partition].High && c.version >= migrations.Latest() {
			err = c.checkUnreadDeletes(ctx, state.Position)
		}
		_, warns := errors.AsType[warning](err)
		loss, _ := errors.AsType[*kafka.Loss](err)
		switch {
		case session.Passing(err), errors.Is(err, kafka.ErrOtherCluster):
			return "", err // It would be the same for every partition.
		case warns:
			faults = append(faults, err, storedHold(&state))
		case c.MayPass(loss, &state):
			faults = append(faults, warning{fmt.Errorf("%s: %w; a run goes on at offset %d", state.Partition, err, loss.Resume.Offset)})
		case err != nil:
			faults = append(faults, fmt.Errorf("%s: %w", state.Partition, session.HoldOf(state.Partition, err).Err))
		default:
			faults = append(faults, storedHold(&state))
		}
	}
	return fmt.Sprintf("all are in Kafka's logs, with a lag of %d", lag), oncePerCause(setting.Split(errors.Join(faults...)))
}

// oncePerCause keeps the first of the partitions' faults that have the same cause, so that they bury no other finding.
func oncePerCause(faults []error) error {
	return errors.Join(list.Map(hold.ByCause(faults, error.Error), func(alike []error) error {
		if len(alike) == 1 {
			return alike[0]
		}
		return fmt.Errorf("%w. The same goes for %s", alike[0], english.Plural(len(alike)-1, "more partition", ""))
	})...)
}

// checkUnreadDeletes is CheckDeletes, and warns of a gap that may come later: only reading all of the backlog would find it.
func (c *checker) checkUnreadDeletes(ctx context.Context, at offsets.Position) error {
	safe, err := c.GapsSafeUntil(ctx, at)
	if err != nil || time.Now().Before(safe) {
		return err
	}
	if err := c.CheckDeletes(ctx, c.topology, at); err != nil {
		return err
	}
	return warning{fmt.Errorf("%s may have gone unread for longer than its delete.retention.ms; "+
		"a run holds if compaction has left a gap", at.Partition)}
}

// storedHold reports the hold of a partition whose position is sound. Only a run can show that its cause is gone.
func storedHold(state *offsets.State) error {
	err := fmt.Errorf("%s is held at offset %d for %s: %s", state.Partition, state.Offset, state.HoldReason, state.HoldDetail)
	switch hold.Reason(state.HoldReason) {
	case "":
		return nil
	case hold.ForeignKeyWait, hold.OrderWait, hold.TableLocked:
		return warning{err}
	case hold.DataLoss, hold.OtherCluster, hold.Unreadable:
		return warning{fmt.Errorf("%s was held for %s, and its position is sound now", state.Partition, state.HoldReason)}
	}
	if state.RejectThrough >= state.Offset && state.Instance == "" {
		return warning{fmt.Errorf("%w; the next run acts on its resolution", err)}
	}
	return fmt.Errorf("%w; once that is mended, `lockstep run` ends the hold", err)
}

func (c *checker) firstStart(ctx context.Context) (string, error) {
	start := c.Kafka.Start
	positions, err := c.LocateStart(ctx, c.topology, start, c.partitions)
	c.start = nextOffsets{}
	for _, at := range positions {
		c.start[at.Partition] = at.Offset
	}
	if err == nil {
		err = c.otherGroups(ctx)
		if doubt := c.CheckStartIsRetained(ctx, start, positions); doubt != nil {
			err = errors.Join(warning{doubt}, err)
		}
	}
	return "the first start begins at " + start.String(), errors.Join(c.CheckFirstStart(ctx, c.Pool, c.targets), err)
}

func (c *checker) otherGroups(ctx context.Context) error {
	plan, err := c.PlanReading(ctx, c.topology, c.partitions, c.stored)
	if err != nil || c.version == 0 {
		return err
	}
	return c.CheckOtherGroups(ctx, c.targets, plan)
}
