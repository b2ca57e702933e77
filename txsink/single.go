package txsink

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

var errTried = errors.New("only tried")

// Try writes a chunk of one record, checks its constraints, rolls back, and returns the record's fate.
// The error is a [record.Reject] if it is bad. As after any rollback, sequences keep what was drawn from them.
func (w *Writer) Try(ctx context.Context, chunk *stage.Chunk) (stage.Fate, error) {
	fate, err := w.writeOne(ctx, chunk, nil, nil, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET CONSTRAINTS ALL IMMEDIATE`); err != nil {
			return blame(err, nil)
		}
		return errTried
	})
	if errors.Is(err, errTried) {
		return fate, nil
	}
	return fate, err
}

func (w *Writer) writeOne(
	ctx context.Context, chunk *stage.Chunk, guard func(*pgx.Batch), approve, finish func(context.Context, pgx.Tx) error,
) (stage.Fate, error) {
	var cursor Cursor
	cursor.Partition, cursor.Offset, cursor.RejectThrough = chunk.Partition, chunk.From, -1
	w.load(Batch{Chunks: []*stage.Chunk{chunk}, Cursors: map[offsets.Partition]Cursor{chunk.Partition: cursor}})
	defer w.unload()
	w.checking = plan.AtCommit
	for s := w.spans[0]; s.err == nil; {
		e := &w.entries[0]
		if e.fate == stage.Rejected {
			return e.fate, &record.Reject{Code: e.reject().Code, Detail: shortened(e.reject().Detail), Place: e.reject().Place}
		}
		err := w.transact(ctx, &attempt{end: 1, spans: w.spans, targets: s.targets, approve: approve}, guard, finish)
		if refused, ok := errors.AsType[*refusal](err); ok && w.canFail(e) {
			if err := w.settle(ctx, e, refused); err != nil {
				return e.fate, err
			}
		} else if !errors.Is(err, errSpansStopped) {
			return e.fate, err
		}
	}
	return 0, w.spans[0].err
}
