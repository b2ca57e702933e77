package migrations_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// firstVersionRows gives every column of version 1 a value other than its default.
const firstVersionRows = `
	INSERT INTO kafka_offsets VALUES ('shop', 'orders', 3, 812, 800, '0123456789abcdef0123456789abcdef', 'cluster', 'id', 5, 812,
		'2024-05-01 10:00Z', '2024-05-01 11:00Z', 790, 21, 1, 'data_loss', 'the log starts at 900', '2024-05-01 12:00Z', 815, true);
	INSERT INTO kafka_offset_history VALUES (DEFAULT, 'shop', 'orders', 3, 800, 700, 'move', 'by hand', '2024-05-01 09:00Z');
	INSERT INTO kafka_dead_letters VALUES (DEFAULT, 'shop', 'orders', 3, 805, 'id', 4, 'k', '\x7b00ff', ARRAY['h', 'v', 'null', NULL]::bytea[],
		'2024-05-01 08:00Z', 'invalid_json', 'it ends early', '2024-05-01 11:00Z', true);
	INSERT INTO lockstep_groups VALUES ('shop', '{public.orders}', true)`

func TestTablesOfTheFirstVersionOpenWhole(t *testing.T) {
	db, ctx := postgres.New(t), t.Context()
	if err := migrations.UpTo(ctx, db.Pool, "public", 1); err != nil {
		t.Fatal(err)
	}
	db.Expect(`SELECT version FROM lockstep_migrations`, "1")
	db.Exec(firstVersionRows)
	if err := migrations.Up(ctx, db.Pool, "public"); err != nil {
		t.Fatal(err)
	}

	store := offsetstore.NewStore(db.Pool, "public", "shop")
	defer store.Close()
	partition := offsets.Partition{Topic: "orders", Number: 3}
	hour := func(n int) time.Time { return time.Date(2024, 5, 1, n, 0, 0, 0, time.UTC).Local() }

	states, err := store.States(ctx)
	expectRead(t, states, err, []offsets.State{{
		Position:   offsets.Position{Partition: partition, Offset: 812, LeaderEpoch: 5, ClusterID: "cluster", TopicID: "id"},
		Counts:     offsets.Counts{Applied: 790, Skipped: 21, Rejected: 1},
		RecordTime: new(hour(10)), UpdatedAt: hour(11),
		HoldReason: "data_loss", HoldDetail: "the log starts at 900", HeldSince: new(hour(12)),
	}})
	db.Expect(`SELECT batch_start, owner, reject_through, accept_loss::text FROM kafka_offsets`,
		"800|01234567-89ab-cdef-0123-456789abcdef|815|true")

	history, err := store.History(ctx, offsetstore.HistoryFilter{})
	expectRead(t, history, err, []offsetstore.Event{
		{Partition: partition, At: hour(9), Kind: "move", Offset: 800, Previous: new(int64(700)), Detail: "by hand"},
	})

	letter, err := letterstore.New(store).Get(ctx, 1)
	expectRead(t, letter, err, &deadletter.Letter{
		Summary: deadletter.Summary{
			ID: 1, Partition: partition, Offset: 805, Code: "invalid_json", Reason: "it ends early", RejectedAt: hour(11), Relayed: true,
		},
		TopicID: "id", LeaderEpoch: 4, Timestamp: new(hour(8)), Key: []byte("k"), Value: []byte("{\x00\xff"),
		Headers: []record.Header{{Key: "h", Value: []byte("v")}, {Key: "null"}},
	})

	pipeline, err := store.Pipeline(ctx)
	expectRead(t, pipeline, err, offsetstore.Pipeline{Targets: []string{"public.orders"}, GoCode: true})
}

// expectRead compares as JSON, which follows pointers and ignores how a time is held.
func expectRead[T any](t *testing.T, got T, err error, want T) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	gotText, _ := json.Marshal(got)
	wantText, err := json.Marshal(want)
	if err != nil || string(gotText) != string(wantText) {
		t.Errorf("read %s\nwant %s (%v)", gotText, wantText, err)
	}
}
