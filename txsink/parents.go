package txsink

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/screen"
)

// interleave orders the batch so that parents come before their children, and marks the entries whose parent
// seems to be missing. It does so only for a while after one was, and leaves each record's fate to Postgres.
func (w *Writer) interleave(ctx context.Context) {
	if w.toInterleave <= 0 {
		return
	}
	w.toInterleave -= len(w.entries)
	ties, err := w.findTies(ctx)
	if ties == nil || err != nil {
		return // If the failure matters, the writes meet it too.
	}
	lines, numbers := make([][]int, len(w.spans)), map[*span]int{}
	for n, s := range w.spans {
		numbers[s] = n
	}
	for i := range w.entries {
		n := numbers[w.entries[i].span]
		lines[n] = append(lines[n], i)
	}
	entries := slices.Clone(w.entries)
	for i, turn := range gate.Interleave(lines, ties) {
		e := &w.entries[i]
		*e = entries[turn.Record]
		e.coming = turn.Coming
		if turn.Doubtful {
			w.doubts = append(w.doubts, i)
		}
	}
}

// findTies returns nil if the batch has no foreign key.
func (w *Writer) findTies(ctx context.Context) (ties []gate.Ties, err error) {
	var targets []*relation.Target
	for _, s := range w.spans {
		targets = union(targets, s.targets)
	}
	if !slices.ContainsFunc(targets, func(target *relation.Target) bool { return len(target.Table.ForeignKeys) > 0 }) {
		return nil, nil
	}
	writes := map[*relation.Target][]screen.Row{}
	var rows []relation.Row
	for i := range w.entries {
		e := &w.entries[i]
		rows = e.chunk.AppendRows(rows[:0], int(e.index))
		for _, row := range rows {
			if row.Op == relation.Write {
				writes[row.Target] = append(writes[row.Target], screen.Row{Record: int32(i), Cells: row.Cells})
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	err = w.Store.Transact(ctx, tableLockTimeout, func(tx pgx.Tx) (err error) {
		ties, err = screen.FindTies(ctx, tx, writes, len(w.entries))
		return err
	})
	return ties, err
}

// isolateDoubt returns where an attempt must end so that a doubtful entry is tried alone, which spares the search for it.
// If one has been committed, the guesses are no good for its partition.
func (w *Writer) isolateDoubt(start, end int) int {
	for ; len(w.doubts) > 0; w.doubts = w.doubts[1:] {
		switch i, e := w.doubts[0], &w.entries[w.doubts[0]]; {
		case e.span.undoubted || !w.canFail(e):
		case i < start:
			e.span.undoubted = true
		case i == start:
			return start + 1
		default:
			return min(end, i)
		}
	}
	return end
}

// gateOf returns the gate at which a rejected entry waits for its parent, or nil.
func (w *Writer) gateOf(e *entry) *gate.Gate {
	if e.refusal == nil || !e.refusal.late || w.batch.Waits == nil || e.offset <= e.span.cursor.RejectThrough {
		return nil
	}
	at := &gate.Gate{
		Kind: gate.Parent, Offset: e.offset, Millis: e.chunk.Timestamp(int(e.index)).UnixMilli(),
		Cause: e.cause(), Coming: e.coming,
	}
	if key := e.refusal.constraint; key != nil {
		at.Constraint = new(*key)
		at.Constraint.OnParent = slices.ContainsFunc(e.rows(), func(row relation.Row) bool {
			return row.Op != relation.Write || len(row.Target.Table.Referenced) > 0 && row.Target.Table.Name.Table != key.Table
		})
	}
	if !w.batch.Waits(e.partition(), at) {
		return nil
	}
	return at
}
