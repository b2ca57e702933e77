package offsetstore_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

func TestAnOperatorsChangeWaitsOutASlowBatch(t *testing.T) {
	const statementTimeout = 2 * time.Second
	for name, c := range map[string]struct {
		change func(context.Context, *offsetstore.Store) error
		batch  time.Duration
		want   string
	}{
		"resolve": {func(ctx context.Context, s *offsetstore.Store) error {
			return s.Resolve(ctx, only, offsetstore.Resolution{RejectThrough: 7})
		}, offsetstore.LeaseTimeout + time.Second, "5|7|false"},
		"pause": {func(ctx context.Context, s *offsetstore.Store) error {
			_, err := s.SetPaused(ctx, nil, true)
			return err
		}, 2 * statementTimeout, "5|-1|true"},
		"move": {func(ctx context.Context, s *offsetstore.Store) error {
			return s.Move(ctx, []offsets.Position{{Partition: only, Offset: 9}}, "", func([]offsets.State) error { return nil })
		}, 2 * statementTimeout, "9|-1|false"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, db := newStore(t)
			config := db.Pool.Config()
			config.ConnConfig.RuntimeParams["statement_timeout"] = statementTimeout.String()
			hurried, err := pgxpool.NewWithConfig(t.Context(), config)
			must(t, err)
			t.Cleanup(hurried.Close)
			store.Pool = hurried

			batch, err := db.Pool.Begin(t.Context())
			must(t, err)
			t.Cleanup(func() { _ = batch.Rollback(context.Background()) }) // Only if the test fails first.
			_, err = batch.Exec(t.Context(), `SELECT FROM kafka_offsets FOR UPDATE`)
			must(t, err)

			done := make(chan error, 1)
			go func() { done <- c.change(t.Context(), store) }()
			select {
			case err := <-done:
				t.Fatalf("it ended before the batch did: %v", err)
			case <-time.After(c.batch):
			}
			must(t, batch.Rollback(t.Context()))
			must(t, <-done)
			db.Expect(`SELECT "offset", coalesce(reject_through, -1), paused::text FROM kafka_offsets`, c.want)
		})
	}
}
