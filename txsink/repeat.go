package txsink

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// isRepeat reports whether a record with a conflict under skip_record has been
// seen before: whether all of its rows in some such entry are stored.
func (w *Writer) isRepeat(ctx context.Context, e *entry) (bool, error) {
	rows := slices.DeleteFunc(e.rows(), func(row relation.Row) bool {
		return row.Target.Spec.OnConflict != table.SkipRecord || row.Op != relation.Write
	})
	if len(rows) == 1 {
		return true, nil
	}
	for own := range list.Runs(rows, func(row relation.Row) *table.Spec { return row.Target.Spec }) {
		if stored, err := w.areStored(ctx, own); stored || err != nil {
			return stored, err
		}
	}
	return false, nil
}

// areStored inserts one entry's rows as ignore would, sees whether that adds none, and rolls back.
func (w *Writer) areStored(ctx context.Context, rows []relation.Row) (bool, error) {
	spec := *rows[0].Target.Spec
	spec.OnConflict = table.Ignore
	trial := &attempt{end: 1, rows: rows}
	ignoring := map[*relation.Target]*relation.Target{}
	for i, row := range rows {
		if ignoring[row.Target] == nil {
			target := *row.Target
			target.Spec = &spec
			ignoring[row.Target], trial.targets = &target, append(trial.targets, &target)
		}
		rows[i].Target = ignoring[row.Target]
	}
	w.affected = 0
	err := w.transact(ctx, trial, nil, func(context.Context, pgx.Tx) error { return errTried })
	if refused, ok := errors.AsType[*refusal](err); ok && !refused.slow {
		return false, nil
	}
	if errors.Is(err, errTried) {
		return w.affected == 0, nil
	}
	return false, record.Retry(err)
}

func partlyRepeated(conflict *refusal) *refusal {
	return &refusal{reject: &record.Reject{
		Code: conflict.reject.Code, Place: conflict.reject.Place,
		Detail: "only some of the record's rows are repeats, so skip_record would lose the others; on_conflict: ignore stores those: " +
			conflict.reject.Detail,
	}}
}
