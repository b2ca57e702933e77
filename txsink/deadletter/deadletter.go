// Package deadletter reads and tends kafka_dead_letters, which txsink fills.
package deadletter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// A Table is one group's dead letters.
type Table struct{ store *offsets.Store }

// New returns the dead letters of the store's group.
func New(store *offsets.Store) Table { return Table{store} }

// A Summary is a dead letter without its record's contents.
type Summary struct {
	ID int64 `json:"id" db:"id"`
	offsets.Partition
	Offset int64  `json:"offset" db:"offset"`
	Code   string `json:"code" db:"code"`
	// Reason may quote the record.
	Reason     string    `json:"reason" db:"reason"`
	RejectedAt time.Time `json:"rejected_at" db:"rejected_at"`
	// Relayed is set once errors.topic has it.
	Relayed bool `json:"relayed" db:"relayed"`
	// Redacted is set if the record's secrets were left out, as errors.store says.
	Redacted bool `json:"redacted" db:"is_redacted"`
	// NeedsKafka is set if it can be retried only while Kafka has the record.
	NeedsKafka bool `json:"needs_kafka" db:"needs_kafka"`
}

// A Letter is a rejected record, byte for byte unless it is redacted.
type Letter struct {
	Summary
	TopicID     string     `db:"topic_id"`
	LeaderEpoch int32      `db:"leader_epoch"`
	Timestamp   *time.Time `db:"timestamp"`
	Key         []byte     `db:"key"`
	Value       []byte     `db:"value"`
	Headers     Headers    `db:"headers"`
	// Kept is that of a [record.Redaction].
	Kept []byte `db:"redacted"`
}

const (
	summaryColumns = `id, topic, partition, "offset", code, reason, rejected_at, relayed, redacted IS NOT NULL AS is_redacted, needs_kafka`
	letterColumns  = summaryColumns + `, topic_id, leader_epoch, "timestamp", key, value, headers, redacted`
)

// Record returns the record as Kafka gave it, or what is left to read of a redacted one.
func (l *Letter) Record() *record.Record {
	rec := &record.Record{
		Topic: l.Topic, Partition: l.Number, LeaderEpoch: l.LeaderEpoch, Offset: l.Offset,
		Key: l.Key, Value: l.Value, Headers: l.Headers,
	}
	if l.Timestamp != nil {
		rec.Timestamp = l.Timestamp.UTC()
	}
	return rec
}

// Headers are a record's, in order.
type Headers []record.Header

// Scan reads the headers column, which has names and values by turns.
func (h *Headers) Scan(column any) error {
	var parts [][]byte
	err := pgtype.NewMap().SQLScanner(&parts).Scan(column)
	for *h = nil; len(parts) >= 2; parts = parts[2:] {
		*h = append(*h, record.Header{Key: string(parts[0]), Value: parts[1]})
	}
	return err
}

// A Count is the number of dead letters that have one code.
type Count struct {
	Code  string `json:"code" db:"code"`
	Count int64  `json:"count" db:"count"`
}

// Counts returns the number of dead letters for each code, the commonest first.
func (t Table) Counts(ctx context.Context, filter Filter) ([]Count, error) {
	return selectFrom[Count](ctx, t, `code, count(*)`, filter, `GROUP BY code ORDER BY 2 DESC, 1`)
}

// List returns up to limit dead letters, the newest first.
func (t Table) List(ctx context.Context, filter Filter, limit uint) ([]Summary, error) {
	return selectFrom[Summary](ctx, t, summaryColumns, filter, fmt.Sprintf(`ORDER BY id DESC LIMIT %d`, limit))
}

// IDs returns the ids of dead letters in offset order.
func (t Table) IDs(ctx context.Context, filter Filter) ([]int64, error) {
	return selectFrom[int64](ctx, t, `id`, filter, `ORDER BY topic, partition, "offset", id`)
}

func selectFrom[T Count | Summary | int64](ctx context.Context, t Table, columns string, filter Filter, order string) ([]T, error) {
	rows := []T{}
	from, args := filter.sql(t.store)
	err := t.store.Reads.SelectContext(ctx, &rows, `SELECT `+columns+from+` `+order, args...)
	return rows, err
}

// Get returns one dead letter, or [txsink.ErrNoLetter].
func (t Table) Get(ctx context.Context, id int64) (*Letter, error) {
	var letter Letter
	from, args := Filter{IDs: []int64{id}}.sql(t.store)
	err := t.store.Reads.GetContext(ctx, &letter, `SELECT `+letterColumns+from, args...)
	if errors.Is(err, sql.ErrNoRows) {
		err = txsink.ErrNoLetter
	}
	return &letter, err
}

// Restate gives a dead letter the reason for which it has failed again.
func (t Table) Restate(ctx context.Context, id int64, code, reason string) error {
	return t.store.Transact(ctx, offsets.LeaseTimeout, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, t.store.SQL(`UPDATE {schema}.kafka_dead_letters SET code = $3, reason = $4 WHERE consumer_group = $1 AND id = $2`),
			t.store.Group, id, pg.Storable(tx, code), pg.Storable(tx, reason))
		return err
	})
}

// Discard deletes dead letters, and counts them as [Table.Counts] does.
func (t Table) Discard(ctx context.Context, filter Filter) ([]Count, error) {
	counts := []Count{}
	from, args := filter.sql(t.store)
	err := t.store.Reads.SelectContext(ctx, &counts, `
		WITH gone AS (DELETE`+from+` RETURNING code) SELECT code, count(*) FROM gone GROUP BY code ORDER BY 2 DESC, 1`, args...)
	return counts, err
}
