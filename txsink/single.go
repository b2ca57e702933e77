package txsink

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/record"
)

var errTried = errors.New("only tried")

// Try writes a batch of one record, checks its constraints, and rolls back. The
// error is a [record.Reject] if the record is bad. As after any rollback,
// sequences keep what was drawn from them.
func (w *Writer) Try(ctx context.Context, batch *Batch) (applied bool, err error) {
	err = w.writeOne(ctx, batch, nil, nil, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET CONSTRAINTS ALL IMMEDIATE`); err != nil {
			return blame(err, nil)
		}
		return errTried
	})
	if errors.Is(err, errTried) {
		return w.applies(&batch.entries[0]), nil
	}
	return false, err
}

func (w *Writer) writeOne(ctx context.Context, batch *Batch, guard func(*pgx.Batch), approve, finish func(context.Context, pgx.Tx) error) error {
	w.batch, w.checking, w.report = batch, plan.AtCommit, Report{}
	e := &batch.entries[0]
	for e.fate != rejected {
		err := w.transact(ctx, &run{end: 1, spans: batch.Spans, targets: e.span.targets, approve: approve}, guard, finish)
		if refused, ok := errors.AsType[*refusal](err); ok && w.canFail(e) {
			if err := w.convict(ctx, e, refused); err != nil {
				return err
			}
		} else if !errors.Is(err, errSpansStopped) {
			return err
		}
		if e.span.Err != nil {
			return e.span.Err
		}
	}
	return &record.Reject{Code: e.reject.Code, Detail: shortened(e.reject.Detail), Place: e.reject.Place}
}
