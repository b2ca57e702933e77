package txsink

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// ErrAhead says that a dead letter's record lies at or past the stored offset.
var ErrAhead = errors.New("its partition will read it again, so it would be applied twice; let the pipeline pass it first")

// ErrNoLetter says that a dead letter is gone: someone else has retried or discarded it.
var ErrNoLetter = errors.New("the dead letter is no longer there")

// Retry writes a chunk of one record, removes its dead letter, and counts the record under the fate that it
// returns, all in one transaction. If the record fails again, the error is a [record.Reject], and the
// dead letter stays. Unless it may overwrite, one that could undo a later record gets [ErrOverwrites].
func (w *Writer) Retry(ctx context.Context, chunk *stage.Chunk, letter *deadletter.Letter, how offsetstore.Retry) (stage.Fate, error) {
	guard := func(statements *pgx.Batch) {
		fate := offsets.Counts{Skipped: 1}
		if w.entries[0].fate == stage.Applied {
			fate = offsets.Counts{Applied: 1}
		}
		// The row's lock also keeps a move from passing back over the record meanwhile.
		statements.Queue(w.Store.SQL(`
			UPDATE {schema}.kafka_offsets SET applied = applied + $6, skipped = skipped + $7, rejected = greatest(rejected - 1, 0)
			WHERE (consumer_group, topic, partition) = ($1, $2, $3) AND ("offset" > $4 OR topic_id <> $5 AND '' NOT IN (topic_id, $5))`),
			w.Store.Group, chunk.Topic, chunk.Number, chunk.From, letter.TopicID, fate.Applied, fate.Skipped).Exec(orElse(ErrAhead))
		// The trigger refuse_old_retry knows an older binary by another wording of this.
		statements.Queue(w.Store.SQL(`DELETE FROM {schema}.kafka_dead_letters WHERE (consumer_group, id) = ($1, $2)`),
			w.Store.Group, letter.ID).Exec(orElse(ErrNoLetter))
		w.Store.NoteRetry(statements, chunk.Partition, chunk.From, how)
	}
	approve := func(ctx context.Context, tx pgx.Tx) error {
		if how.Overwrite || !w.canFail(&w.entries[0]) {
			return nil
		}
		return refuseOverwrites(ctx, tx, w.entries[0].rows())
	}
	return w.writeOne(ctx, chunk, guard, approve, func(context.Context, pgx.Tx) error { return nil })
}

// orElse fails a statement with err if it finds no row.
func orElse(err error) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return err
		}
		return nil
	}
}
