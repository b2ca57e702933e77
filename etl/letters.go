package etl

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// DeadLetterCounts returns the number of the group's dead letters for each
// code, the commonest first. It needs only the database.
func (p *Pipeline) DeadLetterCounts(ctx context.Context) ([]deadletter.Count, error) {
	return p.CountDeadLetters(ctx, deadletter.Filter{})
}

// CountDeadLetters is [Pipeline.DeadLetterCounts] for those that a filter picks.
func (p *Pipeline) CountDeadLetters(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	return readStored(ctx, p, func(store *offsets.Store) ([]deadletter.Count, error) {
		return deadletter.New(store).Counts(ctx, p.withDigests(filter))
	})
}

// DeadLetters lists up to limit dead letters, the newest first.
func (p *Pipeline) DeadLetters(ctx context.Context, filter deadletter.Filter, limit uint) ([]deadletter.Summary, error) {
	return readStored(ctx, p, func(store *offsets.Store) ([]deadletter.Summary, error) {
		return deadletter.New(store).List(ctx, p.withDigests(filter), limit)
	})
}

// DeadLetter returns one dead letter with its record.
func (p *Pipeline) DeadLetter(ctx context.Context, id int64) (*deadletter.Letter, error) {
	if _, err := p.pickLetters(ctx, deadletter.Filter{IDs: []int64{id}}); err != nil {
		return nil, err
	}
	store := offsets.NewStore(p.pool, p.Schema(), p.config.Group)
	defer store.Close()
	return deadletter.New(store).Get(ctx, id)
}

// DiscardDeadLetters deletes dead letters for good, and counts them by code.
// Without execute it only counts. Their records stay counted as rejected.
func (p *Pipeline) DiscardDeadLetters(ctx context.Context, filter deadletter.Filter, execute bool) ([]deadletter.Count, error) {
	if len(filter.IDs) > 0 {
		if _, err := p.pickLetters(ctx, filter); err != nil {
			return nil, err
		}
	}
	if !execute {
		return p.CountDeadLetters(ctx, filter)
	}
	return readStored(ctx, p, func(store *offsets.Store) ([]deadletter.Count, error) {
		return deadletter.New(store).Discard(ctx, p.withDigests(filter))
	})
}

// pickLetters returns ids in offset order. Any that the filter names must be among them.
func (p *Pipeline) pickLetters(ctx context.Context, filter deadletter.Filter) ([]int64, error) {
	ids, err := readStored(ctx, p, func(store *offsets.Store) ([]int64, error) {
		return deadletter.New(store).IDs(ctx, p.withDigests(filter))
	})
	for _, id := range filter.IDs {
		if err == nil && !slices.Contains(ids, id) {
			err = fmt.Errorf("group %s has no such dead letter as %d; `lockstep dead-letters list` shows those that it has", p.config.Group, id)
		}
	}
	return ids, err
}
