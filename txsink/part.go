package txsink

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sequence"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
)

// An openTransaction is one of ours that has not had its last part.
type openTransaction struct {
	pgx.Tx
	parts int
	// cursors and rejects are what its commit would bring.
	cursors map[offsets.Partition]Cursor
	rejects []string
}

// write adds some steps to the open transaction, or to a new one. It commits if they end a unit, and rolls back if they fail.
func (o *OrderedWriter) write(parent context.Context, steps []sequence.Step, last *sequence.Unit) (err error) {
	w := o.w
	o.wasInParts, o.atCommit = o.open != nil || last == nil, false
	timeout := w.timeout
	if o.open != nil && last != nil {
		timeout *= time.Duration(o.open.parts + 1) // The commit checks the deferred constraints of them all.
	}
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	began := time.Now()
	defer func() {
		if err != nil {
			o.Rollback(ctx)
		}
		if err != nil || !o.wasInParts {
			w.learn(err, time.Since(began), ctx.Err() != nil && parent.Err() == nil)
		}
	}()

	a := o.load(steps)
	if slices.ContainsFunc(w.spans, func(s *span) bool { return s.err != nil }) {
		return errSpansStopped
	}
	if err := o.writePart(ctx, a, last); err != nil || last == nil {
		return err
	}
	written := time.Now()
	o.atCommit = true
	if err := o.restoreForeignKeys(ctx); err != nil {
		return err
	}
	if err := w.verify(); err != nil {
		return err
	}
	if err := o.open.Commit(ctx); err != nil {
		return blame(err, nil)
	}
	w.report.Write, w.report.Commit = w.report.Write+written.Sub(began), w.report.Commit+time.Since(written)
	w.report.Rejects = append(w.report.Rejects, o.open.rejects...)
	maps.Copy(o.cursors, o.open.cursors)
	o.open, o.remedies = nil, remedies{}
	if slices.ContainsFunc(w.spans, func(s *span) bool { return s.step.Applied > 0 }) {
		o.waitingSince = time.Time{}
	}
	return nil
}

// Rollback gives up the open transaction, if there is one.
func (o *OrderedWriter) Rollback(ctx context.Context) {
	if o.open != nil {
		_ = o.open.Rollback(ctx) // If it fails, pgx closes the connection.
		o.open = nil
	}
}

// load readies the writer for some steps, and returns the attempt at all of them.
func (o *OrderedWriter) load(steps []sequence.Step) *attempt {
	w := o.w
	w.unload()
	w.spans, w.entries = w.spans[:0], slices.Grow(w.entries[:0], len(steps))
	spans, sources := map[offsets.Partition]*span{}, map[*stage.Chunk]*source{}
	spanOf := func(name offsets.Partition) *span {
		if spans[name] == nil {
			cursor := o.cursors[name]
			if o.open != nil {
				if moved, found := o.open.cursors[name]; found {
					cursor = moved
				}
			}
			spans[name] = &span{cursor: cursor, end: cursor.Offset}
			w.spans = append(w.spans, spans[name])
		}
		return spans[name]
	}
	markers := spanOf(o.markers)
	for _, step := range steps {
		chunk, from := step.Chunk, sources[step.Chunk]
		if from == nil {
			from = &source{spanOf(chunk.Partition), chunk}
			sources[chunk], from.span.targets = from, union(from.span.targets, chunk.Targets)
			from.span.findings = union(from.span.findings, chunk.Findings)
		}
		if step.Index == sequence.NoRecord {
			from.span.end, from.span.endEpoch = chunk.End, chunk.EndEpoch
			continue
		}
		e := entry{source: from, offset: chunk.Offset(step.Index), index: int32(step.Index), fate: stage.Skipped, settled: true}
		if !step.Skip {
			e.fate = chunk.Fate(step.Index)
			e.settled = e.fate == stage.Rejected
			if len(o.remedies.settled) > 0 {
				if known, found := o.remedies.settled[place{chunk.Partition, e.offset}]; found {
					e.fate, e.refusal, e.settled = known.fate, known.refusal, true
				}
			}
		}
		from.span.end, w.entries = e.offset+1, append(w.entries, e)
	}
	a := w.tally(0, len(w.entries))
	if !slices.Contains(a.spans, markers) {
		// Its row has the state, and its lock keeps any other instance out.
		markers.step.LeaderEpoch, a.spans = markers.cursor.LeaderEpoch, append(a.spans, markers)
	}
	return a
}

