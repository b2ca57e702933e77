package etl

import (
	"context"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// DeadLetterCounts returns the number of the group's dead letters for each
// code, the commonest first. It needs only the database.
func (p *Pipeline) DeadLetterCounts(ctx context.Context) ([]deadletter.Count, error) {
	store := offsets.NewStore(p.pool, p.Schema(), p.config.Group)
	defer store.Close()
	return deadletter.New(store).Counts(ctx)
}
