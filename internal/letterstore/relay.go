package letterstore

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/txsink/deadletter"
)

// The most that one call of [Table.Relay] takes on, but for a single larger letter.
const (
	relayLetters = 500
	relayBytes   = 8 << 20
)

// Relay hands send the oldest dead letters that are not yet relayed, and marks
// those whose ids it returns, even with an error. It reports whether any were
// waiting. send must return within [offsetstore.LeaseTimeout].
//
// Instances take turns. They lock no row while they send, so a slow topic never
// holds up a batch that replaces a dead letter.
func (t Table) Relay(ctx context.Context, send func([]deadletter.Letter) (sent []int64, err error)) (waiting bool, err error) {
	var unsent error
	err = t.store.Transact(ctx, time.Second, func(tx pgx.Tx) error {
		var ourTurn bool
		err := tx.QueryRow(ctx, t.store.SQL(`
			SELECT pg_try_advisory_xact_lock(hashtextextended($2, 2)), EXISTS (SELECT FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND NOT relayed)`),
			t.store.Group, t.store.SQL("{schema}")+t.store.Group).Scan(&ourTurn, &waiting)
		if err != nil || !ourTurn || !waiting {
			return err
		}
		letters, err := t.unrelayed(ctx, tx)
		if err != nil {
			return err
		}
		var sent []int64
		sent, unsent = send(letters)
		_, err = tx.Exec(ctx, t.store.SQL(`
			UPDATE {schema}.kafka_dead_letters SET relayed = true
			WHERE id IN (SELECT id FROM {schema}.kafka_dead_letters WHERE id = ANY ($1::bigint[]) FOR UPDATE SKIP LOCKED)`), sent)
		return err
	})
	return waiting, errors.Join(unsent, err)
}

func (t Table) unrelayed(ctx context.Context, tx pgx.Tx) ([]deadletter.Letter, error) {
	rows, _ := tx.Query(ctx, t.store.SQL(`
		SELECT `+letterColumns+` FROM (
			SELECT *, sum(coalesce(length(key), 0) + coalesce(length(value), 0) + coalesce(length(redacted), 0) + pg_column_size(headers))
				OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
			FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND NOT relayed ORDER BY id LIMIT $2
		) oldest WHERE coalesce(bytes_before, 0) < $3 ORDER BY id`), t.store.Group, relayLetters, relayBytes)
	return pgx.CollectRows(rows, scanLetter)
}
