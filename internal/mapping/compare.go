package mapping

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A comparison sets a record's schema against a table that create made.
type comparison struct {
	*binding
	schema *record.Schema
	// source is Debezium's.
	source *record.Value

	// next is what to remember from now on.
	next    *relation.Source
	widened []relation.Definition
	shape
	// awaitsColumns is set if add_column has yet to add some. The schema is remembered once it has.
	awaitsColumns bool
}

// wider lists the types that hold every value of another, as a cast at the source leaves it.
var wider = map[string][]string{
	"smallint": {"integer", "bigint", "numeric", "double precision", "text"},
	"integer":  {"bigint", "numeric", "double precision", "text"},
	"bigint":   {"numeric", "text"},
	"real":     {"double precision"},
	"date":     {"timestamp"},
	"uuid":     {"text"},
}

func widens(from, to string) bool {
	fromElement, fromArray := strings.CutSuffix(from, "[]")
	toElement, toArray := strings.CutSuffix(to, "[]")
	return fromArray == toArray && slices.Contains(wider[fromElement], toElement)
}

func isText(sql string) bool { return strings.TrimSuffix(sql, "[]") == textType.sql }
func isInteger(sql string) bool {
	return slices.Contains(wider[strings.TrimSuffix(sql, "[]")], "numeric")
}

// typeName returns a column's type as create writes it, or "" if that never chooses it.
func typeName(t *relation.Type) string {
	if t.Class == relation.Array && !t.Domain && typeName(t.Element) != "" {
		return typeName(t.Element) + "[]"
	}
	for _, chosen := range schemaTypes {
		if chosen.oid == t.OID && !t.Domain && t.Modifier < 0 {
			return chosen.sql
		}
	}
	return ""
}

// columnOf returns the column that takes a field as it is, or -1.
func (c *comparison) columnOf(field string) int {
	if r := c.fields.lookUp(field); r >= 0 {
		return int(r)
	}
	return slices.IndexFunc(c.columns, func(candidate column) bool {
		f := candidate.formula
		return f != nil && f.Plain() && c.placeOf(f.reads[0]).equals(c.object.down(field))
	})
}

// describe returns a field of the schema as it would be remembered, and its column or -1.
func (c *comparison) describe(field record.SchemaField) (described relation.SourceField, column int) {
	described.Name = field.Name
	column = c.columnOf(field.Name)
	if column >= 0 {
		described.Column = c.target.Table.Columns[column].Name
	}
	reading := c.readingOf(described.Column)
	described.Type = inferType(reading, field.Schema, absentValue).forSource(c.source).sql
	literal, known := defaultOf(field.Schema, reading, c.source)
	described.NoDefault = !known || literal != "" && column >= 0 && c.target.Table.Columns[column].Default == ""
	return described, column
}

// widenNumbers is all that a schema may do which is not known to be the source's newest.
func (c *comparison) widenNumbers() {
	for _, field := range c.schema.Fields {
		described, column := c.describe(field)
		if column < 0 {
			continue
		}
		if have := typeName(c.target.Table.Columns[column].Type); widens(have, described.Type) && !isText(described.Type) {
			c.widened = append(c.widened, relation.Definition{Name: described.Column, Type: described.Type})
		}
	}
}

// compare deals with a schema of Debezium's source table, met at some position.
func (c *comparison) compare(at relation.Position, inSnapshot bool) error {
	if c.next.Fields == nil {
		c.recallColumns()
	}
	var fields []relation.SourceField
	for _, field := range c.schema.Fields {
		described, column := c.describe(field)
		fields = append(fields, described)
		if column >= 0 && described.Type == "real" && typeName(c.target.Table.Columns[column].Type) == "double precision" {
			c.singles = append(c.singles, column)
		}
	}
	newest := slices.DeleteFunc(slices.Clone(c.next.Fields), func(f relation.SourceField) bool { return f.Dropped })
	same := slices.EqualFunc(fields, newest, func(a, b relation.SourceField) bool { return a.Name == b.Name && a.Type == b.Type })
	c.older = !same && at.Before(c.next.Since)
	if !c.older && c.forgetReused(fields) {
		return nil
	}
	if err := c.checkRenames(fields, newest); err != nil {
		return err
	}
	if err := c.compareTypes(fields); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(fields, c.lacksColumn):
		c.awaitsColumns = true
	case c.older:
		c.rememberOlder(fields)
	default:
		fills := inSnapshot && !at.Before(c.next.Since)
		if !same || c.next.Since == (relation.Position{}) {
			c.next.Since = at
		}
		c.rememberNewest(fields, fills)
	}
	return nil
}

