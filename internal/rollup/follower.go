package rollup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/plan"
)

// ErrAgain says that a transaction must be rolled back, and will do better if it is run again at once.
var ErrAgain = errors.New("the roll-ups need the transaction to be run again")

// A method is how a transaction learns what it has changed. One that proves to have missed something gives way to the next.
type method int

const (
	// beside takes its statements' answers, beside other writers.
	beside method = iota
	// alone does so while the others wait, so that none can change a row in between.
	alone
	// recount takes back all of a source's rows before, and counts them again after. It misses nothing, such as a trigger's writes.
	recount
)

const (
	// aloneFor is how long writers that have met on a row take turns.
	aloneFor = time.Minute
	// maxHeld is how many bytes of changed rows wait for the end of a long transaction.
	maxHeld = 8 << 20
)

// A Follower keeps the roll-ups through the transactions of one writer. Each calls Begin, and
// then Plan, Open, Start, Collect and Finish, which do nothing where there is nothing to follow.
type Follower struct {
	keeper *Keeper
	// set is nil if the transaction is not followed.
	set *Set
	// least is the least method of the next transaction.
	method, least method
	sources       []followed
	held          int
	opened        bool
	// deferred is set if triggers wait for the commit.
	deferred bool
	// Trials are what the last transaction did to the roll-ups of [Keeper.Imagine].
	Trials []Trial
}

// followed is what a transaction has done to a source.
type followed struct {
	changes
	// told is what the statements have answered, and counted what Postgres had counted before them.
	told, counted       tally
	recounts, truncated bool
}

type tally struct{ come, gone int64 }

// NewFollower returns a follower for one goroutine. A nil keeper has no roll-ups.
func (k *Keeper) NewFollower() *Follower { return &Follower{keeper: k} }

// Begin returns the watches for a transaction's plan. It may first have to fill a roll-up.
func (f *Follower) Begin(ctx context.Context, writes bool) (watches map[uint32]*plan.Watch, err error) {
	f.set, f.Trials = nil, nil
	if f.keeper == nil || !writes {
		return nil, nil
	}
	if f.set, err = f.keeper.current(ctx); err != nil {
		return nil, err
	}
	if len(f.sources) != len(f.set.sources) {
		f.sources = make([]followed, len(f.set.sources))
	}
	f.method, f.least, f.held, f.opened, f.deferred = f.least, beside, 0, false, false
	if f.follows() && time.Since(time.Unix(0, f.keeper.missedAt.Load())) < aloneFor {
		f.method = max(f.method, alone)
	}
	for i := range f.sources {
		s := &f.sources[i]
		s.come.count, s.gone.count, s.told, s.truncated = 0, 0, tally{}, false
		s.recounts = s.recounts && f.method == recount
	}
	return f.set.watches, nil
}

func (f *Follower) follows() bool { return f.set != nil && len(f.set.Rollups) > 0 }

// Plan chooses the method that some steps are known to need. If the transaction is under way, that may be for its next run.
func (f *Follower) Plan(steps []*plan.Step) {
	if !f.follows() {
		return
	}
	for _, step := range steps {
		target := step.Target()
		if target == nil {
			continue
		}
		f.deferred = f.deferred || target.Table.DeferredTriggers
		if watch := f.set.watches[target.Table.OID]; watch != nil && step.Truncates() {
			for _, capture := range watch.Deletes {
				f.sources[capture.Table].truncated = true
				if !f.opened {
					f.method, f.sources[capture.Table].recounts = recount, true
				}
			}
		}
		cascades := func(c plan.Capture) bool { return f.set.sources[c.Table].oid != int64(target.Table.OID) }
		if !f.opened && slices.ContainsFunc(step.Captures, cascades) {
			f.method = max(f.method, alone) // The rows that it reaches are read without their locks.
		}
	}
}

// Open queues the statements that make sure of the roll-ups. They fail with [ErrAgain] if those have changed.
func (f *Follower) Open(statements *pgx.Batch) {
	if f.set == nil || f.set.trial || f.opened {
		return
	}
	f.opened = true
	store := f.keeper.store
	statements.Queue(store.LockRollups(f.method > beside))
	statements.Queue(store.SQL(versionSQL), store.Group, f.set.tables).QueryRow(func(row pgx.Row) error {
		var version string
		if err := row.Scan(&version); err != nil || version == f.set.version {
			return err
		}
		f.keeper.set.CompareAndSwap(f.set, nil)
		return ErrAgain
	})
	f.count(statements, func(source int, counted tally) { f.sources[source].counted = counted })
}

// count queues a question for the rows that this connection has added to each source, and removed.
func (f *Follower) count(statements *pgx.Batch, answer func(source int, counted tally)) {
	for i, source := range f.set.sources {
		statements.Queue(`
			SELECT sum(pg_stat_get_xact_tuples_inserted(id) + pg_stat_get_xact_tuples_updated(id))::bigint,
				sum(pg_stat_get_xact_tuples_deleted(id) + pg_stat_get_xact_tuples_updated(id))::bigint
			FROM unnest($1::bigint[]::oid[]) id`, source.parts).QueryRow(func(row pgx.Row) error {
			var counted tally
			err := row.Scan(&counted.come, &counted.gone)
			answer(i, counted)
			return err
		})
	}
}

