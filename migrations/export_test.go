package migrations

import (
	"context"

	"github.com/golang-migrate/migrate/v4"
	"github.com/jackc/pgx/v5/pgxpool"
)

// UpTo makes the tables as the binary of an earlier version did.
func UpTo(ctx context.Context, pool *pgxpool.Pool, schema string, version uint) error {
	return run(ctx, pool, schema, func(m *migrate.Migrate) error { return m.Migrate(version) })
}
