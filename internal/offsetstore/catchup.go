package offsetstore

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

// A CatchUp says that, as of a time, the tables lacked nothing of a partition once it was read up to an offset.
type CatchUp struct {
	offsets.Partition
	Offset int64
	At     time.Time
}

// NoteCatchUps stores those that the rows have reached. It passes over a row that is locked, so never waits for a batch.
func (s *Store) NoteCatchUps(ctx context.Context, catchUps []CatchUp) error {
	if len(catchUps) == 0 {
		return nil
	}
	return s.exec(ctx, `
		WITH reached AS (
			SELECT topic, partition, c.at FROM {schema}.kafka_offsets o
			JOIN unnest($2::text[], $3::int[], $4::bigint[], $5::timestamptz[]) c(topic, partition, "offset", at) USING (topic, partition)
			WHERE o.consumer_group = $1 AND o."offset" >= c."offset" AND c.at > coalesce(o.caught_up_at, '-infinity')
			FOR UPDATE OF o SKIP LOCKED
		)
		UPDATE {schema}.kafka_offsets o SET caught_up_at = r.at
		FROM reached r WHERE (o.consumer_group, o.topic, o.partition) = ($1, r.topic, r.partition)`,
		s.Group, topics(catchUps), numbers(catchUps),
		list.Map(catchUps, func(c CatchUp) int64 { return c.Offset }), list.Map(catchUps, func(c CatchUp) time.Time { return c.At }))
}

// UnreadSince returns a time that no unread record of a partition is older than, or nil if its row knows of none.
func (s *Store) UnreadSince(ctx context.Context, partition offsets.Partition) (since *time.Time, err error) {
	// A timestamp that is later than its record's commit says nothing.
	err = s.Pool.QueryRow(ctx, s.SQL(`
		SELECT max(greatest(caught_up_at, CASE WHEN record_time <= updated_at THEN record_time END))
		FROM {schema}.kafka_offsets WHERE (consumer_group, topic, partition) = ($1, $2, $3)`),
		s.Group, partition.Topic, partition.Number).Scan(&since)
	return since, err
}
