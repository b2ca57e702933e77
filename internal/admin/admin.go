// Package admin does what an operator asks of a pipeline, beside any run of it:
// check, preview, status, moves and imports of offsets, and the care of dead letters.
package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

type Admin struct{ pipeline *session.Pipeline }

func New(pipeline *session.Pipeline) *Admin { return &Admin{pipeline} }

// A Console adds those that the lockstep command has, and the library does not.
type Console struct{ *Admin }

// Schema returns the schema of Lockstep's own tables, as the catalog spells it.
func (a Console) Schema() string { return a.pipeline.Schema }

// Ping reports whether the database can be reached, with the remedy if not.
func (a Console) Ping(ctx context.Context) error { return a.pipeline.Ping(ctx) }

// An operation is one command's session.
type operation struct{ *session.Session }

func (a *Admin) open() (operation, error) {
	s, err := a.pipeline.Open()
	return operation{s}, err
}

func (a *Admin) openStore() operation { return operation{a.pipeline.OpenStore()} }

// asReject returns the rejection that err is, or nil.
func asReject(err error) *record.Reject {
	reject, _ := errors.AsType[*record.Reject](err)
	return reject
}

// readStored reads from Lockstep's tables without a Kafka client. A database
// that does not have them yet has no rows.
func readStored[T any](ctx context.Context, a *Admin, read func(*offsetstore.Store) ([]T, error)) ([]T, error) {
	s := a.openStore()
	defer s.Close()
	if err := s.Ping(ctx); err != nil {
		return nil, err
	}
	if version, err := migrations.Version(ctx, a.pipeline.Pool, a.pipeline.Schema); err != nil || version == 0 {
		return []T{}, err
	}
	if err := migrations.Check(ctx, a.pipeline.Pool, a.pipeline.Schema); err != nil {
		return nil, session.WrongSetup(err)
	}
	return read(s.Store)
}

// storedStates returns the group's rows, which are none before Lockstep has tables.
func (s operation) storedStates(ctx context.Context) ([]offsets.State, error) {
	if err := s.Ping(ctx); err != nil {
		return nil, err
	}
	stored, err := s.Store.States(ctx)
	return stored, s.unreadable(err)
}

// unreadable words a failure to read Lockstep's tables. That they are not there yet is none.
func (s operation) unreadable(err error) error {
	if err == nil || pg.Code(err) == pg.UndefinedTable {
		return nil
	}
	return fmt.Errorf("reading Lockstep's tables in schema %s: %w; `lockstep check` shows what is missing", s.Schema, err)
}

// Offsets returns the group's rows of kafka_offsets. It needs only the database.
func (a *Admin) Offsets(ctx context.Context) ([]offsets.State, error) {
	return readStored(ctx, a, func(store *offsetstore.Store) ([]offsets.State, error) { return store.States(ctx) })
}

// OffsetHistory returns the group's past positions, takeovers, moves and gaps, the newest first.
func (a Console) OffsetHistory(ctx context.Context, filter offsetstore.HistoryFilter) ([]offsetstore.Event, error) {
	return readStored(ctx, a.Admin, func(store *offsetstore.Store) ([]offsetstore.Event, error) { return store.History(ctx, filter) })
}

// ExportOffsets returns where the configured partitions stand. Unless at is
// zero, it is where the history last saw them at or before that time.
func (a Console) ExportOffsets(ctx context.Context, at time.Time) (source.Position, error) {
	states, err := readStored(ctx, a.Admin, func(store *offsetstore.Store) ([]offsets.State, error) {
		if at.IsZero() {
			return store.States(ctx)
		}
		return store.StatesAt(ctx, at)
	})
	next := nextOffsets(session.NextOffsets(states))
	maps.DeleteFunc(next, func(partition offsets.Partition, _ int64) bool {
		return !a.pipeline.Kafka.Wants(partition.Topic, partition.Number)
	})
	if err == nil && len(next) == 0 {
		err = fmt.Errorf("group %s has no offsets for its topics at that time; `lockstep offsets history` shows since when it has any",
			a.pipeline.Group)
	}
	return next.position(), err
}

// nextOffsets has the next offset to read in each of some partitions.
type nextOffsets map[offsets.Partition]int64

func (n nextOffsets) position() source.Position {
	topics := map[string]map[int32]int64{}
	for partition, offset := range n {
		if topics[partition.Topic] == nil {
			topics[partition.Topic] = map[int32]int64{}
		}
		topics[partition.Topic][partition.Number] = offset
	}
	return source.Offsets(topics)
}

// CountDeadLetters counts the dead letters that a filter picks by their code,
// the commonest first. It needs only the database.
func (a *Admin) CountDeadLetters(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	return onLetters(ctx, a, filter, letterstore.Table.Counts)
}

// DeadLetters lists up to limit dead letters, the newest first.
func (a *Admin) DeadLetters(ctx context.Context, filter deadletter.Filter, limit uint) ([]deadletter.Summary, error) {
	return onLetters(ctx, a, filter, func(t letterstore.Table, ctx context.Context, filter deadletter.Filter) ([]deadletter.Summary, error) {
		return t.List(ctx, filter, limit)
	})
}

func (a *Admin) DeadLetter(ctx context.Context, id int64) (*deadletter.Letter, error) {
	if _, err := a.pickLetters(ctx, deadletter.Filter{IDs: []int64{id}}); err != nil {
		return nil, err
	}
	s := a.openStore()
	defer s.Close()
	return letterstore.New(s.Store).Get(ctx, id)
}

// DiscardDeadLetters deletes dead letters for good, and counts them by code.
// Without execute it only counts. Their records stay counted as rejected.
func (a *Admin) DiscardDeadLetters(ctx context.Context, filter deadletter.Filter, execute bool) ([]deadletter.Count, error) {
	if len(filter.IDs) > 0 {
		if _, err := a.pickLetters(ctx, filter); err != nil {
			return nil, err
		}
	}
	if !execute {
		return a.CountDeadLetters(ctx, filter)
	}
	return onLetters(ctx, a, filter, letterstore.Table.Discard)
}

// pickLetters returns ids in offset order. Any that the filter names must be among them.
func (a *Admin) pickLetters(ctx context.Context, filter deadletter.Filter) ([]int64, error) {
	ids, err := onLetters(ctx, a, filter, letterstore.Table.IDs)
	for _, id := range filter.IDs {
		if err == nil && !slices.Contains(ids, id) {
			err = fmt.Errorf("group %s has no such dead letter as %d; `lockstep dead-letters list` shows those that it has",
				a.pipeline.Group, id)
		}
	}
	return ids, err
}

// onLetters has a filter also find the hashes that redacted dead letters keep in place of its texts.
func onLetters[T any](ctx context.Context, a *Admin, filter deadletter.Filter,
	query func(letterstore.Table, context.Context, deadletter.Filter) ([]T, error),
) ([]T, error) {
	for _, text := range filter.Containing {
		filter.Containing = slices.Concat(filter.Containing, a.pipeline.Program.Digests(text))
	}
	return readStored(ctx, a, func(store *offsetstore.Store) ([]T, error) { return query(letterstore.New(store), ctx, filter) })
}
