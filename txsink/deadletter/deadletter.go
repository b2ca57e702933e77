// Package deadletter describes the rows of kafka_dead_letters, which the methods of etl.Pipeline list, retry and discard.
package deadletter

import (
	"time"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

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
	TopicID     string          `db:"topic_id"`
	LeaderEpoch int32           `db:"leader_epoch"`
	Timestamp   *time.Time      `db:"timestamp"`
	Key         []byte          `db:"key"`
	Value       []byte          `db:"value"`
	Headers     []record.Header `db:"-"`
	// Kept is that of a [rejects.Redaction].
	Kept []byte `db:"redacted"`
}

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

// A Count is the number of dead letters that have one code.
type Count struct {
	Code  string `json:"code" db:"code"`
	Count int64  `json:"count" db:"count"`
}

// A Filter picks the dead letters that meet all its fields. The zero one picks all.
type Filter struct {
	IDs       []int64
	Topic     string
	Partition *int32
	Code      string
	// OlderThan and NewerThan are times since the rejection, on the database's clock.
	OlderThan, NewerThan time.Duration
	// Redacted picks those that lack their secrets, and NeedsKafka those that only Kafka can complete.
	Redacted, NeedsKafka bool
	// Key is the whole Kafka key, or the JSON string that the key is. It finds a redacted key too.
	Key *string
	// Containing has texts, of which the key, the value, a header or the reason
	// must hold one, as it is or escaped as in JSON.
	Containing []string
}

// IsZero reports whether the filter picks every dead letter.
func (f Filter) IsZero() bool {
	return len(f.IDs) == 0 && f.Topic == "" && f.Partition == nil && f.Code == "" && f.OlderThan == 0 && f.NewerThan == 0 &&
		!f.Redacted && !f.NeedsKafka && f.Key == nil && len(f.Containing) == 0
}
