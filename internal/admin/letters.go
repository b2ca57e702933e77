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
	return readStored(ctx, a, func(store *offsetstore.Store) ([]deadletter.Count, error) {
		return letterstore.New(store).Counts(ctx, a.withDigests(filter))
	})
}

// DeadLetters lists up to limit dead letters, the newest first.
func (a *Admin) DeadLetters(ctx context.Context, filter deadletter.Filter, limit uint) ([]deadletter.Summary, error) {
	return readStored(ctx, a, func(store *offsetstore.Store) ([]deadletter.Summary, error) {
		return letterstore.New(store).List(ctx, a.withDigests(filter), limit)
	})
}

// DeadLetter returns one dead letter with its record.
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
	return readStored(ctx, a, func(store *offsetstore.Store) ([]deadletter.Count, error) {
		return letterstore.New(store).Discard(ctx, a.withDigests(filter))
	})
}

// pickLetters returns ids in offset order. Any that the filter names must be among them.
func (a *Admin) pickLetters(ctx context.Context, filter deadletter.Filter) ([]int64, error) {
	ids, err := readStored(ctx, a, func(store *offsetstore.Store) ([]int64, error) {
		return letterstore.New(store).IDs(ctx, a.withDigests(filter))
	})
	for _, id := range filter.IDs {
		if err == nil && !slices.Contains(ids, id) {
			err = fmt.Errorf("group %s has no such dead letter as %d; `lockstep dead-letters list` shows those that it has",
				a.pipeline.Group, id)
		}
	}
	return ids, err
}

// withDigests has a filter also find the hashes that redacted dead letters keep in place of its texts.
func (a *Admin) withDigests(filter deadletter.Filter) deadletter.Filter {
	for _, text := range filter.Containing {
		filter.Containing = slices.Concat(filter.Containing, a.pipeline.Program.Digests(text))
	}
	return filter
}
