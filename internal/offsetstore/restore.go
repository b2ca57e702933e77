package offsetstore

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/offsets"
)

// ErrRestoring says that Lockstep's tables are not whole. Writing to them now could make a restore fail.
var ErrRestoring = errors.New("kafka_offsets is gone, or is being restored; the partition goes on once the restore has ended")

// CheckWhole returns [ErrRestoring] unless kafka_offsets has its primary key, which a
// restore adds after all data and sequences. With settled, no pg_restore may be connected either.
func (s *Store) CheckWhole(ctx context.Context, settled bool) error {
	var whole bool
	err := s.Pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisprimary) AND NOT ($2 AND
			EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pg_restore'))`,
		s.Table("kafka_offsets").Sanitize(), settled).Scan(&whole)
	if err == nil && !whole {
		return ErrRestoring
	}
	return err
}

// NeverStarted returns those of partitions of which the history knows nothing, while the
// group has others: the database has gone back to before they were found. The row of any other was deleted.
func (s *Store) NeverStarted(ctx context.Context, partitions []offsets.Partition) ([]offsets.Partition, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT * FROM unnest($2::text[], $3::int[]) WHERE EXISTS (SELECT FROM {schema}.kafka_offsets WHERE consumer_group = $1)
		EXCEPT SELECT topic, partition FROM {schema}.kafka_offset_history WHERE consumer_group = $1`),
		s.Group, topics(partitions), numbers(partitions))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[offsets.Partition])
}
