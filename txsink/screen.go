package txsink

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/screen"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/txsink/table"
)

// screen settles the entries from start on that are sure to be refused, and returns how many.
// Its transaction writes nothing, and makes sure that the tables are as the rows were made for.
func (w *Writer) screen(ctx context.Context, start int) (settled int, err error) {
	var targets []*relation.Target
	for _, s := range w.spans {
		if s.cursor.Offset < s.end {
			targets = union(targets, s.targets)
		}
	}
	if !slices.ContainsFunc(targets, screen.Covers) {
		return 0, nil
	}
	err = w.transact(ctx, &attempt{targets: targets}, func(*pgx.Batch) {}, func(ctx context.Context, tx pgx.Tx) error {
		for _, target := range list.Filter(targets, screen.Covers) {
			rows := w.gather(target, start)
			err := screen.Run(ctx, tx, target, targets, rows)
			if err == nil {
				settled += w.settleScreened(target, rows)
			}
			clear(rows)
			if pg.Code(err) != "" {
				break // A CHECK has raised an error, say. Writing finds out whose fault that is.
			}
			if err != nil {
				return err
			}
		}
		return errTried
	})
	if errors.Is(err, errTried) {
		return settled, nil
	}
	return settled, err
}

// gather returns the writes to target that come before their record's other rows under skip_record,
// since those could make it a repeat instead.
func (w *Writer) gather(target *relation.Target, start int) []screen.Row {
	rows := slices.Grow(w.screened[:0], len(w.entries)-start)
	var own []relation.Row
	for i := start; i < len(w.entries); i++ {
		e := &w.entries[i]
		if !w.canFail(e) {
			continue
		}
		own = e.chunk.AppendRows(own[:0], int(e.index))
		for _, row := range own {
			if row.Target != target && row.Target.Spec.OnConflict == table.SkipRecord {
				break
			}
			if row.Target == target && row.Op == relation.Write {
				rows = append(rows, screen.Row{Record: int32(i), Cells: row.Cells})
			}
		}
	}
	w.screened = rows
	return rows
}

func (w *Writer) settleScreened(target *relation.Target, rows []screen.Row) (settled int) {
	for own := range list.Runs(rows, func(row screen.Row) int32 { return row.Record }) {
		e := &w.entries[own[0].Record]
		if bad := slices.IndexFunc(own, func(row screen.Row) bool { return row.Reject != nil }); bad >= 0 {
			e.fate, e.refusal = stage.Rejected, &refusal{reject: own[bad].Reject}
		} else if original, repeats := w.originalOf(own); repeats && original != e && e.isFirstEntry(target, len(own)) {
			e.fate, e.original = stage.Skipped, original
		} else {
			continue
		}
		e.settled = true
		settled++
	}
	return settled
}

// originalOf reports whether all of a record's rows are repeats, of stored rows and of at most one entry, which it returns.
func (w *Writer) originalOf(rows []screen.Row) (original *entry, repeats bool) {
	for _, row := range rows {
		if !row.Repeat {
			return nil, false
		}
		if row.Original == nil {
			continue
		}
		theirs := &w.entries[row.Original.Record]
		if original != nil && original != theirs {
			return nil, false
		}
		original = theirs
	}
	return original, true
}

// isFirstEntry reports whether the record begins with so many rows of target, and has no
// more of its spec. Then nothing could have failed before they were found to be repeats.
func (e *entry) isFirstEntry(target *relation.Target, count int) bool {
	for n, row := range e.rows() {
		if n < count && row.Target != target || n >= count && row.Target.Spec == target.Spec {
			return false
		}
	}
	return true
}

// reconsider unsettles a repeat of an entry that turns out not to be written.
func (e *entry) reconsider() {
	if e.original != nil && (e.original.dropped() || e.original.fate != stage.Applied) {
		e.fate, e.settled, e.original = stage.Applied, false, nil
	}
}