// recallColumns takes the first schema from the table that was made of it.
func (c *comparison) recallColumns() {
	for i, column := range c.target.Table.Columns {
		if c.fields.lookUp(column.Name) != role(i) || c.columns[i].onDelete != nil {
			continue
		}
		recalled := relation.SourceField{Name: column.Name, Type: typeName(column.Type), Column: column.Name}
		if at := slices.IndexFunc(c.schema.Fields, func(f record.SchemaField) bool { return c.columnOf(f.Name) == i }); at >= 0 {
			recalled.Name = c.schema.Fields[at].Name
		} else if c.isKey(i) {
			continue
		}
		c.next.Fields = append(c.next.Fields, recalled)
	}
}

func (c *comparison) lacksColumn(field relation.SourceField) bool {
	return c.unknown == table.AddColumn && c.fields.lookUp(field.Name) == unknownField
}

func fillsColumn(fields []relation.SourceField, column string) bool {
	return slices.ContainsFunc(fields, func(f relation.SourceField) bool { return f.Column == column })
}

// forgetReused forgets the former fields whose names the source has given to new ones, and reports whether there were any.
func (c *comparison) forgetReused(fields []relation.SourceField) bool {
	present, count := relation.Source{Fields: fields}, len(c.next.Fields)
	c.next.Fields = slices.DeleteFunc(c.next.Fields, func(former relation.SourceField) bool {
		return former.Dropped && present.Field(former.Name) != nil && (former.Column == "" ||
			slices.ContainsFunc(fields, func(f relation.SourceField) bool { return f.Column == former.Column && f.Name != former.Name }))
	})
	c.awaitsColumns = len(c.next.Fields) < count
	return c.awaitsColumns
}

// checkRenames holds where one field has gone and another has come, in its place or of its type.
func (c *comparison) checkRenames(fields, newest []relation.SourceField) error {
	// place counts the fields before one that both schemas have.
	place := func(before, other []relation.SourceField) (count int) {
		for _, f := range before {
			if f.Column != "" && fillsColumn(other, f.Column) {
				count++
			}
		}
		return count
	}
	for i, come := range fields {
		if !c.lacksColumn(come) {
			continue
		}
		var likeliest *relation.SourceField
		for n, gone := range newest {
			if gone.Column == "" || fillsColumn(fields, gone.Column) || c.fields.lookUp(gone.Column) < 0 {
				continue
			}
			if place(newest[:n], fields) == place(fields[:i], newest) {
				return c.mayBeRenamed(gone, come)
			}
			if gone.Type == come.Type && likeliest == nil {
				likeliest = &gone
			}
		}
		if likeliest != nil {
			return c.mayBeRenamed(*likeliest, come)
		}
	}
	return nil
}

func (c *comparison) mayBeRenamed(known, met relation.SourceField) error {
	name := c.target.Table.Name
	added := relation.Definition{Name: met.Name, Type: met.Type}
	added.Default, _ = defaultOf(c.schema.Field(met.Name), "", c.source)
	otherwise := fmt.Sprintf("If they are two columns, run `ALTER TABLE %s ADD COLUMN %s`", name, added.SQL())
	if c.older {
		return fmt.Errorf("table %s: this record has the field %q, and later ones have %q instead. If the source renamed it, "+
			"give the table an entry with `columns: {%s: 'coalesce(value[%[3]q], value[%[2]q])'}`. %[5]s",
			name, met.Name, known.Name, sqlname.Spell(known.Column), otherwise)
	}
	return fmt.Errorf("table %s: the source has lost the column %q and gained %q. If it was renamed, "+
		"run `ALTER TABLE %[1]s RENAME COLUMN %[4]s TO %[5]s`. %[6]s",
		name, known.Name, met.Name, sqlname.Spell(known.Column), sqlname.Spell(met.Name), otherwise)
}

