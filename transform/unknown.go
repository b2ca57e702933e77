package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// The limits of add_column. They keep one stray record from ruining a table:
// Postgres allows 1,600 columns, and never gives back the place of a dropped one.
const (
	maxNewColumns = 100
	maxColumns    = 1000
)

// takeUnknown deals with an object's field i, which the draft's table has no use for.
func (m *Mapper) takeUnknown(d *draft, object *record.Value, i int) error {
	field := &object.Items[i]
	switch {
	case field.Kind == record.Absent, m.usedElsewhere(d, i, field.Name):
		return nil
	case d.into >= 0:
		d.gathered = append(d.gathered, *field)
		return nil
	case d.unknown == table.AddColumn:
		return m.additionTo(d).note(field, m.schemaAt(d.object).Field(field.Name), len(m.rows))
	}
	shown := fmt.Sprintf("%.100s", field.Name)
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
	case object.Field("op").Kind == record.String && object.Field("source").Kind == record.Object:
		return ". This looks like Debezium's envelope, which format.envelope: debezium opens"
	}
	return ""
}

// usedElsewhere reports whether another entry stores the field of this record.
func (m *Mapper) usedElsewhere(d *draft, i int, field string) bool {
	if d.emitted {
		return false
	}
	for n := range m.lanes {
		other := m.lanes[n].writes
		if other == nil || other.entry == d.entry || !other.matches || !slices.Equal(other.object, d.object) {
			continue
		}
		switch r := other.fields.role(i, field); {
		case r >= 0:
			// Tables that both follow their records each get the column.
			if d.unknown != table.AddColumn || other.unknown != table.AddColumn {
				return true
			}
		case r == unknownField && d.unknown == table.Reject:
			if other.into >= 0 || other.unknown == table.AddColumn {
				return true
			}
		}
	}
	return false
}

// An addition is the columns that the record in hand needs in one table. None
// is added until every row of the record has been built without a fault.
type addition struct {
	*binding
	name    table.Name
	columns []table.Definition
	// fields has the new fields by their folded names.
	fields map[string]*newField
}

type newField struct {
	name string
	// row counts the rows before the last that had the field.
	row int
	// codec is nil until a value or a schema has given the type.
	codec *table.Codec
}

func (m *Mapper) additionTo(d *draft) *addition {
	for _, a := range m.additions {
		if a.binding == d.binding {
			return a
		}
	}
	a := &addition{binding: d.binding, name: d.table, fields: map[string]*newField{}}
	m.additions = append(m.additions, a)
	return a
}

// note plans a column for a field of a row.
func (a *addition) note(field *record.Value, schema *record.Schema, row int) error {
	name, err := ColumnName(field.Name)
	if err != nil {
		return record.Rejectf(codeNewColumn, "%v; rename it in columns, or list it in exclude", err)
	}
	planned := a.fields[fold(name)]
	switch {
	case planned == nil:
		planned = &newField{}
		a.fields[fold(name)] = planned
	case planned.row == row:
		return record.Rejectf(codeAmbiguousField, "fields %.100q and %.100q would both go into a new column %s; add a column for each", planned.name, field.Name, table.Spell(name))
	}
	planned.name, planned.row = field.Name, row
	if field.Kind == record.Unavailable {
		return unavailable(fmt.Sprintf("the new field %q", field.Name))
	}
	if planned.codec == nil {
		reading := a.readingOf(name)
		t := inferType(reading, schema, field)
		if t.sql == "" {
			return nil
		}
		if err := a.checkRoom(); err != nil {
			return err
		}
		a.columns = append(a.columns, table.Definition{Name: name, Type: t.sql})
		planned.codec = t.trial(reading, a.spec.Nul)
	}
	_, err = planned.codec.Append(nil, field)
	return record.Within("new column "+table.Spell(name), err)
}

func (a *addition) checkRoom() error {
	t := a.target.Table
	switch {
	case len(a.columns) == maxNewColumns:
		return record.Rejectf(codeNewColumn, "the record has more than %d new fields, which is the most that add_column takes at once; add the columns yourself, or use unknown_fields: {into: COLUMN}", maxNewColumns)
	case len(t.Columns)+len(t.Generated)+len(a.columns) >= maxColumns:
		return record.Rejectf(codeNewColumn, "add_column takes no table past %d columns; add the columns yourself, or use unknown_fields: {into: COLUMN}", maxColumns)
	}
	return nil
}

// addColumnsAndMapAgain changes one table at a time, since two entries may plan
// the same column.
func (m *Mapper) addColumnsAndMapAgain() error {
	for range len(m.additions) + 1 {
		i := slices.IndexFunc(m.additions, func(a *addition) bool { return len(a.columns) > 0 })
		if i < 0 {
			return nil
		}
		a := m.additions[i]
		if _, err := m.tables.AddColumns(m.message.ctx, a.index, a.name, a.columns); err != nil {
			return err
		}
		if err := m.mapChange(); err != nil {
			return err
		}
	}
	return record.Retry(errors.New("columns that add_column added are not in their table; is something else dropping them?"))
}
