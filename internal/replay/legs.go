package replay

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/engine"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

const progressInterval = 2 * time.Second

// A leg is where the engine is to stop, and how many offsets it has to go.
type leg struct {
	until map[string]map[int32]int64
	left  int64
	// skips is set if it passes records that the group never read.
	skips bool
}

// planLeg gives each partition a row in the space, and notes the records that Kafka shows to be gone.
func (r *Replay) planLeg(ctx context.Context) (leg, error) {
	next := leg{until: map[string]map[int32]int64{}}
	// The dead letters' topic is among them if a pattern matches it, since the replay has none.
	topology, partitions, err := r.live.Cluster.Discover(ctx, "")
	if err != nil {
		return next, err
	}
	logs, err := r.live.Cluster.Bounds(ctx, partitions, false)
	if err != nil {
		return next, err
	}
	r.noteLosses(topology, logs)
	var starts []offsets.Position
	for _, name := range partitions {
		log := logs[name]
		from, to := log.Low, int64(0)
		if p := r.pasts[name]; p != nil && topology.CheckIdentity(p.Position) == nil {
			from, to = min(max(p.start, log.Low), log.High), min(p.Offset, log.High)
		}
		if next.until[name.Topic] == nil {
			next.until[name.Topic] = map[int32]int64{}
		}
		starts, next.until[name.Topic][name.Number] = append(starts, topology.Position(name, from)), to
	}
	if err := r.copy.Store.Seed(ctx, starts, func(pgx.Tx) ([]offsets.Position, error) { return starts, nil }); err != nil {
		return next, err
	}
	states, err := r.copy.Store.States(ctx)
	for _, state := range states {
		next.left += max(0, next.until[state.Topic][state.Number]-state.Offset)
		if p := r.pasts[state.Partition]; p != nil && len(p.skipped) > 0 && p.skipped[len(p.skipped)-1].To > state.Offset {
			next.skips = true
		}
	}
	return next, err
}

// holdAdvice matches the remedies that are only for a live partition's hold.
var holdAdvice = regexp.MustCompile("[.;] [^.;]*`lockstep resolve .*|, or [^.;]*`lockstep offsets set`")

// runLeg runs the engine up to the live offsets as they were last seen.
func (r *Replay) runLeg(ctx context.Context) error {
	next, err := r.planLeg(ctx)
	if err != nil || next.left == 0 {
		return err
	}
	pipeline := r.pipeline
	pipeline.Until = source.Offsets(next.until)
	running := engine.New(&pipeline)
	markers := offsets.Partition{Topic: r.live.Kafka.TransactionTopic}
	isHeld := func(p engine.PartitionStatus) bool { return p.Partition == markers && p.Hold != nil }
	// The group has got past all these transactions, so what one lacks is gone, or was skipped or given up. Nothing more will come.
	incomplete := next.skips && markers.Topic != ""
	if !incomplete {
		err = r.run(ctx, running, next.left)
		incomplete = errors.Is(err, engine.ErrHeld) && slices.ContainsFunc(running.Snapshot().Partitions, isHeld)
	}
	if incomplete {
		if err = r.copy.Store.Resolve(ctx, markers, offsetstore.Resolution{RejectThrough: next.until[markers.Topic][0] - 1}); err == nil {
			err = r.run(ctx, running, next.left)
		}
	}
	if errors.Is(err, engine.ErrHeld) {
		if positions := r.pastUnreadable(running.Snapshot().Partitions); positions != nil {
			if err := r.copy.Store.Move(ctx, positions, "as the group did", func([]offsets.State) error { return nil }); err != nil {
				return err
			}
			return r.runLeg(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		// Only the text: no live partition is held.
		return errors.New("replaying: " + holdAdvice.ReplaceAllString(err.Error(), ""))
	}
	return ctx.Err()
}

// pastUnreadable returns where the group went on, for the partitions that are held at a corrupt batch which it never read.
func (r *Replay) pastUnreadable(statuses []engine.PartitionStatus) (positions []offsets.Position) {
	for _, status := range statuses {
		p := r.pasts[status.Partition]
		if p == nil || status.Hold == nil || status.Hold.Reason != string(hold.Unreadable) || status.Offset >= p.Offset {
			continue
		}
		for _, span := range p.skipped {
			if span.From <= status.Offset && status.Offset < span.To {
				to := p.Position
				to.Offset = min(span.To, p.Offset)
				positions = append(positions, to)
			}
		}
	}
	return positions
}

// run runs an engine to its end, which is so many offsets away, and logs its progress.
func (r *Replay) run(ctx context.Context, running *engine.Engine, left int64) error {
	done := make(chan error)
	go func() { done <- running.Run(ctx, nil) }()
	for ticks := time.Tick(progressInterval); ; {
		select {
		case <-ticks:
			now := running.Snapshot()
			log := r.live.Logger.With("records", now.Counts.Total(), "percent", min(100, 100*now.Counts.Total()/left))
			if now.Trouble != "" {
				log = log.With("trouble", now.Trouble)
			}
			log.Info("replaying")
		case err := <-done:
			return err
		}
	}
}
