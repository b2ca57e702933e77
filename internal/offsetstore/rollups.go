package offsetstore

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/txsink/table"
)

// TotalsPrefix begins the names of the tables in which roll-ups keep their totals.
const TotalsPrefix = "lockstep_rollup_"

// LockRollups returns the statement by which a transaction keeps the group's roll-ups from being
// changed or filled. With alone, it also waits for the group's other writers, and they for it.
func (s *Store) LockRollups(alone bool) string {
	function := "pg_advisory_xact_lock_shared"
	if alone {
		function = "pg_advisory_xact_lock"
	}
	return fmt.Sprintf(`SELECT %s(hashtextextended('%s', 2))`, function, s.tag())
}

// LockTotals returns the statement that lets one transaction at a time add to the roll-ups, and commit.
func (s *Store) LockTotals() string {
	return fmt.Sprintf(`SELECT pg_advisory_xact_lock(hashtextextended('%s', 3))`, s.tag())
}

// An OtherGroup is what another group writes.
type OtherGroup struct {
	Name string
	// Targets are those of its [Pipeline].
	Targets []string
	Rollups []table.Rollup
}

// OtherGroups returns the other groups that have offsets.
func (s *Store) OtherGroups(ctx context.Context) ([]OtherGroup, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT consumer_group, targets, rollups FROM {schema}.lockstep_groups g
		WHERE consumer_group <> $1 AND EXISTS (SELECT FROM {schema}.kafka_offsets WHERE consumer_group = g.consumer_group) ORDER BY 1`), s.Group)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[OtherGroup])
}
