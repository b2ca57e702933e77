// Package deadletter reads and tends kafka_dead_letters, which txsink fills.
package deadletter

import (
	"context"

	"github.com/lockstep/lockstep/offsets"
)

// A Table is one group's dead letters.
type Table struct{ store *offsets.Store }

// New returns the dead letters of the store's group.
func New(store *offsets.Store) Table { return Table{store} }

// A Count is the number of dead letters that have one code.
type Count struct {
	Code  string `json:"code" db:"code"`
	Count int64  `json:"count" db:"count"`
}

// Counts returns the number of dead letters for each code, the commonest first.
func (t Table) Counts(ctx context.Context) ([]Count, error) {
	counts := []Count{}
	err := t.store.Reads.SelectContext(ctx, &counts, t.store.SQL(`
		SELECT code, count(*) FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 GROUP BY code ORDER BY 2 DESC, 1`), t.store.Group)
	return counts, err
}
