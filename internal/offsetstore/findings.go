package offsetstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/snapshot"
	"github.com/lockstep/lockstep/offsets"
)

// AddFindings queues the statement that stores what a partition's records have
// shown. The transaction must already have the lock on its row.
func (s *Store) AddFindings(statements *pgx.Batch, partition offsets.Partition, findings []string) {
	statements.Queue(s.SQL(`
		UPDATE {schema}.kafka_offsets SET findings = ARRAY(SELECT DISTINCT unnest(findings || $4::text[]))
		WHERE (consumer_group, topic, partition) = ($1, $2, $3) AND NOT findings @> $4::text[]`),
		s.Group, partition.Topic, partition.Number, findings)
}

// Findings returns what the records of all of a topic's partitions have shown.
func (s *Store) Findings(ctx context.Context, topic string) ([]string, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT DISTINCT unnest(findings) FROM {schema}.kafka_offsets WHERE consumer_group = $1 AND topic = $2`), s.Group, topic)
	findings, err := pgx.CollectRows(rows, pgx.RowTo[string])
	// A preview needs none of Lockstep's tables, nor their latest version.
	if code := pg.Code(err); code == pg.UndefinedTable || code == pg.UndefinedColumn {
		return nil, nil
	}
	return findings, err
}

// Sightings returns what the group's partitions have seen of snapshots.
func (s *Store) Sightings(ctx context.Context) (sightings []snapshot.Sighting, err error) {
	var partition offsets.Partition
	var finding string
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT topic, partition, unnest(findings) FROM {schema}.kafka_offsets WHERE consumer_group = $1`), s.Group)
	_, err = pgx.ForEachRow(rows, []any{&partition.Topic, &partition.Number, &finding}, func() error {
		if seen, ok := snapshot.Parse(partition, finding); ok {
			sightings = append(sightings, seen)
		}
		return nil
	})
	if code := pg.Code(err); code == pg.UndefinedTable || code == pg.UndefinedColumn {
		return nil, nil
	}
	return sightings, err
}
