package txsink

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/sequence"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
)

// An OrderedWriter commits the source's transactions in their order, many at a time, and splits none.
type OrderedWriter struct {
	w *Writer
	// markers is the transaction topic's partition.
	markers offsets.Partition
	// cursors are as last committed.
	cursors map[offsets.Partition]Cursor
	// open is nil between transactions.
	open *openTransaction
	// wasInParts and atCommit tell of the last failure: that its unit had earlier parts or was to have later ones,
	// and that all its rows were written.
	wasInParts, atCommit bool
	// remedies are for the first unit that is not committed. They outlast a new reading of it.
	remedies remedies
	// waitingSince is when a snapshot's row first lacked its parent, if nothing has been committed since.
	waitingSince time.Time
}

// remedies are what has been learned about a unit from its refusals.
type remedies struct {
	// deferred are foreign keys that wait for its end, though they are not deferrable. triedDeferring is set once that has been ruled out.
	deferred       []foreignKey
	triedDeferring bool
	// singly has the records that are written one by one, so that a refusal tells which is at fault.
	singly []offsetstore.Step
	// settled has the fates of those that were.
	settled map[place]entry
}

type place struct {
	offsets.Partition
	offset int64
}

// NewOrderedWriter returns a writer for one goroutine at a time. The state of the sequence is stored with the partition markers.
func (s *Sink) NewOrderedWriter(markers offsets.Partition) *OrderedWriter {
	return &OrderedWriter{w: s.NewWriter(), markers: markers}
}

// Commit commits as many of a cut's units as it can. A cut without units stays in an open transaction, for the
// next call to go on with. The report has an outcome for each of cursors. If one has an Err, all must be read again.
func (o *OrderedWriter) Commit(ctx context.Context, cut sequence.Cut, cursors map[offsets.Partition]Cursor, verify func() error) Report {
	w := o.w
	o.cursors, w.verify, w.report = cursors, verify, Report{}
	fault := o.commitUnits(ctx, cut)
	w.unload()
	w.report.Outcomes = make(map[offsets.Partition]Outcome, len(cursors))
	for name, cursor := range o.cursors {
		w.report.Outcomes[name] = Outcome{Cursor: cursor}
	}
	if fault != nil {
		w.report.Outcomes[fault.Partition] = Outcome{o.cursors[fault.Partition], fault.Err}
	}
	return w.report
}

// commitUnits tries fewer and fewer units, until the one that is refused stands alone.
func (o *OrderedWriter) commitUnits(ctx context.Context, cut sequence.Cut) *sequence.Fault {
	units, done, size, suspects := cut.Units, 0, len(cut.Units), 0
	for {
		steps, last := cut.Steps[done:], (*sequence.Unit)(nil)
		if size = min(size, len(units)); size > 0 {
			last = &units[size-1]
			steps = cut.Steps[done:last.End]
		}
		hasEarlierParts := o.open != nil
		err := o.write(ctx, steps, last)
		if err == nil {
			if done, units, suspects = done+len(steps), units[size:], suspects-size; len(units) == 0 {
				return nil
			}
			if size = (suspects + 1) / 2; suspects <= 0 {
				size = len(units)
			}
			continue
		}
		refused, isRefusal := errors.AsType[*refusal](err)
		if size > 1 && (isRefusal && refused.overdue == nil || errors.Is(err, errSpansStopped)) {
			size, suspects = size/2, size
			continue
		}
		if isRefusal && refused.overdue == nil {
			err = o.findRemedy(ctx, refused)
		}
		switch {
		case err != nil && !errors.Is(err, rollup.ErrAgain):
			return o.faultOf(ctx, err)
		case hasEarlierParts:
			return &sequence.Fault{Partition: o.markers, Err: ErrStale}
		}
	}
}

// findRemedy acts on the refusal of one unit. It returns nil if that is to be tried again.
func (o *OrderedWriter) findRemedy(ctx context.Context, refused *refusal) error {
	w, r := o.w, &o.remedies
	first, _, suspects := w.suspects(0, len(w.entries))
	alone := suspects == 1 && len(r.deferred) == 0 && !o.wasInParts
	if !alone && !r.triedDeferring {
		// The source checks a foreign key when a statement ends, so its rows need not pass one by one.
		key, found, err := o.findForeignKey(ctx, refused)
		if err != nil {
			return err
		}
		if found && !slices.Contains(r.deferred, key) {
			r.deferred = append(r.deferred, key)
			return nil
		}
		if found || len(r.deferred) > 0 && !refused.located {
			r.deferred, r.triedDeferring = nil, true
			return nil
		}
	}
	if refused.located && o.isSingly(&w.entries[refused.first]) {
		first, alone = refused.first, true
	}
	if !alone && suspects > 0 && !o.isSingly(&w.entries[first]) && !o.atCommit {
		for _, s := range w.spans {
			r.singly = append(r.singly, s.step)
		}
		return nil
	}
	if !alone {
		return o.holdUnit(refused)
	}
	return o.blame(ctx, &w.entries[first], refused)
}