// compareTypes widens the columns whose fields have changed their type, and holds where only a person can convert one.
func (c *comparison) compareTypes(fields []relation.SourceField) error {
	t := c.target.Table
	for _, field := range fields {
		known := c.next.Field(field.Name)
		if field.Column == "" || known != nil && known.Type == field.Type {
			continue
		}
		switch have, want := typeName(t.Columns[t.Column(field.Column)].Type), field.Type; {
		case have == "", have == want, isInteger(want) && isInteger(have) && !widens(have, want):
		case widens(have, want) && (!c.older || isInteger(want)):
			c.widened = append(c.widened, relation.Definition{Name: field.Column, Type: want})
		case c.older, known == nil, isText(want):
			// Text may be only the connector's way to send a value. One that does not fit is refused.
		default:
			return fmt.Errorf("table %s: the source has changed its column %q from %s to %s, and does not tell how it converted the values; "+
				"run `ALTER TABLE %[1]s ALTER COLUMN %[5]s DROP DEFAULT, ALTER COLUMN %[5]s TYPE %[4]s USING %[5]s::%[4]s`, "+
				"with the source's USING if it had one", t.Name, field.Name, known.Type, want, sqlname.Spell(field.Column))
		}
	}
	return nil
}

// rememberNewest makes fields the newest schema. fills is set if a snapshot of it is under way.
func (c *comparison) rememberNewest(fields []relation.SourceField, fills bool) {
	for i := range fields {
		field := &fields[i]
		same := slices.IndexFunc(c.next.Fields, func(f relation.SourceField) bool { return !f.Dropped && f.Column == field.Column })
		known := c.next.Field(field.Name)
		switch {
		case field.Column == "" && known != nil:
			// Another entry may fill it.
			field.Column, field.NoDefault, field.Unfilled = known.Column, known.NoDefault, known.Unfilled
		case field.Column == "", c.fields.lookUp(field.Name) < 0:
		case same >= 0:
			field.Unfilled = c.next.Fields[same].Unfilled
		default:
			// A column that was dropped and has come back still has the old values.
			field.Unfilled = field.NoDefault || known != nil && known.Column != ""
		}
		field.Unfilled = field.Unfilled && !fills
		c.unfilled = c.unfilled || field.Unfilled
	}
	newest := relation.Source{Fields: fields}
	for _, former := range c.next.Fields {
		if newest.Field(former.Name) == nil {
			former.Dropped = true
			fields = append(fields, former)
		}
	}
	c.next.Fields = fields
}

// rememberOlder notes the fields that the source has since dropped, and the columns that such records leave unfilled.
func (c *comparison) rememberOlder(fields []relation.SourceField) {
	for i := range c.next.Fields {
		if known := &c.next.Fields[i]; known.NoDefault && known.Column != "" && !fillsColumn(fields, known.Column) {
			known.Unfilled = known.Unfilled || c.fields.lookUp(known.Column) >= 0
		}
	}
	for _, field := range fields {
		if c.next.Field(field.Name) == nil {
			field.Dropped = true
			c.next.Fields = append(c.next.Fields, field)
		}
	}
}

// defaultOf returns what the source's rows got when it added a field, as a literal, or "" for NULL.
func defaultOf(schema *record.Schema, reading table.Reading, source *record.Value) (literal string, known bool) {
	v := schema.Default
	switch {
	case v == nil:
		return "", false
	case v.Kind == record.Absent, v.Kind == record.Null:
		return "", schema.Optional
	case v.Kind == record.Object, v.Kind == record.Array, reading != "":
		return "", false
	case isBlank(v) && v.Kind != record.Bool:
		// That is Debezium's word for a function, such as now() or nextval().
		return "", false
	}
	if _, err := inferType("", schema, absentValue).forSource(source).trial("", table.Reject).Append(nil, v); err != nil {
		return "", false
	}
	if v.Kind == record.Bytes {
		return sqlname.Literal(`\x` + hex.EncodeToString([]byte(v.Text))), true
	}
	return sqlname.Literal(string(valuetext.AppendText(nil, *v))), true
}
