package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

const (
	historyInterval = 50 * time.Second
	// rareInterval is that of a chore which comes too seldom to tell when an outage is over.
	rareInterval = 30 * time.Second
)

// startChores starts what runs beside the workers, each at its own pace, so
// that none waits for another.
func (s *service) startChores(ctx context.Context, running *sync.WaitGroup) (flushMirror func()) {
	s.firstBeat = time.Now()
	every := func(interval time.Duration, activity string, chore func(context.Context) error) {
		running.Go(func() { s.repeat(ctx, interval, activity, chore) })
	}
	every(offsetstore.LeaseTimeout/5, "renewing the lease", s.renew)
	// The client's work on this grows faster than the partitions, and would be most of an idle instance's.
	every(5*time.Second+time.Duration(len(s.known))*10*time.Millisecond, "measuring the lag", s.measureLag(s.monitor.partitionList))
	every(time.Second+time.Duration(len(s.known))*2*time.Millisecond, "following the lag", s.measureLag(s.monitor.busyPartitions))
	every(5*time.Second+time.Duration(len(s.known))*20*time.Millisecond, "looking for gaps", s.showGaps)
	every(time.Second, "reading the stored offsets", s.watchRows)
	every(historyInterval, "writing the history", func(ctx context.Context) error {
		return s.Store.NotePositions(ctx, s.Sink.Owner, historyInterval+choreTimeout)
	})
	every(historyInterval, "noting how far reading has caught up", func(ctx context.Context) error {
		return s.StoreCatchUps(ctx, s.CatchUps.All())
	})
	every(10*time.Minute, "pruning", func(ctx context.Context) error {
		return errors.Join(s.Store.Prune(ctx), s.Store.PruneMovedRows(ctx), scratch.Sweep(ctx, s.Pool))
	})
	every(10*time.Second, "counting the dead letters that need Kafka", s.countLettersInKafka)
	if s.Until.IsZero() {
		every(3*time.Second, "looking for new partitions", s.discover)
	} else {
		every(100*time.Millisecond, "looking for the run's end", s.checkEnd)
	}
	if s.Kafka.Assignment == source.Group {
		// Rows name us after a revoke, and after a restore to before one.
		every(2*time.Second, "releasing partitions that are not ours", func(ctx context.Context) error {
			return s.Store.Release(ctx, s.Sink.Owner, s.monitor.partitionList)
		})
	}
	if s.RelayTopic != "" {
		running.Go(func() { s.relay(ctx) })
	}
	return s.startMirror()
}

// repeat runs a chore now, and again after each interval, until ctx ends. Unless it is rare, its failure
// shows until it succeeds, so it is then tried again soon.
func (s *service) repeat(ctx context.Context, interval time.Duration, activity string, chore func(context.Context) error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, choreTimeout)
		err := chore(attempt)
		cancel()
		pause := interval
		switch {
		case err == nil:
			s.monitor.succeeded(activity)
		case ctx.Err() != nil:
		case interval >= rareInterval:
			s.retrying(activity, err)
		default:
			s.failed(activity, err, true)
			pause = min(interval, partition.LongestPause)
		}
		// Waking is most of what an idle process costs, so the chores wake together.
		beat := s.firstBeat.Add((time.Since(s.firstBeat) + pause).Round(min(pause, time.Second)))
		select {
		case <-time.After(time.Until(beat)):
		case <-ctx.Done():
			return
		}
	}
}

// watchRows asks one question for all who would otherwise keep looking at the group's rows and leases.
func (s *service) watchRows(ctx context.Context) error {
	stamp, err := s.Store.Stamp(ctx)
	changed := err != nil || stamp != s.stamp
	if changed {
		s.changes.Add(1)
	}
	for _, w := range s.workers {
		w.wake()
	}
	if err == nil && (changed || s.standsBy.Load()) {
		err = s.followNewest(ctx)
	}
	s.stamp = stamp
	if err != nil {
		s.stamp = "" // So that the next look counts as a change.
	}
	return err
}

// renew also notices that another binary has upgraded the tables past this one.
func (s *service) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, offsetstore.LeaseTimeout/3)
	defer cancel()
	err := migrations.Check(ctx, s.Pool, s.Schema)
	if errors.Is(err, migrations.ErrNewer) {
		s.finish(session.WrongSetup(err))
		return nil
	}
	if err != nil {
		return err
	}
	return s.Store.Renew(ctx, &s.lease)
}

