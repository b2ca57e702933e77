package offsetstore

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

// A Step is what one transaction does to one partition's row.
type Step struct {
	offsets.Partition
	// From is the offset that the transaction's records began at, and To the next.
	From, To    int64
	LeaderEpoch int32
	// RecordTime is the timestamp of the last record, or zero.
	RecordTime time.Time
	offsets.Counts
}

// FencedError lists the partitions whose row was not as a transaction
// expected: gone, paused, owned by another, or at another offset.
type FencedError struct{ Partitions []offsets.Partition }

func (e *FencedError) Error() string {
	return "the stored position of " + e.Partitions[0].String() + " is no longer ours"
}

// The insert arm of an upsert ignores its WHERE, so a missing row is told by
// the owner that the inserted one lacks.
const advanceSQL = `
	INSERT INTO {schema}.kafka_offsets AS stored
		(consumer_group, topic, partition, batch_start, "offset", leader_epoch, record_time, applied, skipped, rejected)
	SELECT $1, unnest($3::text[]), unnest($4::int[]), unnest($5::bigint[]), unnest($6::bigint[]), unnest($7::int[]),
		unnest($8::timestamptz[]), unnest($9::bigint[]), unnest($10::bigint[]), unnest($11::bigint[])
	ON CONFLICT (consumer_group, topic, partition) DO UPDATE SET
		"offset" = excluded."offset", batch_start = excluded.batch_start, covered_to = excluded."offset",
		leader_epoch = excluded.leader_epoch, leader_epoch_at = excluded."offset",
		record_time = coalesce(excluded.record_time, stored.record_time), updated_at = now(),
		applied = stored.applied + excluded.applied,
		skipped = stored.skipped + excluded.skipped,
		rejected = stored.rejected + excluded.rejected,
		hold_reason = NULL, hold_detail = NULL, held_since = NULL, accept_loss = false,
		reject_through = CASE WHEN stored.reject_through >= excluded."offset" THEN stored.reject_through END
	WHERE stored.owner = $2::uuid AND stored."offset" = excluded.batch_start AND NOT stored.paused
	RETURNING topic, partition, owner IS NOT NULL`

// Advance queues the guarded upsert, which must be the first statement of the
// transaction that writes the records. Unless every row exists, is owner's and
// stands at its step's From, the statements fail with a [FencedError], and the
// transaction must be rolled back.
func (s *Store) Advance(statements *pgx.Batch, owner offsets.Owner, steps []Step) {
	steps = slices.SortedFunc(slices.Values(steps), func(a, b Step) int { return a.Compare(b.Partition) })
	statements.Queue(s.SQL(advanceSQL), s.Group, string(owner), topics(steps), numbers(steps),
		list.Map(steps, func(s Step) int64 { return s.From }),
		list.Map(steps, func(s Step) int64 { return s.To }),
		list.Map(steps, func(s Step) int32 { return s.LeaderEpoch }),
		list.Map(steps, func(s Step) pgtype.Timestamptz { return Timestamp(s.RecordTime) }),
		list.Map(steps, func(s Step) int64 { return s.Applied }),
		list.Map(steps, func(s Step) int64 { return s.Skipped }),
		list.Map(steps, func(s Step) int64 { return s.Rejected }),
	).Query(func(rows pgx.Rows) error {
		moved := make(map[offsets.Partition]bool, len(steps))
		var partition offsets.Partition
		var existed bool
		if _, err := pgx.ForEachRow(rows, []any{&partition.Topic, &partition.Number, &existed}, func() error {
			moved[partition] = existed
			return nil
		}); err != nil {
			return err
		}
		var fenced FencedError
		for _, step := range steps {
			if !moved[step.Partition] {
				fenced.Partitions = append(fenced.Partitions, step.Partition)
			}
		}
		if fenced.Partitions != nil {
			return &fenced
		}
		return nil
	})
}

// Timestamp returns a record's timestamp for a column: NULL if it has none, or
// one that is no date, as when a producer counts in nanoseconds.
func Timestamp(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: t.Year() > 1 && t.Year() <= 9999}
}
