package offsetstore

import "context"

// Stamp returns a text that changes with the group's rows, and when an instance comes or goes.
func (s *Store) Stamp(ctx context.Context) (stamp string, err error) {
	err = s.Pool.QueryRow(ctx, s.SQL(`
		SELECT concat(count(*), ' ', sum(xmin::text::bigint), ARRAY(
			SELECT (owner, outlived, `+leaseIsCurrent+`) FROM {schema}.lockstep_leases lease WHERE consumer_group = $1 ORDER BY owner))
		FROM {schema}.kafka_offsets WHERE consumer_group = $1`), s.Group).Scan(&stamp)
	return stamp, err
}
