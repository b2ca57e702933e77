package admin

import (
	"log/slog"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestAPauseOpensTheStoreOnce(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), postgres.New(t)
	a := New(&session.Pipeline{Pool: db.Pool, Schema: "public", Group: "g", Kafka: &source.Config{}, Logger: slog.New(slog.DiscardHandler)})
	if err := migrations.Up(ctx, db.Pool, "public"); err != nil {
		t.Fatal(err)
	}
	s, start := a.openStore(), []offsets.Position{{Partition: offsets.Partition{Topic: "t"}}}
	defer s.Close()
	if err := s.Store.Seed(ctx, start, func(pgx.Tx) ([]offsets.Position, error) { return start, nil }); err != nil {
		t.Fatal(err)
	}

	opened, open := 0, a.openStore
	a.openStore = func() operation {
		opened++
		return open()
	}
	if partitions, err := (Console{a}).SetPaused(ctx, nil, true); err != nil || partitions != 1 || opened != 1 {
		t.Errorf("got %d partitions and %v from %d stores, want 1 and no error from 1", partitions, err, opened)
	}
	db.Expect(`SELECT paused FROM kafka_offsets`, "t")
}
