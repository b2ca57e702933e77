// Package replay reads a group's records again, through the engine, into scratch tables. It compares
// the live tables with those, and can make them equal.
//
// A replay follows the live group in legs, each up to the offsets as they then stand. Only the last,
// which is short, needs a snapshot or stops the group, so neither lasts as long as the replay.
package replay

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

const (
	// attempts is how often a replay begins, if the group's past keeps changing under it.
	attempts = 4
	// ownConnections are the replay's, beside the engine's: the space's holder, a snapshot, and one for statements.
	ownConnections = 3
)

// errOutdated says that a replay must begin again.
var errOutdated = errors.New("offsets were moved, dead letters retried, or rows changed during each of several replays; try again")

// A purpose is what a replay is for.
type purpose struct {
	// changes is set for a rebuild, and truth if no other source of its table counts.
	changes, truth bool
}

// A Replay is one attempt.
type Replay struct {
	live  *session.Session
	space *scratch.Space
	// pipeline is the live one as it runs in the space, and copy is a session of that.
	pipeline session.Pipeline
	copy     *session.Session
	purpose
	// only has the tables that were asked for, or is empty for all.
	only []sqlname.Name

	// pasts are as of the leg in hand. amended are those with records that were not simply applied.
	pasts, amended map[offsets.Partition]*past
	// lost says, by topic, which of the records that the group has read Kafka lacks. It outlasts an attempt.
	lost map[string]string
	// miscounted is set if it seems to lack some, though nothing tells of a loss.
	miscounted string

	mu     sync.Mutex
	tables []*copied
	// names has the tables by each spelling met so far.
	names map[sqlname.Name]*copied
	// watches has a *watch for each *relation.Target of the space.
	watches sync.Map
	keys    keyOwners
}

// attempt does some work on a replay of the named tables, and begins again while that is outdated.
func attempt[T any](
	ctx context.Context, live *session.Session, names []string, why purpose, work func(*Replay) (T, error),
) (result T, err error) {
	// A pool of its own leaves the connections of a pipeline that runs in this process alone.
	config := live.Pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = 2*int32(live.Workers)+2*ownConnections, 0, 0
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return result, err
	}
	defer pool.Close()
	lost := map[string]string{}
	for range attempts {
		r := &Replay{live: live, purpose: why, lost: lost, names: map[sqlname.Name]*copied{}}
		if err = r.open(ctx, pool, names); err == nil {
			result, err = work(r)
		}
		r.close(ctx)
		if !errors.Is(err, errOutdated) {
			break
		}
	}
	return result, err
}

func (r *Replay) open(ctx context.Context, pool *pgxpool.Pool, names []string) (err error) {
	if r.only, err = r.choose(ctx, names); err != nil {
		return err
	}
	if r.space, err = scratch.Open(ctx, pool); err != nil {
		return err
	}
	reading := *r.live.Kafka
	reading.Assignment, reading.MirrorOffsets, reading.MaxRatePerPartition = source.Direct, new(false), 0
	reading.Start, reading.OnDataLoss = source.Earliest(), source.ContinueOnLoss
	p := *r.live.Pipeline
	p.Pool, p.Schema, p.Kafka, p.Replay = pool, r.space.Schema, &reading, r
	p.Hook, p.RelayTopic, p.Replica, p.Adopt, p.Logger = nil, "", false, true, slog.New(slog.DiscardHandler)
	p.Policy.OnBadRecord, p.Policy.MaxBad.Records, p.Policy.ForeignKeyWait = txsink.DeadLetter, math.MaxInt, new(time.Duration)
	p.Rollups, p.Batch.Interval = nil, 0
	r.pipeline = p
	r.copy = r.pipeline.OpenStore()
	return r.copy.Store.SetPipeline(ctx, r.copy.Identity(nil), map[string]offsetstore.Origin{})
}

func (r *Replay) close(ctx context.Context) {
	if r.space != nil {
		r.copy.Close()
		r.space.Close(ctx)
	}
}

// snapshot runs work in a transaction that sees the database as it is at its first query.
func (r *Replay) snapshot(ctx context.Context, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, r.copy.Pool, pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ; ` + scratch.Patient}, work)
}

// begin copies the tables, and replays all that the group has read by now.
func (r *Replay) begin(ctx context.Context) error {
	if err := r.look(ctx); err != nil {
		return err
	}
	first, err := r.planLeg(ctx)
	if err != nil {
		return err
	}
	r.live.Logger.Info("beginning a replay", "offsets", first.left)
	if err := r.copyTables(ctx); err != nil {
		return err
	}
	// A copy with rows must be no newer than the offsets that it is compared at.
	if err := r.look(ctx); err != nil {
		return err
	}
	return r.runLeg(ctx)
}

// look is lookIn with a snapshot of its own.
func (r *Replay) look(ctx context.Context) error {
	return r.snapshot(ctx, func(tx pgx.Tx) error { return r.lookIn(ctx, tx) })
}

// lookIn makes the live offsets, as tx sees them, the end of the next leg.
func (r *Replay) lookIn(ctx context.Context, tx pgx.Tx) error {
	readings, err := r.live.Store.Readings(ctx, tx)
	if err != nil {
		return err
	}
	pasts, amended := map[offsets.Partition]*past{}, map[offsets.Partition]*past{}
	for _, reading := range readings {
		p := newPast(reading)
		pasts[p.Partition] = p
		if len(p.omitted)+len(p.Retries) > 0 {
			amended[p.Partition] = p
		}
	}
	for name, earlier := range r.pasts {
		if p := pasts[name]; p == nil || !p.follows(earlier) {
			return errOutdated
		}
	}
	r.pasts, r.amended = pasts, amended
	return nil
}
