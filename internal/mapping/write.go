package mapping

import (
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func (m *Mapper) buildWrite(d *draft) error {
	m.scope.Value = m.change.row
	object, err := m.object(d)
	if err != nil {
		return err
	}
	if err := d.checkObject(object); err != nil {
		return err
	}
	if err := m.pickFields(d, object, true); err != nil {
		return err
	}
	for _, column := range d.computed {
		// What does not depend on the item is computed for the first alone.
		if c := &d.columns[column]; d.follows && !c.formula.uses(needsItem) {
			d.picked[column] = &c.own
		} else if err := m.compute(d.binding, column); err != nil {
			return err
		}
	}
	if err := m.completeKey(d.binding); err != nil {
		return err
	}
	return m.addWrite(d)
}

// addWrite adds the row of the values that were picked.
func (m *Mapper) addWrite(d *draft) error {
	cells, whole, size := m.cells, true, 0
	columns := d.columns[:len(d.picked)]
	for i, v := range d.picked {
		if v == nil || v.Kind == record.Absent {
			cells, whole = relation.AppendState(cells, columns[i].missing), false
			continue
		}
		size += len(v.Text)
		longer, err := columns[i].codec.Append(cells, v)
		if err != nil || v.Kind == record.Unavailable {
			// What becomes of these depends on the mode.
			if longer, err = d.appendCell(cells, i); err != nil {
				return err
			}
		}
		cells = longer
	}
	m.spent += size
	m.addRow(d, relation.Write, cells, m.moveOf(d))
	m.rows[len(m.rows)-1].Whole = whole
	return nil
}

// object puts the draft's item in scope, and returns the value whose fields are
// matched to columns.
func (m *Mapper) object(d *draft) (*record.Value, error) {
	if d.emitted {
		m.scope.Value = *d.item
	} else if d.item != nil {
		m.scope.Item, m.scope.Index = *d.item, d.index
	}
	switch {
	case !d.matches:
		// Nothing sets fromValue in such an entry, so it is Absent.
		return &d.fromValue, nil
	case d.from != nil:
		var err error
		d.fromValue, err = m.evalParsed(d.entry, d.from)
		return &d.fromValue, err
	case d.item != nil:
		return d.item, nil
	}
	return &m.scope.Value, nil
}

// checkObject refuses a value without fields that would go nowhere.
func (e *entry) checkObject(object *record.Value) error {
	if object.Kind == record.Object || !e.matches || e.stores(e.object) {
		return nil
	}
	variable := "value"
	switch {
	case e.from != nil && holdsJSON(object, "{"):
		return record.Rejectf(codeShape,
			"from gives %s, not an object with fields to match; open the JSON in it with from_json()", object.Kind)
	case e.from != nil:
		return record.Rejectf(codeShape, "from gives %s, not an object with fields to match; skip such records with where", object.Kind)
	case e.each != nil:
		variable = "item"
	}
	remedy := "it reaches a column only through columns, as in"
	if hint := shapeHint(object, variable); hint != "" {
		remedy = hint + ", or store it whole with"
	}
	return record.Rejectf(codeShape, "the %s is %s, not an object with fields to match; %s columns: {body: %[1]s}",
		variable, object.Kind, remedy)
}

// shapeHint names the setting that reaches the objects within v, if it has any.
func shapeHint(v *record.Value, variable string) string {
	switch {
	case holdsJSON(v, "{"):
		return "open the JSON in it with from: from_json(" + variable + ")"
	case variable == "item":
		return ""
	case holdsJSON(v, "["):
		return "make a row of each element with each: from_json(value)"
	case v.Kind == record.Array:
		return "make a row of each element with each: value"
	}
	return ""
}

// holdsJSON reports whether v is a text that starts as a JSON object or array would.
func holdsJSON(v *record.Value, bracket string) bool {
	return v.Kind != record.Object && v.Kind != record.Array && strings.HasPrefix(strings.TrimSpace(v.Text), bracket)
}

// pickFields starts a row, by giving each column its field. Only a write has a
// use for the other fields.
func (m *Mapper) pickFields(d *draft, object *record.Value, writing bool) error {
	b := d.binding
	clear(b.picked)
	if object.Kind != record.Object {
		return nil
	}
	const fieldCost = 16
	b.gathered, m.spent = b.gathered[:0], m.spent+fieldCost*len(object.Items)
	fields, picked := object.Items, b.picked
	roles := b.fields.roles(fields)
	for i, r := range roles {
		field := &fields[i]
		var err error
		switch {
		case r >= 0 && picked[r] == nil:
			picked[r] = field
			continue
		case r >= 0:
			err = b.chooseField(int(r), object, field)
		case r == ambiguousField, r == respelledField:
			err = m.takeDoubtful(d, object, i, r, writing)
		case r == unknownField && writing && b.unknown != table.Ignore:
			err = m.takeUnknown(d, object, i)
		}
		if err != nil {
			return err
		}
	}
	if b.shapeInHand.singles != nil {
		b.widenSingles()
	}
	if len(b.gathered) > 0 {
		b.give(b.into, record.ObjectValue(b.gathered...))
	}
	return nil
}

// chooseField chooses between two fields that match one column. There is a right
// choice only if one is exact, and an expression accounts for the other.
func (b *binding) chooseField(column int, object, second *record.Value) error {
	first, name := b.picked[column], b.target.Table.Columns[column].Name
	switch {
	case first.Name == name && second.Name != name && b.readsField(object, second.Name):
	case second.Name == name && first.Name != name && b.readsField(object, first.Name):
		b.picked[column] = second
	default:
		return record.Rejectf(codeAmbiguousField, "fields %.100q and %.100q both match column %s; say which in columns", first.Name,
			second.Name, b.columnName(column))
	}
	return nil
}

// compute gives its value to a column that takes no field.
func (m *Mapper) compute(b *binding, column int) error {
	c := &b.columns[column]
	if c.formula != nil {
		if err := m.evalInto(&c.own, b.entry, c.formula); err != nil {
			return err
		}
	}
	switch {
	case c.counts && c.formula != nil && (c.own.Kind == record.Null || c.own.Kind == record.Absent):
		c.own = record.IntValue(0)
	case c.counts:
		c.own = record.IntValue(1)
	case c.filtered:
		c.own = b.fields.withoutExcluded(c.own, c.toObject)
	}
	b.picked[column] = &c.own
	return nil
}
