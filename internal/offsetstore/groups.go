package offsetstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/offsets"
)

// An OtherRow is where another group stands in a partition.
type OtherRow struct {
	offsets.Partition
	Group   string
	Offset  int64
	Cluster string
	// Targets are those of the group's [Pipeline].
	Targets []string
	// Live is set if a running instance has the partition, or has yet to claim any.
	Live bool
}

// OtherRows returns the other groups' rows of some partitions.
func (s *Store) OtherRows(ctx context.Context, positions []offsets.Position) ([]OtherRow, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT o.topic, o.partition, o.consumer_group, o."offset", o.cluster_id, g.targets, EXISTS (
			SELECT FROM {schema}.lockstep_leases lease WHERE lease.consumer_group = o.consumer_group AND `+leaseIsCurrent+`
			AND (lease.owner = o.owner OR NOT EXISTS (
				SELECT FROM {schema}.kafka_offsets owned JOIN {schema}.lockstep_leases lease USING (owner)
				WHERE owned.consumer_group = o.consumer_group AND `+leaseIsCurrent+`)))
		FROM {schema}.kafka_offsets o JOIN {schema}.lockstep_groups g USING (consumer_group)
		WHERE o.consumer_group <> $1 AND (o.topic, o.partition) IN (SELECT unnest($2::text[]), unnest($3::int[]))
		ORDER BY 3, 1, 2`), s.Group, topics(positions), numbers(positions))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[OtherRow])
}
