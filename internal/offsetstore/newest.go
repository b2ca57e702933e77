package offsetstore

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/pg"
)

// A Newest is the group's last start, of those that have not stopped cleanly. Its tables are the group's.
type Newest struct {
	Instance, TablesDigest string
	StartedAt, RenewedAt   time.Time
	// Runs is set while any instance with its tables does, and Awaited while any with others does.
	Runs, Awaited bool
}

// Newest returns the zero value if there is no such start. It knows none of an older release.
func (s *Store) Newest(ctx context.Context) (Newest, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		WITH leases AS (
			SELECT *, `+leaseIsCurrent+` AS runs FROM {schema}.lockstep_leases lease WHERE consumer_group = $1 AND tables_digest IS NOT NULL
		)
		SELECT instance, tables_digest, started_at, renewed_at,
			EXISTS (SELECT FROM leases WHERE runs AND tables_digest = newest.tables_digest),
			EXISTS (SELECT FROM leases WHERE runs AND tables_digest <> newest.tables_digest)
		FROM leases newest WHERE runs OR NOT outlived ORDER BY started_at DESC LIMIT 1`), s.Group)
	newest, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Newest])
	// A status needs no upgrade.
	if errors.Is(err, pgx.ErrNoRows) || pg.Code(err) == pg.UndefinedColumn {
		return Newest{}, nil
	}
	return newest, err
}

// Supersedes reports whether the holder of a lease must stand by.
func (n Newest) Supersedes(lease *Lease) bool {
	return n.TablesDigest != lease.TablesDigest && n.StartedAt.After(lease.StartedAt)
}

// Hold returns that of the instances which stand by for this one, or nil while it runs or none does.
func (n Newest) Hold() *hold.Error {
	if n.Runs || !n.Awaited {
		return nil
	}
	return hold.Errorf(hold.Superseded, "the newest instance, %s, has died, and those that stand by have other tables than it had; "+
		"start it again. Or restart one of those: it takes over, and records a gap for each table that it lacks", n.Instance)
}
