package admin

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
)

// readStored reads from Lockstep's tables, which must be up to date. A database that does not have them yet has no rows.
func readStored[T any](ctx context.Context, s operation, read func(context.Context) ([]T, error)) ([]T, error) {
	if err := s.Ping(ctx); err != nil {
		return nil, err
	}
	if version, err := migrations.Version(ctx, s.Pool, s.Schema); err != nil || version == 0 {
		return []T{}, err
	}
	if err := migrations.Check(ctx, s.Pool, s.Schema); err != nil {
		return nil, session.WrongSetup(err)
	}
	return read(ctx)
}

// storedStates returns the group's rows, which are none before Lockstep has tables. Unlike readStored, it needs no upgrade.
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
	s := a.openStore()
	defer s.Close()
	return readStored(ctx, s, s.Store.States)
}

// OffsetHistory returns the group's past positions, takeovers, moves and gaps, the newest first.
func (a Console) OffsetHistory(ctx context.Context, filter offsetstore.HistoryFilter) ([]offsetstore.Event, error) {
	s := a.openStore()
	defer s.Close()
	return readStored(ctx, s, func(ctx context.Context) ([]offsetstore.Event, error) { return s.Store.History(ctx, filter) })
}

// ExportOffsets returns where the configured partitions stand. Unless at is
// zero, it is where the history last saw them at or before that time.
func (a Console) ExportOffsets(ctx context.Context, at time.Time) (source.Position, error) {
	s := a.openStore()
	defer s.Close()
	states, err := readStored(ctx, s, func(ctx context.Context) ([]offsets.State, error) {
		if at.IsZero() {
			return s.Store.States(ctx)
		}
		return s.Store.StatesAt(ctx, at)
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
