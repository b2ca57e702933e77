package catalog

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/relation"
)

const (
	// shortTransaction is the longest that a transaction may take for an ALTER to queue behind it.
	shortTransaction = 500 * time.Millisecond
	pollInterval     = 50 * time.Millisecond
)

// holdersSQL finds the transactions, among $2 unless that is NULL, that lock a table or its partitions. The
// group's own batches, which have its application name, end by themselves; autovacuum, which has no user, gives way.
const holdersSQL = `
	SELECT array_agg(l.virtualtransaction), coalesce(min(format('backend %s (user %s, application "%s") holds %s on %s',
		l.pid, a.usename, a.application_name, l.mode, l.relation::regclass)), '')
	FROM pg_locks l JOIN pg_stat_activity a USING (pid)
	WHERE l.relation = ANY ($1::bigint[]::oid[])
		AND l.granted AND a.datname = current_database() AND a.usesysid IS NOT NULL
		AND a.application_name <> current_setting('application_name') AND (l.virtualtransaction = ANY ($2::text[])) IS NOT FALSE`

// awaitHolders waits, without asking for a lock, until those who use a table now have ended.
// An ALTER that queued behind a long query would make every later reader wait too.
func awaitHolders(ctx context.Context, tx pgx.Tx, t *relation.Table) error {
	var holders []string
	for began := time.Now(); ; time.Sleep(pollInterval) {
		var blocker string
		if err := tx.QueryRow(ctx, holdersSQL, t.Relations, holders).Scan(&holders, &blocker); err != nil || holders == nil {
			return err
		}
		if time.Since(began) > shortTransaction {
			return hold.Errorf(hold.TableLocked, "a column is to be added, and %s; the partition goes on once that transaction has ended", blocker)
		}
	}
}
