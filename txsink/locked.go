package txsink

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/relation"
)

// A lockedError is a wait for a table, or for one of its rows, that was given up.
type lockedError struct {
	target *relation.Target
	error
}

func (e *lockedError) Unwrap() error { return e.error }

// holdForLock names whoever most likely locks a target.
func (w *Writer) holdForLock(ctx context.Context, target *relation.Target) *hold.Error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	holder := "another transaction locks " + target.Table.Name.String()
	// Without an answer, that is all there is to say.
	_ = w.Store.Pool.QueryRow(ctx, `
		SELECT format('backend %s (user %s, application "%s") %s %s on %s', l.pid, a.usename, a.application_name,
			CASE WHEN l.granted THEN 'holds' ELSE 'waits for' END, l.mode, l.relation::regclass)
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
		WHERE l.relation = ANY ($1::bigint[]::oid[]) AND l.mode <> 'AccessShareLock'
			AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		ORDER BY l.mode IN ('RowExclusiveLock', 'RowShareLock', 'ShareUpdateExclusiveLock'), NOT l.granted, a.xact_start LIMIT 1`,
		target.Table.Relations).Scan(&holder)
	return hold.Errorf(hold.TableLocked, "%s; the partition goes on once that transaction has ended", holder)
}
