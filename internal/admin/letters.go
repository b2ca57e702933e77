package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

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
