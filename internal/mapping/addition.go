package mapping

import (
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// The limits of add_column. They keep one stray record from ruining a table:
// Postgres allows 1,600 columns, and never gives back the place of a dropped one.
const (
	maxNewColumns = 100
	maxColumns    = 1000
)

// An addition is the columns that the record in hand needs in one table. None
// is added until every row of the record has been built without a fault.
type addition struct {
	*binding
	name    sqlname.Name
	source  *record.Value
	columns []relation.Definition
	// mirrored is set if the table follows a source table of Debezium's.
	mirrored bool
	// trials has a codec for each of columns, by its folded name.
	trials map[string]*relation.Codec
}

func (m *Mapper) additionTo(d *draft) *addition {
	for _, a := range m.additions {
		if a.binding == d.binding {
			return a
		}
	}
	a := &addition{binding: d.binding, name: d.table, source: &m.scope.Source, trials: map[string]*relation.Codec{}}
	a.mirrored = d.created() && m.isFromDebezium()
	m.additions = append(m.additions, a)
	return a
}

// note plans a column for one of an object's fields, and tries its value.
func (a *addition) note(object, field *record.Value, schema *record.Schema) error {
	name, err := a.newColumnName(field.Name, a.mirrored)
	if err != nil {
		return record.Rejectf(codeNewColumn, "%v; rename it in columns, or list it in exclude", err)
	}
	if field.Kind == record.Unavailable {
		return unavailable(fmt.Sprintf("the new field %q", field.Name))
	}
	folded := sqlname.Fold(name)
	for i := range object.Items {
		if twin := &object.Items[i]; twin != field && string(a.fields.fold(twin.Name)) == folded {
			return record.Rejectf(codeAmbiguousField, "fields %q and %.100q would both go into a new column %s; add a column for each",
				field.Name, twin.Name, sqlname.Spell(name))
		}
	}
	if a.trials[folded] == nil {
		if err := a.checkRoom(); err != nil {
			return err
		}
		reading := a.readingOf(name)
		t := inferType(reading, schema, field).forSource(a.source)
		column := relation.Definition{Name: name, Type: t.sql}
		if a.mirrored && schema != nil {
			column.Default, _ = defaultOf(schema, reading, a.source)
		}
		a.columns = append(a.columns, column)
		a.trials[folded] = t.trial(reading, a.spec.Nul)
	}
	_, err = a.trials[folded].Append(nil, field)
	return rejects.Within("new column "+sqlname.Spell(name), err)
}

func (a *addition) checkRoom() error {
	t := a.target.Table
	switch {
	case len(a.columns) == maxNewColumns:
		return record.Rejectf(codeNewColumn, "the record has more than %d new fields, which is the most that add_column takes at once; "+
			"add the columns yourself, or use unknown_fields: {into: COLUMN}", maxNewColumns)
	case len(t.Columns)+len(t.Generated)+len(a.columns) >= maxColumns:
		return record.Rejectf(codeNewColumn,
			"add_column takes no table past %d columns; add the columns yourself, or use unknown_fields: {into: COLUMN}", maxColumns)
	}
	return nil
}

// addColumnsAndMapAgain changes one table at a time, since two entries may plan
// the same column.
func (m *Mapper) addColumnsAndMapAgain() error {
	for range len(m.additions) {
		a := m.additions[0]
		if _, err := m.tables.AddColumns(m.message.ctx, a.index, a.name, a.columns); err != nil {
			return err
		}
		if err := m.mapChange(); err != nil || len(m.additions) == 0 {
			return err
		}
	}
	return record.Retry(errors.New("the columns that add_column added are not in their table; something else may be dropping them"))
}
