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
func (t Table) Restate(ctx context.Context, id int64, reject *record.Reject, reason string) error {
	return t.store.Transact(ctx, offsetstore.LeaseTimeout, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, t.store.SQL(`
			UPDATE {schema}.kafka_dead_letters SET code = $3, place = $4, reason = $5 WHERE consumer_group = $1 AND id = $2`),
			t.store.Group, id, pg.Storable(tx, reject.Code), pg.Storable(tx, reject.Place), pg.Storable(tx, reason))
		return err
	})
}

// Discard deletes dead letters, notes their offsets for a replay, and counts them as [Table.Counts] does.
func (t Table) Discard(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	if err := t.eraseCorrections(ctx, filter.Containing); err != nil {
		return nil, err
	}
	counts := []deadletter.Count{}
	from, args := fromWhere(t.store, filter)
	err := t.store.Reads.SelectContext(ctx, &counts, `
		WITH gone AS (DELETE`+from+t.store.SQL(` RETURNING consumer_group, topic, partition, "offset", topic_id, code), noted AS (
			INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", event, detail, records)
			SELECT consumer_group, topic, partition, o."offset", 'discard', format('dead letters: %s', count(*)), array_agg(gone."offset")
			FROM gone JOIN {schema}.kafka_offsets o USING (consumer_group, topic, partition)
			WHERE gone."offset" < o."offset" AND (gone.topic_id = o.topic_id OR '' IN (gone.topic_id, o.topic_id)) GROUP BY 1, 2, 3, 4
		)
		SELECT code, count(*) FROM gone GROUP BY code ORDER BY 2 DESC, 1`), args...)
	return counts, err
}

// eraseCorrections takes from the history the corrected values that have any of some texts.
func (t Table) eraseCorrections(ctx context.Context, texts []string) error {
	sought := spellingsOfAll(texts)
	if sought == nil {
		return nil
	}
	// The role need not have UPDATE on the history.
	_, err := t.store.Pool.Exec(ctx, t.store.SQL(`
		WITH gone AS (
			DELETE FROM {schema}.kafka_offset_history
			WHERE consumer_group = $1 AND EXISTS (SELECT FROM unnest($2::bytea[]) sought WHERE position(sought IN value) > 0) RETURNING *
		)
		INSERT INTO {schema}.kafka_offset_history (id, consumer_group, topic, partition, "offset", event, detail, at, records)
		OVERRIDING SYSTEM VALUE SELECT id, consumer_group, topic, partition, "offset", event, detail, at, records FROM gone`), t.store.Group, sought)
	return err
}