// Start runs before the writes.
func (f *Follower) Start(ctx context.Context, tx pgx.Tx) error {
	if !f.follows() || f.method != recount || f.set.trial {
		return nil
	}
	return f.each(ctx, tx, func(r *Rollup, s *followed, run *runner) error {
		if s.recounts {
			return r.addTable(ctx, run, -1)
		}
		return nil
	})
}

func (f *Follower) each(ctx context.Context, tx pgx.Tx, work func(*Rollup, *followed, *runner) error) error {
	return inUTC(ctx, tx, func(run *runner) error {
		for _, r := range f.set.Rollups {
			if err := work(r, &f.sources[slices.Index(f.set.sources, r.source)], run); err != nil {
				return err
			}
		}
		return nil
	})
}

// Collect takes the captures from a statement's answer.
func (f *Follower) Collect(captures []plan.Capture, answer [][]byte) {
	for _, capture := range captures {
		s, doubtful, arrays := &f.sources[capture.Table], len(answer[0]) > 0 && answer[0][0] == 1, answer[1:1+len(capture.Columns)]
		answer = answer[1+len(arrays):]
		if s.recounts || doubtful && f.method == beside && !f.set.trial {
			continue // Rows that are left out show in the count.
		}
		if capture.Sign > 0 {
			s.told.come += int64(s.come.add(arrays))
		} else {
			s.told.gone += int64(s.gone.add(arrays))
		}
		for _, array := range arrays {
			f.held += len(array)
		}
	}
}

// Flush applies the changes so far. It may be called between any two statements.
func (f *Follower) Flush(ctx context.Context, tx pgx.Tx) error {
	if f.held == 0 || !f.follows() || f.set.trial {
		return nil
	}
	return f.apply(ctx, tx, false)
}

// Relieve flushes the changes if they take much memory.
func (f *Follower) Relieve(ctx context.Context, tx pgx.Tx) error {
	if f.held < maxHeld {
		return nil
	}
	return f.Flush(ctx, tx)
}

// Finish runs after the last write. Where a roll-up fails, its error is an [Error].
func (f *Follower) Finish(ctx context.Context, tx pgx.Tx) error {
	switch {
	case !f.follows():
		return nil
	case f.set.trial:
		return f.each(ctx, tx, func(r *Rollup, s *followed, run *runner) error { return f.try(ctx, r, &s.changes, run) })
	}
	if f.deferred {
		// Their writes would come too late to be counted.
		if _, err := tx.Exec(ctx, `SET CONSTRAINTS ALL IMMEDIATE`); err != nil {
			return err
		}
	}
	return f.apply(ctx, tx, true)
}

func (f *Follower) apply(ctx context.Context, tx pgx.Tx, isLast bool) error {
	var statements pgx.Batch
	var missed []int
	f.count(&statements, func(source int, now tally) {
		if s := &f.sources[source]; !s.recounts && s.told != (tally{now.come - s.counted.come, now.gone - s.counted.gone}) {
			missed = append(missed, source)
		}
	})
	changed := slices.ContainsFunc(f.sources, func(s followed) bool { return s.recounts || !s.isEmpty() })
	if changed {
		statements.Queue(f.keeper.store.LockTotals())
	}
	if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
		return err
	}
	if missed != nil {
		return f.escalate(missed)
	}
	if !changed {
		return nil
	}
	err := f.each(ctx, tx, func(r *Rollup, s *followed, run *runner) error {
		if !s.isEmpty() {
			return r.addChanges(ctx, run, &s.changes)
		}
		if !s.recounts || !isLast {
			return nil
		}
		if err := run.useIndexes(ctx, false); err != nil {
			return err
		}
		return r.addTable(ctx, run, 1)
	})
	for i := range f.sources {
		f.sources[i].come.count, f.sources[i].gone.count, f.held = 0, 0, 0
	}
	return err
}

// escalate has the transaction run again by the next method.
func (f *Follower) escalate(missed []int) error {
	k, now := f.keeper, time.Now().UnixNano()
	unforeseen := slices.IndexFunc(missed, func(i int) bool { return !f.sources[i].truncated })
	if unforeseen >= 0 {
		k.missedAt.Store(now)
	}
	f.least = alone
	if f.method == beside && unforeseen >= 0 {
		return ErrAgain
	}
	for _, i := range missed {
		f.least, f.sources[i].recounts = recount, true
	}
	if unforeseen >= 0 && time.Duration(now-k.warnedAt.Load()) > aloneFor {
		k.warnedAt.Store(now)
		k.log.Warn("a trigger, a foreign key or a hook changes a table beside Lockstep's statements, or track_counts is off; "+
			"its roll-ups stay right, but each such batch reads the whole table twice", "table", f.set.sources[missed[unforeseen]].name.String())
	}
	return ErrAgain
}
