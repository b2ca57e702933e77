package etl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
)

const (
	// drainTimeout is how long a stop may take to commit what is in hand.
	drainTimeout = 10 * time.Second
	// choreTimeout bounds any work that is not a batch.
	choreTimeout = 10 * time.Second
)

// A service is one run of a pipeline: its workers, and the chores around them.
type service struct {
	*session
	log     *slog.Logger
	muffler muffler
	lease   offsets.Lease
	// targets are those known at the start.
	targets []*relation.Target
	// until has each partition's end, if the run has one.
	until    map[offsets.Partition]int64
	topology atomic.Pointer[kafka.Topology]
	// finish ends the run, with errFinished or a failure.
	finish context.CancelCauseFunc

	dealer
	// known and joined belong to whoever discovers partitions.
	known  map[offsets.Partition]bool
	joined []string
}

var errFinished = errors.New("finished")

func newService(s *session) *service {
	return &service{
		session: s, log: s.config.Logger.With("group", s.config.Group),
		lease: offsets.Lease{Owner: s.sink.Owner, Instance: instanceName()}, known: map[offsets.Partition]bool{},
	}
}

func (s *service) run(parent context.Context) error {
	s.monitor.reset()
	defer s.monitor.setRunning(false)
	partitions, err := s.start(parent)
	if parent.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}

	ctx, finish := context.WithCancelCause(parent)
	s.finish = finish
	// Work in hand outlives ctx, up to a deadline.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var workers, chores sync.WaitGroup
	for range s.config.Workers {
		w := newWorker(s)
		s.workers = append(s.workers, w)
		workers.Go(func() { w.run(work, ctx.Done()) })
	}
	s.monitor.setRunning(true)
	s.log.Info("started", "partitions", len(partitions), "workers", len(s.workers), "assignment", s.config.Kafka.Assignment, "instance", s.lease.Instance)
	if len(partitions) == 0 {
		s.log.Warn("no topic matches kafka.topic_pattern yet", "pattern", s.config.Kafka.TopicPattern)
	}
	if err := s.adopt(partitions); err != nil {
		finish(err)
	}
	mirror := s.startChores(ctx, &chores)

	select {
	case <-ctx.Done():
	case err := <-s.cluster.Fatal():
		finish(err)
	}
	s.log.Info("stopping")
	deadline := time.AfterFunc(drainTimeout, abandon)
	defer deadline.Stop()
	workers.Wait()
	chores.Wait()
	s.leave(context.WithoutCancel(ctx), mirror)
	s.log.Info("stopped")
	if cause := context.Cause(ctx); !errors.Is(cause, errFinished) && !errors.Is(cause, context.Cause(parent)) {
		return cause
	}
	return nil
}

// adopt takes up partitions that have their rows.
func (s *service) adopt(partitions []offsets.Partition) error {
	for _, partition := range partitions {
		s.known[partition] = true
	}
	if s.config.Kafka.Assignment == source.Direct {
		s.deal(partitions, offsets.DisplaceOlder)
		return nil
	}
	topics := slices.Sorted(maps.Keys(s.topology.Load().Topics))
	if len(topics) == 0 || slices.Equal(topics, s.joined) {
		return nil
	}
	if err := s.cluster.Join(topics, &s.dealer); err != nil {
		return fmt.Errorf("joining Kafka group %s: %w", s.config.Kafka.GroupID, err)
	}
	s.joined = topics
	return nil
}

// leave frees the partitions, so that a standby need not wait for the lease to run out.
func (s *service) leave(ctx context.Context, mirror *mirror) {
	// First, so that no commit of ours comes after one of the next owner's.
	mirror.flush(2 * time.Second)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := errors.Join(s.store.NotePositions(ctx, s.sink.Owner, historyInterval), s.storeCatchUps(ctx, s.catchUps.all()))
	if err == nil {
		err = errors.Join(s.store.EndLease(ctx, s.sink.Owner), s.store.Release(ctx, s.sink.Owner, nil))
	}
	if err != nil {
		s.log.Warn("could not release the partitions; they are free once the lease runs out", "error", err)
	}
}
