package mapping

import (
	"fmt"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// takeDoubtful deals with an object's field i, whose role r is a fault or
// unknown unless a path reads it.
func (m *Mapper) takeDoubtful(d *draft, object *record.Value, i int, r role, writing bool) error {
	name := object.Items[i].Name
	m.spent += len(object.Items)
	switch {
	case m.spent > maxRecordCost:
		return tooCostly()
	case d.readsField(object, name):
		return nil
	case r == ambiguousField:
		return record.Rejectf(codeAmbiguousField, "field %.100q matches several columns, and none exactly; say which in columns", name)
	case writing && d.unknown != table.Ignore:
		return m.takeUnknown(d, object, i)
	}
	return nil
}

// takeUnknown deals with an object's field i, which the draft's table has no use for.
func (m *Mapper) takeUnknown(d *draft, object *record.Value, i int) error {
	field := &object.Items[i]
	switch {
	case field.Kind == record.Absent, m.usedElsewhere(d, field.Name):
		return nil
	case d.into >= 0:
		d.gathered = append(d.gathered, *field)
		return nil
	case d.unknown == table.AddColumn:
		schema := d.schemas.field(m.schemaAt(d.object), i, field.Name)
		if schema == nil && field.Kind == record.Null {
			// It tells no type, and loses nothing by waiting for one.
			return nil
		}
		return m.additionTo(d).note(object, field, schema)
	}
	shown := fmt.Sprintf("%.100s", field.Name)
	if d.spec.Mode == table.SQL {
		return record.Rejectf(codeUnknownField,
			"field %q is not in input%s; add it there with its type, list it in exclude, or set unknown_fields%s",
			shown, d.nearestColumn(shown), wrapperHint(object))
	}
	return record.Rejectf(codeUnknownField, "field %q has no column%s; add one, list the field in exclude, or set unknown_fields%s",
		shown, d.nearestColumn(shown), wrapperHint(object))
}

func (b *binding) nearestColumn(field string) string {
	if suggestion := setting.Suggest(snakeCase(field), b.target.Table.ColumnNames()); suggestion != "" {
		return " (" + suggestion[len("; "):] + ")"
	}
	return ""
}

// wrapperHint names the setting that a row still in its wrapper lacks.
func wrapperHint(object *record.Value) string {
	switch {
	case hasConnectWrapper(object):
		return ". This looks like Kafka Connect's JSON, which format.value: connect-json reads"
	case object.Field(deletedField).Kind == record.String:
		return `. This looks like a flattened Debezium change, whose deletes need delete_when: value.__deleted == "true"`
	case object.Field("op").Kind == record.String && object.Field("source").Kind == record.Object:
		return ". This looks like Debezium's envelope, which format.envelope: debezium opens"
	}
	return ""
}

// usedElsewhere reports whether another entry stores the field of this record.
func (m *Mapper) usedElsewhere(d *draft, field string) bool {
	if d.emitted {
		return false
	}
	for n := range m.states {
		if other := m.states[n].writes; other != nil && other.entry != d.entry && other.storesFieldFor(d.binding, field) {
			return true
		}
	}
	return false
}

// storesFieldFor reports whether b stores a field of e's object, so that e need not.
// Keeping every field spares e a rejection, but not a column that it asked for.
func (b *binding) storesFieldFor(e *binding, field string) bool {
	keepsAll := b.stores(e.object)
	if b.matches && b.object.equals(e.object) {
		if b.fields.role(field) >= 0 {
			// Tables that both follow their records each get the column.
			return e.unknown != table.AddColumn || b.unknown != table.AddColumn
		}
		keepsAll = keepsAll || b.into >= 0 || b.unknown == table.AddColumn
	}
	return keepsAll && e.unknown == table.Reject && !b.fields.excludes(field)
}
