// Package letterstore reads, discards and relays the rows of kafka_dead_letters, which txsink fills.
package letterstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// A Table is one group's dead letters.
type Table struct{ store *offsetstore.Store }

// New returns the dead letters of the store's group.
func New(store *offsetstore.Store) Table { return Table{store} }

const (
	summaryColumns = `id, topic, partition, "offset", code, reason, rejected_at, relayed, redacted IS NOT NULL AS is_redacted, needs_kafka`
	letterColumns  = summaryColumns + `, topic_id, leader_epoch, "timestamp", key, value, headers, redacted`
)

// Counts returns the number of dead letters for each code, the commonest first.
func (t Table) Counts(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	return selectFrom[deadletter.Count](ctx, t, `code, count(*)`, filter, `GROUP BY code ORDER BY 2 DESC, 1`)
}

// List returns up to limit dead letters, the newest first.
func (t Table) List(ctx context.Context, filter deadletter.Filter, limit uint) ([]deadletter.Summary, error) {
	return selectFrom[deadletter.Summary](ctx, t, summaryColumns, filter, fmt.Sprintf(`ORDER BY id DESC LIMIT %d`, limit))
}

// IDs returns the ids of dead letters in offset order.
func (t Table) IDs(ctx context.Context, filter deadletter.Filter) ([]int64, error) {
	return selectFrom[int64](ctx, t, `id`, filter, `ORDER BY topic, partition, "offset", id`)
}

func selectFrom[T deadletter.Count | deadletter.Summary | int64](
	ctx context.Context, t Table, columns string, filter deadletter.Filter, order string,
) ([]T, error) {
	rows := []T{}
	from, args := fromWhere(t.store, filter)
	err := t.store.Reads.SelectContext(ctx, &rows, `SELECT `+columns+from+` `+order, args...)
	return rows, err
}

// Get returns one dead letter, or [txsink.ErrNoLetter].
func (t Table) Get(ctx context.Context, id int64) (*deadletter.Letter, error) {
	from, args := fromWhere(t.store, deadletter.Filter{IDs: []int64{id}})
	rows, _ := t.store.Pool.Query(ctx, `SELECT `+letterColumns+from, args...)
	letter, err := pgx.CollectOneRow(rows, scanLetter)
	if errors.Is(err, pgx.ErrNoRows) {
		err = txsink.ErrNoLetter
	}
	return &letter, err
}

func scanLetter(row pgx.CollectableRow) (deadletter.Letter, error) {
	stored, err := pgx.RowToStructByName[struct {
		deadletter.Letter
		// Parts has names and values by turns.
		Parts [][]byte `db:"headers"`
	}](row)
	for header := range slices.Chunk(stored.Parts, 2) {
		stored.Headers = append(stored.Headers, record.Header{Key: string(header[0]), Value: header[len(header)-1]})
	}
	return stored.Letter, err
}

// Restate gives a dead letter the reason for which it has failed again.
func (t Table) Restate(ctx context.Context, id int64, code, reason string) error {
	return t.store.Transact(ctx, offsetstore.LeaseTimeout, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, t.store.SQL(`UPDATE {schema}.kafka_dead_letters SET code = $3, reason = $4 WHERE consumer_group = $1 AND id = $2`),
			t.store.Group, id, pg.Storable(tx, code), pg.Storable(tx, reason))
		return err
	})
}

// Discard deletes dead letters, and counts them as [Table.Counts] does.
func (t Table) Discard(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	counts := []deadletter.Count{}
	from, args := fromWhere(t.store, filter)
	err := t.store.Reads.SelectContext(ctx, &counts, `
		WITH gone AS (DELETE`+from+` RETURNING code) SELECT code, count(*) FROM gone GROUP BY code ORDER BY 2 DESC, 1`, args...)
	return counts, err
}
