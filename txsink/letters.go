package txsink

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/offsets"
)

// maxReason bounds a dead letter's reason, in which Postgres may quote a whole row.
const maxReason = 4000

var letterColumns = []string{
	"consumer_group", "topic", "partition", "offset", "topic_id", "leader_epoch", "key", "value", "headers", "timestamp", "code", "reason",
}

// storeLetters writes the run's dead letters, in place of any that its records
// got when they were read before.
func (w *Writer) storeLetters(ctx context.Context, tx pgx.Tx, r *run) error {
	if n := len(r.reread); n > 0 {
		topics, ids, partitions, epochs, positions := make([]string, n), make([]string, n), make([]int32, n), make([]int32, n), make([]int64, n)
		for i, e := range r.reread {
			topics[i], ids[i], partitions[i], epochs[i], positions[i] = e.partition().Topic, e.span.Cursor.TopicID, e.partition().Number, e.LeaderEpoch, e.Offset
		}
		_, err := tx.Exec(ctx, w.Store.SQL(`
			DELETE FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND (topic, topic_id, partition, leader_epoch, "offset") IN
				(SELECT unnest($2::text[]), unnest($3::text[]), unnest($4::int[]), unnest($5::int[]), unnest($6::bigint[]))`),
			w.Store.Group, topics, ids, partitions, epochs, positions)
		if err != nil {
			return err
		}
	}
	if len(r.letters) == 0 {
		return nil
	}
	_, err := tx.CopyFrom(ctx, w.Store.Table("kafka_dead_letters"), letterColumns, pgx.CopyFromSlice(len(r.letters), func(i int) ([]any, error) {
		e := r.letters[i]
		rec := w.batch.record(e)
		headers := make([][]byte, 0, 2*len(rec.Headers))
		for _, header := range rec.Headers {
			headers = append(headers, []byte(header.Key), header.Value)
		}
		return []any{
			w.Store.Group, rec.Topic, rec.Partition, rec.Offset, e.span.Cursor.TopicID, rec.LeaderEpoch,
			rec.Key, rec.Value, headers, offsets.Timestamp(rec.Timestamp), storable(e.reject.Code), storable(e.reject.Detail),
		}, nil
	}))
	return err
}

// storable makes any bytes fit a text column.
func storable(text string) string {
	if len(text) > maxReason {
		text = text[:maxReason] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "\uFFFD")
}
