package offsetstore_test

import (
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
)

func TestMain(m *testing.M) { postgres.Main(m) }

var only = offsets.Partition{Topic: "t"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStore returns a group whose one partition stands at offset 5.
func newStore(t *testing.T) (*offsetstore.Store, *postgres.DB) {
	db := postgres.New(t)
	must(t, migrations.Up(t.Context(), db.Pool, "public"))
	store := offsetstore.NewStore(db.Pool, "public", "g")
	t.Cleanup(func() { must(t, store.Close()) })
	must(t, store.Seed(t.Context(), nil, func(pgx.Tx) ([]offsets.Position, error) {
		return []offsets.Position{{Partition: only, Offset: 5}}, nil
	}))
	return store, db
}

// newOwner returns an owner whose lease does not run out by itself.
func newOwner(t *testing.T, store *offsetstore.Store) offsets.Owner {
	lease := offsetstore.Lease{Owner: offsetstore.NewOwner()}
	must(t, store.Renew(t.Context(), &lease))
	_, err := store.Pool.Exec(t.Context(), `UPDATE lockstep_leases SET renewed_at = now() + interval '1 day' WHERE owner = $1::text::uuid`, string(lease.Owner))
	must(t, err)
	return lease.Owner
}

func claims(t *testing.T, store *offsetstore.Store, owner offsets.Owner, force offsetstore.Force) bool {
	t.Helper()
	granted, err := store.Claim(t.Context(), owner, []offsetstore.Request{{Partition: only, Force: force}})
	must(t, err)
	return len(granted) == 1
}

func advance(t *testing.T, store *offsetstore.Store, tx pgx.Tx, owner offsets.Owner, from int64) error {
	var statements pgx.Batch
	store.Advance(&statements, owner, []offsetstore.Step{{Partition: only, From: from, To: from + 1}})
	return tx.SendBatch(t.Context(), &statements).Close()
}

func TestTheGuardNeedsTheRowTheOwnerAndTheOffset(t *testing.T) {
	store, db := newStore(t)
	owner := newOwner(t, store)
	claims(t, store, owner, offsetstore.DisplaceNone)
	fenced := func(owner offsets.Owner, from int64) bool {
		err := store.Transact(t.Context(), time.Second, func(tx pgx.Tx) error { return advance(t, store, tx, owner, from) })
		_, isFenced := errors.AsType[*offsetstore.FencedError](err)
		if !isFenced {
			must(t, err)
		}
		return isFenced
	}
	if !fenced(offsetstore.NewOwner(), 5) || !fenced(owner, 4) || !fenced(owner, 6) || fenced(owner, 5) || !fenced(owner, 5) {
		t.Error("only the owner's step from offset 5 may pass, and only once")
	}
	db.Expect(`SELECT "offset" FROM kafka_offsets`, "6")
	db.Exec(`DELETE FROM kafka_offsets`)
	if !fenced(owner, 6) {
		t.Error("a step passed without a row")
	}
	db.Expect(`SELECT count(*) FROM kafka_offsets`, "0")
}

func TestWhomAClaimDisplaces(t *testing.T) {
	store, db := newStore(t)
	older, newer := newOwner(t, store), newOwner(t, store)
	for i, step := range []struct {
		before  string
		owner   offsets.Owner
		force   offsetstore.Force
		granted bool
	}{
		{"", older, offsetstore.DisplaceNone, true},
		{"", newer, offsetstore.DisplaceNone, false},
		{"", newer, offsetstore.DisplaceOlder, true},
		{"", older, offsetstore.DisplaceOlder, false},
		{"", older, offsetstore.DisplaceAny, true},
		{`UPDATE lockstep_leases SET renewed_at = now() - interval '11 seconds'`, newer, offsetstore.DisplaceNone, true},
	} {
		db.Exec(step.before)
		if granted := claims(t, store, step.owner, step.force); granted != step.granted {
			t.Errorf("claim %d: granted is %t", i, granted)
		}
	}
	db.Expect(`SELECT count(*) FROM kafka_offset_history WHERE event = 'takeover'`, "4")
}

func TestAClaimEndsOnlyItsOwnGroupsTransaction(t *testing.T) {
	store, db := newStore(t)
	frozen, successor := newOwner(t, store), newOwner(t, store)
	claims(t, store, frozen, offsetstore.DisplaceNone)
	block := func(options pgx.TxOptions) pgx.Tx {
		tx, err := db.Pool.BeginTx(t.Context(), options)
		must(t, err)
		must(t, advance(t, store, tx, frozen, 5))
		return tx
	}

	strangers := block(pgx.TxOptions{})
	_, err := store.Claim(t.Context(), successor, []offsetstore.Request{{Partition: only, Force: offsetstore.DisplaceAny}})
	if _, blocked := errors.AsType[*offsetstore.BlockedError](err); !blocked {
		t.Errorf("got %v, want to be blocked", err)
	}
	must(t, strangers.Rollback(t.Context()))

	ours := block(store.TxOptions(time.Second, time.Hour))
	if !claims(t, store, successor, offsetstore.DisplaceAny) || ours.Commit(t.Context()) == nil {
		t.Error("the former owner's transaction outlived the claim")
	}
	db.Expect(`SELECT "offset" FROM kafka_offsets`, "5")
}

func TestOnlyOneOfTwoStandbysGetsAFreeRow(t *testing.T) {
	store, db := newStore(t)
	first, second := newOwner(t, store), newOwner(t, store)
	// The first one's claim, yet to commit. With no tag, it is waited for and not ended.
	tx, err := db.Pool.Begin(t.Context())
	must(t, err)
	_, err = tx.Exec(t.Context(), `UPDATE kafka_offsets SET owner = $1::text::uuid`, string(first))
	must(t, err)

	granted := make(chan int)
	go func() {
		for t.Context().Err() == nil {
			if rows, err := store.Claim(t.Context(), second, []offsetstore.Request{{Partition: only}}); err == nil {
				granted <- len(rows)
				return
			}
		}
	}()
	db.Await(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`, "1")
	must(t, tx.Commit(t.Context()))
	if <-granted != 0 {
		t.Error("the second displaced the first")
	}
}
