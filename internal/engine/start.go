package engine

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
)

// startTimeout bounds one attempt to start, so that a dead connection is left behind.
const startTimeout = time.Minute

// start waits for both servers, runs the checks, and gives each partition its
// row. It claims nothing, so an instance that fails them displaces no one.
func (s *service) start(ctx context.Context) (partitions []offsets.Partition, err error) {
	for failures := 1; ; failures++ {
		attempt, cancel := context.WithTimeout(ctx, startTimeout)
		partitions, err = s.tryStart(attempt)
		cancel()
		if err == nil {
			err = s.enter(ctx)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			return partitions, ctx.Err()
		case !session.Passing(err):
			return nil, session.WrongSetup(err)
		}
		s.retrying("waiting to start", err)
		select {
		case <-time.After(partition.Pause(failures)):
		case <-ctx.Done():
		}
	}
}

func (s *service) tryStart(ctx context.Context) ([]offsets.Partition, error) {
	if err := s.prepareDatabase(ctx); err != nil {
		return nil, err
	}
	stored, err := s.Store.States(ctx)
	if err != nil {
		return nil, err
	}
	topology, partitions, err := s.Discover(ctx, stored)
	if err != nil {
		return nil, err
	}
	if err := s.CheckMirror(ctx, s.targets, partitions); err != nil {
		return nil, err
	}
	if err := s.locateUntil(ctx, partitions); err != nil {
		return nil, err
	}
	if err := s.checkReading(ctx, topology, partitions, stored); err != nil {
		return nil, err
	}
	rows := list.By(stored, offsets.State.TopicPartition)
	unseeded := list.Filter(partitions, func(partition offsets.Partition) bool { return rows[partition] == nil })
	if err := s.seed(ctx, topology, unseeded, s.Kafka.Start); err != nil {
		return nil, err
	}
	if len(stored) > 0 {
		err = s.AcceptGaps(ctx, unseeded...) // They are new, so no row has come from them.
	}
	if err := errors.Join(err, s.AcceptGapsOfEmptyTables(ctx, s.targets, partitions)); err != nil {
		return nil, err
	}
	// A named topic that is gone keeps its partitions, so that they show as held.
	for _, state := range stored {
		if !topology.Has(state.Partition) && s.Kafka.TopicPattern == "" && s.Kafka.Wants(state.Topic, state.Number) {
			partitions = append(partitions, state.Partition)
		}
	}
	s.topology.Store(&topology)
	if s.feeds, err = s.RecordStart(ctx, s.targets); err != nil {
		return nil, err
	}
	// Here too, since a short run may end before its chores begin.
	return partitions, s.showGaps(ctx)
}

// enter fills new roll-ups, for as long as that takes, and only then lets other instances know of this one.
func (s *service) enter(ctx context.Context) error {
	if err := s.DeclareRollups(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return s.Store.Renew(ctx, &s.lease)
}

func (s *service) prepareDatabase(ctx context.Context) (err error) {
	if err := s.Ping(ctx); err != nil {
		return err
	}
	if err := s.Migrate(ctx); err != nil {
		return err
	}
	if s.targets, err = s.CheckTargets(ctx); err != nil {
		return err
	}
	if _, err := s.CheckRollups(ctx, s.targets); err != nil || s.Adopt {
		return err
	}
	return s.Store.CheckPipeline(ctx, s.Identity(s.targets))
}

func (s *service) locateUntil(ctx context.Context, partitions []offsets.Partition) (err error) {
	if !s.Until.IsZero() {
		s.until, err = s.Cluster.Locate(ctx, s.Until, partitions)
	}
	if errors.Is(err, kafka.ErrPosition) {
		return setting.Under(err, "until")
	}
	return err
}

// checkReading looks at what the run is about to read, before it leaves any trace.
func (s *service) checkReading(ctx context.Context, topology kafka.Topology, partitions []offsets.Partition, stored []offsets.State) error {
	plan, err := s.PlanReading(ctx, topology, partitions, stored)
	if err != nil {
		return err
	}
	plan.Until = s.until
	if plan.First {
		if err := s.CheckStartIsRetained(ctx, s.Kafka.Start, plan.From); err != nil {
			s.warn("checking kafka.start", err)
		}
	}
	return s.CheckOtherGroups(ctx, s.targets, plan)
}

// seed gives rows to partitions that may lack them: at start if these are the
// group's first, and otherwise at their beginning.
func (s *service) seed(ctx context.Context, topology kafka.Topology, partitions []offsets.Partition, start source.Position) error {
	if len(partitions) == 0 {
		return nil
	}
	beginning, err := s.Locate(ctx, topology, source.Earliest(), partitions)
	if err != nil {
		return err
	}
	return s.Store.Seed(ctx, beginning, func(tx pgx.Tx) ([]offsets.Position, error) {
		if err := s.CheckFirstStart(ctx, tx, s.targets); err != nil || start.IsZero() {
			return beginning, err
		}
		return s.LocateStart(ctx, topology, start, partitions)
	})
}

// seedLater gives partitions rows at their beginning, in a group that has others.
func (s *service) seedLater(ctx context.Context, topology kafka.Topology, partitions []offsets.Partition) error {
	if len(partitions) == 0 {
		return nil
	}
	beginning, err := s.Locate(ctx, topology, source.Earliest(), partitions)
	if err == nil {
		err = s.Store.CheckWhole(ctx, false)
	}
	if err != nil {
		return err
	}
	return s.Store.Seed(ctx, beginning, func(pgx.Tx) ([]offsets.Position, error) { return nil, errRowGone })
}
