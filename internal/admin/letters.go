package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// CountDeadLetters counts the dead letters that a filter picks by their code,
// the commonest first. It needs only the database.
func (a *Admin) CountDeadLetters(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	s := a.openStore()
	defer s.Close()
	return onLetters(ctx, s, filter, letterstore.Table.Counts)
}

// DeadLetters lists up to limit dead letters, the newest first.
func (a *Admin) DeadLetters(ctx context.Context, filter deadletter.Filter, limit uint) ([]deadletter.Summary, error) {
	s := a.openStore()
	defer s.Close()
	return onLetters(ctx, s, filter, func(t letterstore.Table, ctx context.Context, filter deadletter.Filter) ([]deadletter.Summary, error) {
		return t.List(ctx, filter, limit)
	})
}

// DeadLetter returns one, with its record.
func (a *Admin) DeadLetter(ctx context.Context, id int64) (*deadletter.Letter, error) {
	s := a.openStore()
	defer s.Close()
	if _, err := s.pickLetters(ctx, deadletter.Filter{IDs: []int64{id}}); err != nil {
		return nil, err
	}
	return letterstore.New(s.Store).Get(ctx, id)
}

// DiscardDeadLetters deletes dead letters for good, and counts them by code.
// Without execute it only counts. Their records stay counted as rejected.
func (a *Admin) DiscardDeadLetters(ctx context.Context, filter deadletter.Filter, execute bool) ([]deadletter.Count, error) {
	s := a.openStore()
	defer s.Close()
	if len(filter.IDs) > 0 {
		if _, err := s.pickLetters(ctx, filter); err != nil {
			return nil, err
		}
	}
	if !execute {
		return onLetters(ctx, s, filter, letterstore.Table.Counts)
	}
	return onLetters(ctx, s, filter, letterstore.Table.Discard)
}

// pickLetters returns ids in offset order. Any that the filter names must be among them.
func (s operation) pickLetters(ctx context.Context, filter deadletter.Filter) ([]int64, error) {
	ids, err := onLetters(ctx, s, filter, letterstore.Table.IDs)
	for _, id := range filter.IDs {
		if err == nil && !slices.Contains(ids, id) {
			err = fmt.Errorf("group %s has no such dead letter as %d; `lockstep dead-letters list` shows those that it has", s.Group, id)
		}
	}
	return ids, err
}

// onLetters has a filter also find the hashes that redacted dead letters keep in place of its texts.
func onLetters[T any](ctx context.Context, s operation, filter deadletter.Filter,
	query func(letterstore.Table, context.Context, deadletter.Filter) ([]T, error),
) ([]T, error) {
	for _, text := range filter.Containing {
		filter.Containing = slices.Concat(filter.Containing, s.Program.Digests(text))
	}
	return readStored(ctx, s, func(ctx context.Context) ([]T, error) { return query(letterstore.New(s.Store), ctx, filter) })
}
