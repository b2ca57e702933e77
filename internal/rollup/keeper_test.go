package rollup

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
)

// A refusingPool begins no transaction.
type refusingPool struct{ pg.Pool }

func (refusingPool) BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error) {
	return nil, pgx.ErrTxClosed
}

func TestAKeeperGivesASetOrAnErrorWhileFollowersClearIt(t *testing.T) {
	k := NewKeeper(&offsetstore.Store{Pool: refusingPool{}}, nil)
	ctx, stop := context.WithCancel(t.Context())
	var clearing sync.WaitGroup
	defer clearing.Wait()
	defer stop()
	clearing.Go(func() {
		for set := new(Set); ctx.Err() == nil; {
			k.set.Store(set)
			k.set.CompareAndSwap(set, nil)
		}
	})
	for range 5_000_000 {
		if set, err := k.current(t.Context()); set == nil && err == nil {
			t.Fatal("got neither a set nor an error")
		}
	}
}
