package pg

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ExplainTimeout adds to a call that ran out of time the one cause which stalls
// every commit: a synchronous standby that is not there. Other errors stay as they are.
func ExplainTimeout(db Querier, err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// A role that may not see a standby's state gets NULL for it.
	var standbys string
	if db.QueryRow(ctx, `
		SELECT names FROM current_setting('synchronous_standby_names') names
		WHERE names <> '' AND current_setting('synchronous_commit') NOT IN ('off', 'local') AND (
			EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep') OR
			NOT EXISTS (SELECT FROM pg_stat_replication WHERE coalesce(sync_state, 'sync') IN ('sync', 'quorum')))`).Scan(&standbys) != nil {
		return err
	}
	return fmt.Errorf("%w; commits wait for a synchronous standby (SyncRep): bring back the one that synchronous_standby_names = '%s' asks for, "+
		"or change that setting", err, standbys)
}
