package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// routeRemoval drafts what a change that takes rows away does to one entry.
func (m *Mapper) routeRemoval(es *entryState, kind changeKind) (verdict, error) {
	takes, err := m.judge(es.entry, kind)
	if takes == no || err != nil {
		return no, err
	}
	if kind == trailingTombstone && takes == maybe && es.where.uses(needsEnvelope) {
		// The delete had the envelope, and this entry may have declined it or kept
		// it from an otherwise below. A trailing tombstone does neither any harm.
		return yes, nil
	}
	if !es.applies(kind) || kind == trailingTombstone && !m.appliesTrailingTombstone(es.entry) {
		return takes, nil
	}
	err = m.draftRemoval(es, kind)
	if kind.optional() && isReject(err) {
		err = nil
	}
	return takes, err
}

// judge tests where without the value: a delete applies whatever where says of
// that, but not if the rest of the condition rules the record out.
func (m *Mapper) judge(e *entry, kind changeKind) (verdict, error) {
	hidden := record.Value{Kind: record.Unavailable}
	m.scope.Value, m.scope.Item = hidden, hidden
	ok, err := m.passes(e)
	unknown := needsValue | needsItem
	if kind == trailingTombstone {
		unknown |= needsEnvelope
	}
	switch {
	case isReject(err) && (e.where.uses(unknown) || kind.optional()):
		return maybe, nil
	case e.where.uses(needsItem):
		// Any index would have been a guess.
		return maybe, err
	case ok:
		return yes, nil
	}
	return no, err
}

// applies reports whether a change that takes rows away concerns the entry.
func (e *entry) applies(kind changeKind) bool {
	if kind == truncation {
		return e.spec.OnTruncate != table.Skip
	}
	return e.mirrors() && e.spec.OnDelete.Action != table.Ignore
}

// appliesTrailingTombstone reports whether the tombstone after a delete is to be applied. It could
// remove a row whose version outlasted the delete, or overwrite what that set; but
// after a gap, compaction has taken the delete, and the tombstone is all there is.
func (m *Mapper) appliesTrailingTombstone(e *entry) bool {
	sets := func(n needs) bool { return slices.ContainsFunc(e.set, func(f *formula) bool { return f.uses(n) }) }
	if sets(needsEnvelope) {
		return false
	}
	return e.spec.Version == "" && !sets(needsValue|needsPosition) || m.tables.FollowsGap(m.message.Offset)
}

func (m *Mapper) draftRemoval(es *entryState, kind changeKind) error {
	if kind == truncation {
		if err := es.checkTruncate(); err != nil {
			return err
		}
	} else if es.each != nil {
		return unnamedRows()
	}
	if es.nameFrom.uses(needsValue | needsPosition) {
		var err error
		if m.scope.Value, err = m.deletedRow(es.entry); err != nil {
			return err
		}
		switch doubted := m.doubts(es.entry, es.nameFrom); {
		case doubted && kind == oldKey:
			// The new row's table shows whether the key has changed; only then does the doubt matter.
			m.scope.Value = m.change.row
		case doubted:
			return undeclared("name_from")
		}
		if es.nameFrom.uses(needsPosition) || !es.nameFrom.answeredBy(m.scope.Value) {
			return record.Rejectf(codeDelete,
				"name_from reads what a delete does not repeat; choose the table by topic, key or headers, or set on_delete: ignore")
		}
	}
	name, err := m.tableName(es)
	if err != nil {
		return err
	}
	return m.draftRemovalFrom(es, name, draft{})
}

func unnamedRows() error {
	return record.Rejectf(codeDelete, "a delete does not say which rows each made; "+
		"set on_delete: ignore, and let a foreign key with ON DELETE CASCADE remove them")
}

// draftRemovalFrom completes d, which says what is removed, with its table.
func (m *Mapper) draftRemovalFrom(es *entryState, name sqlname.Name, d draft) error {
	b, err := m.binding(es, name)
	switch {
	case es.lacksTable(err):
		// A table yet to be created has no row to remove.
		return nil
	case err == nil:
		d.binding, d.state, d.removes = b, es, true
		m.drafts = append(m.drafts, d)
	}
	return err
}

func (e *entry) checkTruncate() error {
	switch {
	case e.spec.OnTruncate == table.Hold:
		return fmt.Errorf("%s: the source table was truncated; "+
			"set on_truncate to truncate, which empties this table too, or to skip", e.place())
	case e.nameFrom.uses(needsValue | needsItem | needsKey | needsPosition):
		return fmt.Errorf("%s: the source table was truncated, and name_from needs a row to tell which table to empty; "+
			"empty it yourself, and set on_truncate: skip", e.place())
	}
	return nil
}

