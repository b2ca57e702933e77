package mapping

import (
	"slices"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// rollUpRemedy is for a change to a row that an aggregate has already counted.
const rollUpRemedy = "roll-ups follow rows that change: mirror the table in mode upsert, and put its totals under rollups"

// altersRow reports whether the change is Debezium's update or delete.
func (m *Mapper) altersRow(kind changeKind) bool {
	return kind == deletion || (kind == write || kind == update) && m.scope.Op == "u"
}

// routeAlteration gives an update or a delete to an aggregate, which can only
// add. That is right only if the entry means to count changes.
func (m *Mapper) routeAlteration(es *entryState, kind changeKind) (verdict, error) {
	// What where says of the value is beside the point: the row may have passed it before.
	if takes, err := m.judge(es.entry, kind); takes == no || err != nil {
		return no, err
	}
	if es.where == nil || !slices.ContainsFunc(es.where.reads, func(path expr.Path) bool { return path.Variable == "op" }) {
		return no, rejectOpenly(codeUnreadChange, "mode aggregate cannot take back what it counted for a row that is updated or deleted; "+
			rollUpRemedy+`; to count the changes themselves, say which in where, as in op in ["c", "r"]`)
	}
	takes, err := m.routeWrite(es)
	if err == nil && kind == deletion {
		err = m.checkDeletedRowIsKnown(es)
	}
	return takes, err
}

// checkDeletedRowIsKnown keeps the placeholders of a delete out of an aggregate.
func (m *Mapper) checkDeletedRowIsKnown(es *entryState) error {
	before := &m.change.before
	sure, err := m.deletedRow(es.entry)
	isAbsent := func(field record.Value) bool { return field.Kind == record.Absent }
	if err != nil || !slices.ContainsFunc(sure.Items, isAbsent) {
		return err
	}
	if es.spec.ReplicaIdentity == table.AutoIdentity && !m.hasOnlyPlaceholders(nil, before, m.schemaAt(variable("before"))) {
		return nil
	}
	readsPlaceholder := func(f *formula) bool { return f.answeredBy(*before) && !f.answeredBy(sure) }
	fillsColumn := func(field record.Value) bool {
		return es.writes != nil && es.matches && sure.Field(field.Name).Kind == record.Absent && es.writes.fields.lookUp(field.Name) >= 0
	}
	if !slices.ContainsFunc(es.formulas(), readsPlaceholder) && !slices.ContainsFunc(before.Items, fillsColumn) {
		return nil
	}
	return rejectOpenly(codeIdentity, "the aggregate needs the deleted row, and before seems to have only placeholders outside its key; "+
		"set REPLICA IDENTITY FULL on the source table, or, if it had that, set the entry's replica_identity to full")
}
