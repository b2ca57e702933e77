package mapping

import (
	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// deletedField is how Debezium's flattening transform flags a delete.
const deletedField = "__deleted"

// admits tests where on the row in scope. A flagged delete may leave blank what
// its write had, so where rules one out only by the fields that it does fill.
func (m *Mapper) admits(e *entry) (verdict, error) {
	ok, err := m.passes(e)
	switch {
	case ok:
		return yes, nil
	case err != nil, e.deleteWhen == nil:
		return no, err
	case e.deleteWhen.uses(needsItem) && !e.where.uses(needsItem):
		// No item is in scope yet.
		return no, nil
	}
	// A record that is another entry's need not make sense to delete_when.
	if deletes, _ := m.test(e, e.deleteWhen); !deletes {
		return no, nil
	}
	value, item := m.scope.Value, m.scope.Item
	for _, path := range e.where.reads {
		switch path.Variable {
		case "value":
			m.scope.Value = hideBlank(m.scope.Value, path.Fields)
		case "item":
			m.scope.Item = hideBlank(m.scope.Item, path.Fields)
		}
	}
	ok, err = m.passes(e)
	m.scope.Value, m.scope.Item = value, item
	if ok || isReject(err) {
		return maybe, nil
	}
	return no, err
}

// hideBlank copies v with the part at path made Unavailable, if that is blank or absent.
func hideBlank(v record.Value, path []expr.Field) record.Value {
	if isBlank(&v) {
		return record.Value{Kind: record.Unavailable, Name: v.Name}
	}
	if len(path) == 0 || v.Kind != record.Object {
		return v
	}
	field := record.Value{Name: path[0].Name}
	if found, _ := path[0].In(v.Items); found != nil {
		field = *found
	}
	return With(v, hideBlank(field, path[1:])).Named(v.Name)
}

// draftFlagged drafts the delete of the row in scope, for which delete_when is true.
func (m *Mapper) draftFlagged(es *entryState, item *record.Value, index int) error {
	if !es.applies(deletion) {
		return nil
	}
	name, err := m.tableName(es)
	if err != nil {
		return err
	}
	return m.draftRemovalFrom(es, name, draft{item: item, index: index, flagged: true})
}

// checkWithoutItems refuses a flagged delete of a whole record that lacks its array.
func (m *Mapper) checkWithoutItems(e *entry) error {
	if e.deleteWhen == nil || e.deleteWhen.uses(needsItem) || !e.applies(deletion) {
		return nil
	}
	deletes, err := m.test(e, e.deleteWhen)
	if deletes {
		return unnamedRows()
	}
	return err
}

// buildFlagged makes the row that deletes, from the record's own value.
func (m *Mapper) buildFlagged(d *draft) error {
	if err := m.pickKey(d, m.change.row); err != nil {
		return err
	}
	if err := m.pickVersion(d.binding); err != nil {
		return err
	}
	if m.mayHavePlaceholderVersion(d) {
		if err := m.settleVersion(d); err != nil {
			return err
		}
	}
	return m.addDelete(d, "")
}

// mayHavePlaceholderVersion reports whether the version is from the row of a
// flattened Debezium delete. Other producers send no placeholders.
func (m *Mapper) mayHavePlaceholderVersion(d *draft) bool {
	column := d.target.Version
	if column < 0 || d.picked[column] == nil || d.isKey(column) || m.config.Format.Envelope == format.Debezium {
		return false
	}
	f := d.columns[column].formula
	return (f == nil || f.uses(needsValue|needsItem)) && m.pickedObject(d).Field(deletedField).Kind != record.Absent
}

// settleVersion takes such a version away, if it only stands in for one.
func (m *Mapper) settleVersion(d *draft) error {
	version, schema := d.picked[d.target.Version], m.schemaAt(d.object)
	switch d.spec.ReplicaIdentity {
	case table.FullIdentity:
		return nil
	case table.AutoIdentity:
		if !isPlaceholder(version, schema.Field(version.Name)) {
			return nil
		}
		if !isBlank(version) || !m.hasOnlyPlaceholders(d.binding, m.pickedObject(d), schema) {
			return undeclared("the version")
		}
	}
	d.picked[d.target.Version] = nil
	return nil
}

// pickedObject returns the value whose fields the draft's row was picked from.
func (m *Mapper) pickedObject(d *draft) *record.Value {
	switch {
	case d.from != nil:
		return &d.fromValue
	case d.item != nil:
		return d.item
	}
	return &m.change.row
}
