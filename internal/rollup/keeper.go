package rollup

import (
	"context"
	"encoding/json/v2"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	lockTimeout = 5 * time.Second
	// readTimeout leaves a dead connection behind. Filling has no such bound.
	readTimeout = 20 * time.Second
)

// A Set is a group's roll-ups, bound to the tables as they were at one time.
type Set struct {
	// Rollups leaves out those whose source is yet to be made.
	Rollups []*Rollup
	sources []*source
	watches map[uint32]*plan.Watch
	// tables names all that it depends on, and version changes with those and with the definitions.
	tables  []string
	version string
	// trial is set if it is of a configuration, not of the database, and writes nothing.
	trial bool
}

// A Keeper has the roll-ups that the database holds for a group. Those bind every writer,
// so that none with another configuration can leave a roll-up behind. Goroutines may share it.
type Keeper struct {
	store *offsetstore.Store
	log   *slog.Logger

	loading sync.Mutex
	set     atomic.Pointer[Set]
	// missedAt is when a transaction last missed some changes, and warnedAt when that was logged.
	missedAt, warnedAt atomic.Int64
}

// NewKeeper returns a keeper. It does no I/O.
func NewKeeper(store *offsetstore.Store, log *slog.Logger) *Keeper {
	return &Keeper{store: store, log: log}
}

func (k *Keeper) totalsOf(d *Definition) sqlname.Name {
	name := k.store.Table(offsetstore.TotalsPrefix + digest(k.store.Group+"\x00"+d.Name.String()))
	return sqlname.Name{Schema: name[0], Table: name[1]}
}

// Bind checks some roll-ups against their tables. It changes nothing, and needs none of Lockstep's tables.
func (k *Keeper) Bind(ctx context.Context, tx pgx.Tx, definitions []Definition) (*Set, error) {
	set := &Set{}
	for i, d := range definitions {
		described, err := describe(ctx, tx, d.Of)
		if err != nil {
			return nil, at(i, explain(err, "of"))
		}
		if described == nil {
			continue
		}
		number := slices.IndexFunc(set.sources, func(s *source) bool { return s.oid == described.oid })
		if number < 0 {
			number, set.sources = len(set.sources), append(set.sources, &source{relation: described})
		}
		r := &Rollup{Definition: d, Index: i, source: set.sources[number], totals: k.totalsOf(&d)}
		if err := r.bind(ctx, tx); err != nil {
			return nil, at(i, err)
		}
		set.Rollups = append(set.Rollups, r)
	}
	for _, s := range set.sources {
		if s.read == nil {
			s.read = s.columns[:1] // It takes one to count the rows.
		}
	}
	if set.sources == nil {
		return set, nil
	}
	return set, set.watch(ctx, tx)
}

func at(index int, err error) error {
	if pg.Passing(err) {
		return err
	}
	return At(index, err)
}

// stored is what lockstep_groups has of the roll-ups.
type stored struct {
	specs []table.Rollup
	// filled are the tables that they were filled from and into.
	filled []int64
}

func (k *Keeper) readStored(ctx context.Context, tx pgx.Tx) (s stored, err error) {
	var text string
	err = tx.QueryRow(ctx, k.store.SQL(`
		SELECT coalesce(rollups::text, '[]'), rollup_tables::oid[]::bigint[]
		FROM (SELECT) one LEFT JOIN {schema}.lockstep_groups ON consumer_group = $1`), k.store.Group).Scan(&text, &s.filled)
	if err == nil {
		err = json.Unmarshal([]byte(text), &s.specs)
	}
	return s, err
}

const versionSQL = `
	SELECT coalesce((SELECT rollups::text FROM {schema}.lockstep_groups WHERE consumer_group = $1), '[]') || ARRAY(
		SELECT {schema}.lockstep_catalog_version(to_regclass(name), ARRAY[to_regclass(name)::oid]) FROM unnest($2::text[]) name)::text`