func (o *OrderedWriter) writePart(ctx context.Context, a *attempt, last *sequence.Unit) (err error) {
	w := o.w
	var state []byte
	if last != nil {
		if state, err = json.Marshal(last.State); err != nil {
			return err
		}
	}
	isFirst, checked := o.open == nil, *a
	if isFirst {
		err = o.begin(ctx, a)
	} else {
		checked.targets, err = o.asAltered(ctx, a.targets)
	}
	if err != nil {
		return err
	}
	tx := o.open.Tx
	err = w.open(ctx, tx, &checked, func(statements *pgx.Batch) {
		w.Store.Advance(statements, w.Owner, list.Map(a.spans, func(s *span) offsetstore.Step { return s.step }))
		if last != nil {
			w.Store.SetSequence(statements, o.markers, state)
		}
	})
	if err == nil && isFirst {
		err = o.deferForeignKeys(ctx, a)
	}
	if err == nil && isFirst {
		err = blameRollups(w.rollups.Start(ctx, tx))
	}
	if err != nil {
		return err
	}
	if err := o.writeRows(ctx, a); err != nil {
		return err
	}
	if err := w.runHook(ctx, tx, a); err != nil {
		return err
	}
	keepRollups := w.rollups.Finish
	if last == nil {
		keepRollups = w.rollups.Relieve
	}
	if err := keepRollups(ctx, tx); err != nil {
		return blameRollups(err)
	}
	if err := w.storeLetters(ctx, tx, a); err != nil {
		return w.holdLetters(err, a)
	}
	o.open.parts++
	for _, s := range a.spans {
		o.open.cursors[s.cursor.Partition] = s.moved()
	}
	for _, e := range a.letters {
		o.open.rejects = append(o.open.rejects, e.reject().Code)
	}
	return nil
}

func (o *OrderedWriter) begin(ctx context.Context, a *attempt) error {
	if err := o.w.beginRollups(ctx, a); err != nil {
		return err
	}
	options := o.w.txOptions()
	options.BeginQuery += "; SET CONSTRAINTS ALL DEFERRED"
	tx, err := o.w.Store.Pool.BeginTx(ctx, options)
	if err == nil {
		o.open = &openTransaction{Tx: tx, cursors: map[offsets.Partition]Cursor{}}
	}
	return err
}

// writeRows plans as many records together as it can. A change of key, and a record that is written singly, end a plan.
func (o *OrderedWriter) writeRows(ctx context.Context, a *attempt) error {
	w, conn := o.w, o.open.Conn().PgConn()
	flush := func() error {
		steps := w.planner.Steps()
		w.rollups.Plan(steps)
		err := w.execute(ctx, conn, inParts(steps))
		w.planner.Begin(a.targets, plan.AtCommit)
		return err
	}
	// A roll-up's expression can refuse a row too.
	flushAndRollUp := func() error {
		if err := flush(); err != nil {
			return err
		}
		return blameRollups(w.rollups.Flush(ctx, o.open))
	}
	w.planner.Begin(a.targets, plan.AtCommit)
	var rows, leaving []relation.Row
	leaver := 0
	for i := range w.entries {
		e := &w.entries[i]
		if !w.canFail(e) {
			continue
		}
		rows = e.chunk.AppendRows(rows[:0], int(e.index))
		if !w.Replica && (leaving != nil || slices.ContainsFunc(rows, leavesTiedKey)) {
			rows = append(leaving, rows...)
			for from, to, found := findRekey(rows); found; from, to, found = findRekey(rows) {
				if err := flush(); err != nil {
					return err
				}
				if err := o.rekey(ctx, rows[from], rows[to]); err != nil {
					return at(err, i)
				}
				rows[to].Move, rows = "", slices.Delete(rows, from, from+1)
			}
			leaving, leaver = nil, i
			if e.chunk.Stamps[e.index].LeavesKey && !slices.ContainsFunc(rows, func(row relation.Row) bool { return row.Op == relation.Write }) {
				leaving, rows = rows, nil
				continue
			}
		}
		singly := len(o.remedies.singly) > 0 && o.isSingly(e)
		if singly {
			if err := flushAndRollUp(); err != nil {
				return err
			}
		}
		if w.planner.Add(i, rows); singly {
			if err := flushAndRollUp(); err != nil {
				return at(err, i)
			}
		}
	}
	w.planner.Add(leaver, leaving)
	return flush()
}

func (o *OrderedWriter) rekey(ctx context.Context, from, to relation.Row) error {
	change, _ := plan.NewRekeying(from, to) // findRekey has tried it.
	sql, captures := o.w.planner.Rekey(change)
	answer := o.open.Conn().PgConn().ExecParams(ctx, sql, change.Params, change.Types, binaryFormat, binaryFormat).Read()
	if answer.Err == nil && captures != nil {
		o.w.rollups.Collect(captures, answer.Rows[0])
	}
	return blame(answer.Err, nil)
}

// at says which record a refusal is of.
func at(err error, record int) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		refused.first, refused.last, refused.located = record, record, true
	}
	return err
}

// leavesTiedKey reports whether a row is the delete with which Debezium begins a change of key, in a table with foreign keys.
func leavesTiedKey(row relation.Row) bool {
	t := row.Target.Table
	return row.Op == relation.Delete && row.Move != "" && len(t.Referenced)+len(t.ForeignKeys) > 0
}

// findRekey finds such a delete and the write that belongs to it.
func findRekey(rows []relation.Row) (from, to int, found bool) {
	for from, old := range rows {
		for to, row := range rows {
			if leavesTiedKey(old) && to > from && row.Op == relation.Write && row.Target == old.Target && row.Move == old.Move {
				if _, ok := plan.NewRekeying(old, row); ok {
					return from, to, true
				}
			}
		}
	}
	return 0, 0, false
}
