package txsink

import (
	"context"

	"github.com/lockstep/lockstep/internal/offsetstore"
)

// PruneMovedRows deletes the rows that changes of key removed over a week ago.
func PruneMovedRows(ctx context.Context, store *offsetstore.Store) error {
	_, err := store.Pool.Exec(ctx, store.SQL(`DELETE FROM {schema}.lockstep_moved_rows WHERE moved_at < now() - interval '7 days'`))
	return err
}