// read returns the stored roll-ups, and those of them that need filling.
func (k *Keeper) read(ctx context.Context, tx pgx.Tx) (set *Set, unfilled []*Rollup, err error) {
	s, err := k.readStored(ctx, tx)
	if err != nil {
		return nil, nil, err
	}
	definitions, err := Parse(s.specs)
	if err != nil {
		return nil, nil, err
	}
	var tables []string
	for _, d := range definitions {
		tables = append(tables, d.Of.SQL(), d.Name.SQL(), k.totalsOf(&d).SQL())
	}
	// The version is read first: DDL during the other reads then shows as a change.
	var version string
	if err := tx.QueryRow(ctx, k.store.SQL(versionSQL), k.store.Group, tables).Scan(&version); err != nil {
		return nil, nil, err
	}
	if set, err = k.Bind(ctx, tx, definitions); err != nil {
		return nil, nil, err
	}
	set.tables, set.version = tables, version
	for _, r := range set.Rollups {
		filled, err := r.isFilled(ctx, tx, s.filled)
		if err != nil {
			return nil, nil, err
		}
		if !filled {
			unfilled = append(unfilled, r)
		}
	}
	return set, unfilled, nil
}

// locked runs a transaction beside the group's writers or, if alone is set, while they wait.
func (k *Keeper) locked(ctx context.Context, alone bool, work func(pgx.Tx) error) error {
	return k.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, k.store.LockRollups(alone)); err != nil {
			return err
		}
		return work(tx)
	})
}

// current returns the roll-ups, all of them filled.
func (k *Keeper) current(ctx context.Context) (set *Set, err error) {
	k.loading.Lock()
	defer k.loading.Unlock()
	for {
		// One load, since a follower may clear it at any moment.
		if known := k.set.Load(); known != nil {
			return known, nil
		}
		var unfilled []*Rollup
		reading, cancel := context.WithTimeout(ctx, readTimeout)
		err := k.locked(reading, false, func(tx pgx.Tx) (err error) {
			set, unfilled, err = k.read(reading, tx)
			return err
		})
		cancel()
		if err != nil {
			return nil, err
		}
		if unfilled == nil {
			k.set.Store(set)
			return set, nil
		}
		if err := k.locked(ctx, true, func(tx pgx.Tx) error { return k.fill(ctx, tx) }); err != nil {
			return nil, err
		}
	}
}

// fill fills the roll-ups that need it. The transaction must have the lock alone.
func (k *Keeper) fill(ctx context.Context, tx pgx.Tx) error {
	set, unfilled, err := k.read(ctx, tx)
	if err != nil || unfilled == nil {
		return err
	}
	filled := []int64{}
	for _, r := range set.Rollups {
		if slices.Contains(unfilled, r) {
			k.log.Info("filling a roll-up", "rollup", r.Name.String(), "of", r.source.name.String())
			if err := r.fill(ctx, tx, false); err != nil {
				return err
			}
		}
		filled = append(filled, r.source.oid, r.result.oid)
	}
	_, err = tx.Exec(ctx, k.store.SQL(`UPDATE {schema}.lockstep_groups SET rollup_tables = $2::bigint[]::oid[] WHERE consumer_group = $1`),
		k.store.Group, filled)
	return err
}

// Declare makes these the group's roll-ups, and fills those that are new or changed. If that fails, the former ones stay.
func (k *Keeper) Declare(ctx context.Context, specs []table.Rollup) error {
	text, _ := json.Marshal(specs, json.Deterministic(true)) // Settings are plain data.
	var same bool
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := k.store.Pool.QueryRow(reading, k.store.SQL(`
		SELECT rollups = $2::text::jsonb FROM {schema}.lockstep_groups WHERE consumer_group = $1`),
		k.store.Group, string(text)).Scan(&same)
	if err == nil && !same {
		err = k.locked(ctx, true, func(tx pgx.Tx) error {
			if err := k.dropOthers(ctx, tx, specs); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, k.store.SQL(`UPDATE {schema}.lockstep_groups SET rollups = $2::text::jsonb WHERE consumer_group = $1`),
				k.store.Group, string(text))
			if err != nil {
				return err
			}
			return k.fill(ctx, tx)
		})
	}
	k.set.Store(nil)
	if err == nil {
		_, err = k.current(ctx)
	}
	return err
}

// dropOthers drops the totals of the stored roll-ups that are not among specs.
func (k *Keeper) dropOthers(ctx context.Context, tx pgx.Tx, specs []table.Rollup) error {
	former, err := k.readStored(ctx, tx)
	// Only the names are needed, which were sound when they were stored.
	before, _ := Parse(former.specs)
	after, _ := Parse(specs)
	for _, d := range before {
		if err == nil && !slices.ContainsFunc(after, func(kept Definition) bool { return kept.Name == d.Name }) {
			k.log.Warn("a roll-up has left the configuration; its table stays, and no longer follows", "rollup", d.Name.String())
			err = dropTotals(ctx, tx, k.totalsOf(&d))
		}
	}
	return err
}
