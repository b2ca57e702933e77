package offsetstore_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

const endsBlocker = "pg_terminate_backend(pid)"

// An interleaved pool lets a test act just before each query outside a transaction, and change it.
type interleaved struct {
	pg.Pool
	before func(sql string) string
}

func (p interleaved) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return p.Pool.QueryRow(ctx, p.before(sql), args...)
}

func (p interleaved) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return p.Pool.Query(ctx, p.before(sql), args...)
}

// contested returns a store whose partition has an owner, a way to begin that owner's batch, and a successor.
func contested(t *testing.T) (store *offsetstore.Store, begin func() pgx.Tx, successor offsets.Owner) {
	store, db := newStore(t)
	former := newOwner(t, store)
	claims(t, store, former, offsetstore.DisplaceNone)
	return store, func() pgx.Tx {
		tx, err := db.Pool.BeginTx(t.Context(), store.TxOptions(time.Second, time.Hour))
		must(t, err)
		t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // A claim may have ended it.
		must(t, advance(t, store, tx, former, 5))
		return tx
	}, newOwner(t, store)
}

func TestAClaimOutlastsABackendThatIsSlowToDie(t *testing.T) {
	store, begin, successor := contested(t)
	batch, signals := begin(), 0
	// The first signal takes effect only when the claim has timed out again.
	store.Pool = interleaved{store.Pool, func(sql string) string {
		if strings.Contains(sql, endsBlocker) {
			if signals++; signals == 2 {
				must(t, batch.Rollback(t.Context()))
			}
		}
		return strings.Replace(sql, endsBlocker, "pid", 1)
	}}
	if !claims(t, store, successor, offsetstore.DisplaceAny) || signals != 2 {
		t.Errorf("the claim was refused, or came after %d signals in place of 2", signals)
	}
}

func TestAClaimTakesNoBatchOfItsGroupForAStrangers(t *testing.T) {
	store, begin, successor := contested(t)
	batch, pool, began := begin(), store.Pool, false
	// One batch ends just before the claim would end it, and the next begins before the claim asks who is in its way.
	store.Pool = interleaved{pool, func(sql string) string {
		if strings.Contains(sql, endsBlocker) {
			must(t, batch.Rollback(t.Context()))
		} else {
			batch, began = begin(), true
		}
		return sql
	}}
	_, err := store.Claim(t.Context(), successor, []offsetstore.Request{{Partition: only, Force: offsetstore.DisplaceAny}})
	if _, blocked := errors.AsType[*offsetstore.BlockedError](err); blocked || !began {
		t.Fatalf("got %v; the next batch began: %t", err, began)
	}
	if store.Pool = pool; !claims(t, store, successor, offsetstore.DisplaceAny) {
		t.Error("the next claim was refused")
	}
}