// blame gives its fate to a record that was refused by itself.
func (o *OrderedWriter) blame(ctx context.Context, e *entry, refused *refusal) error {
	if refused.late && e.offset > e.span.cursor.RejectThrough && isSnapshotRow(e) {
		e.span.stopAt(e.offset, o.waitForParent(refused))
		return errSpansStopped
	}
	refused.late = false // In the source's order, no parent is yet to come.
	if err := o.w.settle(ctx, e, refused); err != nil || !e.settled {
		return cmp.Or(err, errSpansStopped)
	}
	if o.remedies.settled == nil {
		o.remedies.settled = map[place]entry{}
	}
	o.remedies.settled[place{e.partition(), e.offset}] = entry{fate: e.fate, refusal: e.refusal}
	return nil
}

func isSnapshotRow(e *entry) bool {
	role := e.chunk.Stamps[e.index].Role
	return role == stage.Snapshot || role == stage.SnapshotEnd || role == stage.Incremental
}

// waitForParent never gives a snapshot's row up, since Debezium may take hours to come to its parent's table.
func (o *OrderedWriter) waitForParent(refused *refusal) *hold.Error {
	if o.waitingSince.IsZero() {
		o.waitingSince = time.Now()
	}
	reason := hold.ForeignKeyWait
	if time.Since(o.waitingSince) >= *o.w.Policy.ForeignKeyWait {
		reason = hold.BadRecord
	}
	return hold.Errorf(reason, "the snapshot needs a row that has not come yet (%s in %s); it goes on by itself once that has. "+
		"With postgres.session_replication_role: replica, it needs none", refused.reject.Code, refused.reject.Place)
}

// holdUnit words a refusal that no one record is to blame for, such as that of a deferred constraint.
func (o *OrderedWriter) holdUnit(refused *refusal) *hold.Error {
	if refused.hold != nil {
		return refused.hold
	}
	name := ""
	for i := range o.w.entries {
		if e := &o.w.entries[i]; o.w.canFail(e) && refused.late && isSnapshotRow(e) {
			return o.waitForParent(refused)
		} else if e.chunk.Stamps[e.index].Role == stage.End {
			name = " " + e.chunk.Stamps[e.index].Transaction
		}
	}
	return hold.Errorf(hold.BadRecord, "the source's transaction%s is refused at its end (%s in %s); "+
		"mend the table, or drop that constraint, and it goes on by itself", name, refused.reject.Code, refused.reject.Place)
}

// faultOf words the error that ends a cut, and finds the partition to show it on.
func (o *OrderedWriter) faultOf(ctx context.Context, err error) *sequence.Fault {
	fault := &sequence.Fault{Partition: o.markers, Err: err}
	locked, isLocked := errors.AsType[*lockedError](err)
	_, isHold := errors.AsType[*hold.Error](err)
	_, isFenced := errors.AsType[*offsetstore.FencedError](err)
	switch {
	case isLocked:
		fault.Err = o.w.holdForLock(ctx, locked.target)
	case errors.Is(err, errSpansStopped):
		if i := slices.IndexFunc(o.w.spans, func(s *span) bool { return s.err != nil }); i >= 0 {
			fault.Partition, fault.Err = o.w.spans[i].cursor.Partition, o.w.spans[i].err
		}
	case !isHold && !isFenced:
		if refused, ok := errors.AsType[*refusal](err); ok && refused.overdue != nil {
			err = refused.overdue
		}
		fault.Err = explain(err)
	}
	// The operator's remedy may be to the tables, so the next try begins anew.
	if cause, ok := errors.AsType[*hold.Error](fault.Err); ok && cause.Reason != hold.TableLocked && pg.Code(err) != pg.LockTimeout {
		o.remedies = remedies{}
		if fault.Partition == o.markers && !slices.ContainsFunc(o.w.entries, isMarker) && len(o.w.entries) > 0 {
			// A hold ends when its partition moves, which the transaction topic's need not do here.
			fault.Partition = o.w.entries[0].partition()
		}
	}
	return fault
}

func isMarker(e entry) bool { return e.chunk.Stamps[e.index].Role == stage.End }

func (o *OrderedWriter) isSingly(e *entry) bool {
	return slices.ContainsFunc(o.remedies.singly, func(step offsetstore.Step) bool {
		return step.From <= e.offset && e.offset < step.To && step.Partition == e.partition()
	})
}