func (m *Mapper) buildRemoval(d *draft, kind changeKind) (err error) {
	switch {
	case d.flagged:
		err = m.buildFlagged(d)
	case kind == truncation:
		m.addRow(d, relation.Truncate, m.cells, "")
	case kind == oldKey:
		err = m.buildOldKey(d)
	default:
		err = m.buildDelete(d, m.change.move)
	}
	if reject, ok := errors.AsType[*record.Reject](err); ok && kind.optional() && reject.Code != codeIdentity {
		return nil
	}
	return err
}

// buildDelete makes the row that deletes what a tombstone or Debezium names.
func (m *Mapper) buildDelete(d *draft, move string) error {
	row, err := m.deletedRow(d.entry)
	if err == nil && m.inDoubt(d.entry) {
		err = m.checkIdentity(d)
	}
	if err != nil {
		return err
	}
	if err := m.pickKey(d, row); err != nil {
		return err
	}
	if err := m.pickVersion(d.binding); err != nil {
		return err
	}
	return m.addDelete(d, move)
}

// addDelete makes a row of the key that is picked, the version if it is known,
// and what a soft delete sets.
func (m *Mapper) addDelete(d *draft, move string) (err error) {
	cells, op := m.cells, relation.Delete
	for i := range d.columns {
		set := d.columns[i].onDelete
		if set != nil {
			op = relation.SoftDelete
			v, err := m.eval(d.entry, set)
			if err != nil {
				return err
			}
			d.give(i, v)
		}
		if d.picked[i] == nil || set == nil && i != d.target.Version && !d.isKey(i) {
			cells = relation.AppendState(cells, relation.Absent)
		} else if cells, err = d.appendCell(cells, i); err != nil {
			return err
		}
	}
	if err := m.checkGuesses(d); err != nil {
		return err
	}
	m.addRow(d, op, cells, move)
	return nil
}

// pickKey picks the key of a row that is known only in part, or not at all.
func (m *Mapper) pickKey(d *draft, row record.Value) error {
	m.scope.Value = row
	if d.from != nil && !d.from.answeredBy(row) {
		clear(d.picked)
	} else if object, err := m.object(d); err != nil {
		return err
	} else if err := m.pickFields(d, object, false); err != nil {
		return err
	}
	for _, column := range d.target.Key {
		switch f := d.columns[column].formula; {
		case f.uses(needsPosition):
			return record.Rejectf(codeDelete, "key column %s comes from the offset or timestamp of a write, "+
				"which its delete does not repeat; set on_delete: ignore", d.columnName(column))
		case f != nil && f.answeredBy(row):
			if err := m.compute(d.binding, column); err != nil {
				return err
			}
		}
	}
	return m.completeKey(d.binding)
}

// pickVersion leaves a delete without a version unless the row in scope gives one.
func (m *Mapper) pickVersion(b *binding) error {
	column := b.target.Version
	if column < 0 || b.isKey(column) {
		return nil
	}
	f := b.columns[column].formula
	if f != nil && f.answeredBy(m.scope.Value) {
		if err := m.compute(b, column); err != nil {
			return err
		}
	}
	if v := b.picked[column]; v != nil && (v.Kind == record.Null || v.Kind == record.Unavailable || v.Kind == record.Absent) {
		b.picked[column] = nil
	}
	return nil
}

// buildOldKey deletes the row that an update left behind, if it changed the key.
func (m *Mapper) buildOldKey(d *draft) error {
	if changed, err := m.keyDiffers(d, m.change.before); !changed {
		return err
	}
	// Only now is it worth asking whether before is real.
	before, err := m.deletedRow(d.entry)
	if err != nil {
		return err
	}
	if changed, err := m.keyDiffers(d, before); !changed && !m.inDoubt(d.entry) {
		return err
	}
	move := m.moveOfUpdate()
	if err := m.buildDelete(d, move); err != nil {
		return err
	}
	d.state.move = move
	return nil
}

// keyDiffers reports whether before has another key than the updated row.
func (m *Mapper) keyDiffers(d *draft, before record.Value) (bool, error) {
	was, err := m.appendKey(m.cells, d, before)
	if err != nil {
		return false, err
	}
	now, err := m.appendKey(was[len(was):], d, m.change.row)
	return err == nil && !bytes.Equal(was, now), err
}

// appendKey appends the cells of a row's key.
func (m *Mapper) appendKey(dst []byte, d *draft, row record.Value) ([]byte, error) {
	err := m.pickKey(d, row)
	for _, column := range d.target.Key {
		if err == nil {
			dst, err = d.appendCell(dst, column)
		}
	}
	return dst, err
}
