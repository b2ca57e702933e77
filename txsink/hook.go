package txsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/panics"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
)

// A Hook runs inside each transaction, after the rows are written. It gets the
// transaction's records, in order, without those that were rejected. What it
// does through tx commits with their offsets, exactly once; anything else that
// it does may be repeated. Several workers call it at once.
//
// An error from [record.Rejectf] blames a record: the hook is called with fewer
// and fewer, and the one that fails alone becomes a dead letter. An error from
// [record.Retry], a lost connection or a deadlock has the records tried again.
// Any other error, or a panic, holds the partition of the record that causes it.
type Hook func(ctx context.Context, tx Tx, records []record.Record) error

var forbidCommit, allowCommit = pg.ForbidCommit("hook")

func (w *Writer) runHook(ctx context.Context, tx pgx.Tx, a *attempt) error {
	if w.Hook == nil || a.rows != nil {
		return nil
	}
	records := make([]record.Record, 0, a.end-a.start)
	var kept []any
	for i := a.start; i < a.end; i++ {
		e := &w.entries[i]
		if !w.canFail(e) {
			continue
		}
		records = append(records, e.record())
		if value := e.chunk.Kept(int(e.index)); value != nil {
			kept = append(slices.Grow(kept, a.end-i), value)
		}
	}
	if len(records) == 0 {
		return nil
	}
	conn := tx.Conn().PgConn()
	if err := conn.Exec(ctx, forbidCommit).Close(); err != nil {
		return err
	}
	lent := &lentTx{tx: tx, refused: new(false)}
	err := w.callHook(mapping.WithKept(ctx, kept), lent, records)
	switch reject, isReject := errors.AsType[*record.Reject](err); {
	case conn.IsClosed():
		return record.Retry(fmt.Errorf("the connection was lost in the hook: %w", pg.Redact(err)))
	case *lent.refused || conn.TxStatus() == 'I':
		err = errEndsTx
	case isReject:
		return &refusal{reject: reject}
	case !errors.Is(err, record.ErrPassing) && pg.Code(err) == pg.Canceled:
		return tooSlow(err, "a statement of the hook")
	case errors.Is(err, record.ErrPassing), pg.Code(err) != "" && pg.Passing(err):
		return err
	case err == nil && conn.TxStatus() == 'E':
		err = errors.New("a statement of its own failed, and it returned no error")
	case err == nil:
		if err = conn.Exec(ctx, allowCommit).Close(); err == nil || pg.Passing(err) {
			return err
		}
	}
	// Only its text goes on, so that nothing takes its cause for one of Lockstep's own.
	return &refusal{hold: hold.Errorf(hold.Hook, "the hook failed: %s", pg.Redact(err).Error()), particular: true}
}

func (w *Writer) callHook(ctx context.Context, tx Tx, records []record.Record) (err error) {
	defer panics.Catch(&err, "it")
	return w.Hook(ctx, tx, records)
}
