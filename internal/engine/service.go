// Package engine runs a pipeline: its workers fetch, stage and commit, and its chores keep the rest up to date.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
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
	*session.Session
	monitor  *monitor
	catalog  *catalog.Catalog
	cores    int
	log      *slog.Logger
	logLimit logLimit
	lease    offsetstore.Lease
	// targets are those known at the start.
	targets []*relation.Target
	feeds   session.Feeds
	// until has each partition's end, if the run has one.
	until    map[offsets.Partition]int64
	topology atomic.Pointer[kafka.Topology]
	// growths and deadlines are what gates are set by.
	growths   growths
	deadlines gate.Deadlines
	// finish ends the run, with errFinished or a failure.
	finish context.CancelCauseFunc

	dealer
	// known belongs to whoever discovers partitions.
	known map[offsets.Partition]bool
	// adopting guards the partitions that have been taken up, and the topics for which the group has been joined.
	adopting sync.Mutex
	adopted  map[offsets.Partition]bool
	joined   []string
	// standsBy is set while a newer instance has other tables.
	standsBy atomic.Bool
	// firstBeat is when the chores began.
	firstBeat time.Time
	// changes counts the times that the group's rows or Kafka's topics were seen to change. stamp is the rows' last.
	changes atomic.Int64
	stamp   string
	// gapped are the tables whose gaps have been logged.
	gapped []string
}

var errFinished = errors.New("finished")

// ErrHeld matches the error of a run with an end that has nothing left to do but held partitions.
var ErrHeld = errors.New("only held partitions are left")

// An Engine runs one pipeline, once at a time.
type Engine struct {
	pipeline *session.Pipeline
	monitor  *monitor
}

func New(pipeline *session.Pipeline) *Engine {
	return &Engine{pipeline, newMonitor(pipeline.Batch.Interval)}
}

func (e *Engine) Snapshot() Snapshot { return e.monitor.snapshot() }

// Run moves records until ctx ends, or the pipeline's end is reached. registry, unless nil, has its metrics meanwhile.
func (e *Engine) Run(ctx context.Context, registry prometheus.Registerer) error {
	opened, err := e.pipeline.Open()
	if err != nil {
		return err
	}
	defer opened.Close()
	if registry != nil {
		if err := registry.Register(e.monitor); err != nil {
			return session.WrongSetup(fmt.Errorf("registering the metrics: %w; "+
				"give each pipeline a registry of its own, or wrap it with a label", err))
		}
		defer registry.Unregister(e.monitor)
	}
	s := &service{
		Session: opened, monitor: e.monitor, catalog: catalog.New(opened.Store, opened.Tables), cores: runtime.GOMAXPROCS(0),
		log: opened.Logger.With("group", opened.Group), known: map[offsets.Partition]bool{}, adopted: map[offsets.Partition]bool{},
		lease: offsetstore.Lease{Owner: opened.Sink.Owner, Instance: session.InstanceName(), TablesDigest: opened.TablesDigest()},
	}
	s.catalog.Log = s.log
	return s.run(ctx)
}

// endOf returns the offset up to which a partition is read.
func (s *service) endOf(name offsets.Partition) int64 {
	if until, ends := s.until[name]; ends {
		return until
	}
	return partition.NoEnd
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

	s.prepareGates(parent)
	ctx, finish := context.WithCancelCause(parent)
	s.finish = finish
	// Work in hand outlives ctx, up to a deadline.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var workers, chores sync.WaitGroup
	for len(s.workers) < s.Workers && (len(s.workers) == 0 || s.Kafka.TransactionTopic == "") {
		w := newWorker(s)
		s.workers = append(s.workers, w)
		workers.Go(func() { w.run(work, ctx) })
	}
	s.monitor.setUnmatched(s.Unmatched(len(partitions)))
	s.monitor.setRunning(true)
	s.log.Info("started", "partitions", len(partitions), "workers", len(s.workers),
		"assignment", s.Kafka.Assignment, "instance", s.lease.Instance)
	if len(partitions) == 0 {
		s.log.Warn("no topic matches kafka.topic_pattern yet", "pattern", s.Kafka.TopicPattern)
	}
	if err := s.adopt(partitions); err != nil {
		finish(err)
	}
	flushMirror := s.startChores(ctx, &chores)

	select {
	case <-ctx.Done():
	case err := <-s.Cluster.Fatal():
		finish(err)
	}
	s.log.Info("stopping")
	deadline := time.AfterFunc(drainTimeout, abandon)
	defer deadline.Stop()
	workers.Wait()
	chores.Wait()
	flushMirror() // Before leaving, so that no commit of ours comes after one of the next owner's.
	s.leave(context.WithoutCancel(ctx))
	s.log.Info("stopped")
	if cause := context.Cause(ctx); !errors.Is(cause, errFinished) && !errors.Is(cause, context.Cause(parent)) {
		return cause
	}
	return nil
}

// adopt takes up partitions that have their rows.
func (s *service) adopt(partitions []offsets.Partition) error {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	for _, partition := range partitions {
		s.known[partition], s.adopted[partition] = true, true
	}
	if s.Kafka.Assignment == source.Direct || s.standsBy.Load() {
		s.deal(partitions, offsetstore.DisplaceOlder)
		return nil
	}
	return s.join()
}

// join makes the instance a member of the Kafka group, for the topics that there are now.
func (s *service) join() error {
	topics := slices.Sorted(maps.Keys(s.topology.Load().Topics))
	if len(topics) == 0 || slices.Equal(topics, s.joined) {
		return nil
	}
	if err := s.Cluster.Join(topics, &s.dealer); err != nil {
		return fmt.Errorf("joining Kafka group %s: %w", s.Kafka.GroupID, err)
	}
	s.joined = topics
	return nil
}

// leave frees the partitions, so that a standby need not wait for the lease to run out.
func (s *service) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := errors.Join(s.Store.NotePositions(ctx, s.Sink.Owner, historyInterval), s.StoreCatchUps(ctx, s.CatchUps.All()))
	if err == nil {
		err = errors.Join(s.Store.EndLease(ctx, s.Sink.Owner), s.Store.Release(ctx, s.Sink.Owner, nil))
	}
	if err != nil {
		s.log.Warn("could not release the partitions; they are free once the lease runs out", "error", err)
	}
}
