package txsink

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/rejects"
)

// maxReason bounds a dead letter's reason, in which Postgres may quote a whole row.
const maxReason = 4000

var letterColumns = []string{
	"consumer_group", "topic", "partition", "offset", "topic_id", "leader_epoch", "key", "value", "headers", "timestamp", "code", "reason",
	"redacted", "needs_kafka", "key_digest", "place",
}

// storeLetters writes the attempt's dead letters, in place of any that its records
// got when they were read before.
func (w *Writer) storeLetters(ctx context.Context, tx pgx.Tx, a *attempt) (err error) {
	if reread := a.reread; len(reread) > 0 {
		_, err := tx.Exec(ctx, w.Store.SQL(`
			DELETE FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND (topic, topic_id, partition, leader_epoch, "offset") IN
				(SELECT unnest($2::text[]), unnest($3::text[]), unnest($4::int[]), unnest($5::int[]), unnest($6::bigint[]))`),
			w.Store.Group,
			list.Map(reread, func(e *entry) string { return e.chunk.Topic }),
			list.Map(reread, func(e *entry) string { return e.span.cursor.TopicID }),
			list.Map(reread, func(e *entry) int32 { return e.chunk.Number }),
			list.Map(reread, func(e *entry) int32 { return e.chunk.Epoch(int(e.index)) }),
			list.Map(reread, func(e *entry) int64 { return e.offset }))
		if err != nil {
			return err
		}
	}
	if len(a.letters) == 0 {
		return nil
	}
	rows := make([][]any, len(a.letters))
	for i, e := range a.letters {
		if rows[i], err = w.letterRow(ctx, tx, e); err != nil {
			return err
		}
	}
	_, err = tx.CopyFrom(ctx, w.Store.Table("kafka_dead_letters"), letterColumns, pgx.CopyFromRows(rows))
	return err
}

// letterRow returns the values of letterColumns for a rejected record.
func (w *Writer) letterRow(ctx context.Context, tx pgx.Tx, e *entry) (_ []any, err error) {
	rec, reason := e.record(), e.reject().Detail
	stored := &rejects.Redaction{Key: rec.Key, Value: rec.Value, Headers: rec.Headers}
	if w.Redact != nil {
		if stored, err = w.Redact(ctx, &rec, e.span.targets); err != nil {
			return nil, err
		}
		reason = rejects.RedactedReason(e.reject(), e.partition(), e.offset)
	}
	var keyDigest []byte
	if !bytes.Equal(stored.Key, rec.Key) {
		digest := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, uint64(rec.Offset)), rec.Key...))
		keyDigest = digest[:]
	}
	headers := make([][]byte, 0, 2*len(stored.Headers))
	for _, header := range stored.Headers {
		headers = append(headers, []byte(header.Key), header.Value)
	}
	return []any{
		w.Store.Group, rec.Topic, rec.Partition, rec.Offset, e.span.cursor.TopicID, rec.LeaderEpoch,
		stored.Key, stored.Value, headers, offsetstore.Timestamp(rec.Timestamp),
		pg.Storable(tx, shortened(e.reject().Code)), pg.Storable(tx, shortened(reason)),
		stored.Kept, stored.NeedsKafka, keyDigest, pg.Storable(tx, shortened(e.reject().Place)),
	}, nil
}

func shortened(text string) string {
	if len(text) > maxReason {
		return text[:maxReason] + "..."
	}
	return text
}