func (s *service) discover(ctx context.Context) error {
	topology, partitions, err := s.Cluster.Discover(ctx, s.RelayTopic)
	if err != nil {
		return err
	}
	if trouble := s.Cluster.Trouble(); trouble != nil {
		s.warn("Kafka reports", trouble)
	}
	if before := s.topology.Swap(&topology); !reflect.DeepEqual(before, &topology) {
		s.changes.Add(1)
	}
	s.monitor.setUnmatched(s.Unmatched(len(partitions)))
	found := slices.DeleteFunc(partitions, func(partition offsets.Partition) bool { return s.known[partition] })
	if len(s.known) == 0 {
		err = s.seed(ctx, topology, found, source.Position{})
	} else {
		err = s.seedLater(ctx, topology, found)
	}
	if err == nil {
		err = s.AcceptGaps(ctx, found...) // They are new, so no row has come from them.
	}
	if err != nil {
		return err
	}
	if len(found) > 0 {
		s.log.Info("found new partitions", "partitions", len(found), "first", found[0].String())
	}
	return s.adopt(found)
}

// measureLag returns the chore that measures the logs of some partitions. It asks nothing while there are none.
func (s *service) measureLag(partitions func() []offsets.Partition) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := s.measure(ctx, list.Filter(partitions(), s.topology.Load().Has), true)
		return err
	}
}

// checkEnd finishes a run whose stored offsets have reached its end, whoever moved them.
func (s *service) checkEnd(ctx context.Context) error {
	states, err := s.Store.States(ctx)
	if err != nil {
		return err
	}
	ours := map[offsets.Partition]PartitionStatus{}
	for _, status := range s.monitor.snapshot().Partitions {
		ours[status.Partition] = status
	}
	var held, behind []string
	unfinished, stranded := false, false
	for _, state := range states {
		status, isOurs := ours[state.Partition]
		delete(ours, state.Partition)
		switch {
		case !s.known[state.Partition]:
		case state.Paused && state.Offset < s.until[state.Partition]:
			held = append(held, state.Partition.String()+": it is paused; `lockstep resume` lets it go on")
		case status.Hold != nil && status.Hold.Reason == string(hold.BehindHold):
			behind = append(behind, fmt.Sprintf("%s: %s", state.Partition, status.Hold.Detail))
			stranded = stranded || slices.ContainsFunc(states, func(other offsets.State) bool {
				return other.Topic == state.Topic && other.Instance == "" && !s.Kafka.Wants(other.Topic, other.Number)
			})
		case status.Hold != nil && !hold.Reason(status.Hold.Reason).IsWait():
			held = append(held, fmt.Sprintf("%s: %s", state.Partition, status.Hold.Detail))
		case isOurs && status.Phase == partition.Claiming, state.Offset < s.until[state.Partition],
			s.topology.Load().CheckIdentity(state.Position) != nil:
			unfinished = true
		}
	}
	// Under a transaction topic, one hold stops them all.
	if unfinished && (len(held) == 0 || s.Kafka.TransactionTopic == "") {
		return nil
	}
	// Those left have lost their rows.
	for partition, status := range ours {
		if status.Hold == nil {
			return nil
		}
		held = append(held, fmt.Sprintf("%s: %s", partition, status.Hold.Detail))
	}
	if len(held) == 0 && len(behind) > 0 && !stranded {
		return nil // The hold that they are behind has ended, unless it is that an instance has stopped.
	}
	held = append(held, behind...)
	if len(held) > 0 {
		s.finish(fmt.Errorf("%w: %s", ErrHeld, strings.Join(held[:min(len(held), 10)], "\n")))
	}
	s.finish(errFinished)
	return nil
}

func (s *service) countLettersInKafka(ctx context.Context) error {
	counts, err := letterstore.New(s.Store).Counts(ctx, deadletter.Filter{NeedsKafka: true})
	if err != nil {
		return err
	}
	var total int64
	for _, count := range counts {
		total += count.Count
	}
	s.monitor.metrics.lettersInKafka.Set(float64(total))
	return nil
}
