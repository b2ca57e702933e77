package pg

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A Querier is a pool or a transaction.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}
