package mapping

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// A blueprint is a table to create.
type blueprint struct {
	*entry
	columns []relation.Definition
	// renamed gives the column of each field that columns only renames.
	renamed map[string]string
	// row and source are those of the record in hand.
	row, source *record.Value
	// fromDebezium is set if the columns are those of a source table.
	fromDebezium bool
}

// create makes the entry's missing table, for the row in scope.
func (m *Mapper) create(es *entryState, name sqlname.Name) (*binding, error) {
	p := &blueprint{entry: es.entry, renamed: map[string]string{}, row: &m.scope.Value, source: &m.scope.Source}
	p.fromDebezium = m.isFromDebezium()
	if es.each != nil {
		p.row = &m.scope.Item
	}
	key, err := m.design(p)
	switch {
	case isReject(err), errors.Is(err, record.ErrPassing):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("table %s does not exist, and create cannot make it: %w", name, err)
	}
	target, err := m.tables.Create(m.message.ctx, es.index, name, p.columns, key)
	if err != nil {
		return nil, err
	}
	return m.bindAndFollow(es, name, target)
}

// design fills in the blueprint, and returns its primary key.
func (m *Mapper) design(p *blueprint) (key []string, err error) {
	for _, f := range p.entry.columns {
		if !f.Plain() {
			continue
		}
		if at := p.placeOf(f.reads[0]); len(at) == len(p.object)+1 && p.object.contains(at) {
			p.renamed[nameIn(m.schemaAt(p.object), at[len(p.object)])] = identifier(f.column())
		}
	}
	if p.from != nil {
		row, err := m.evalParsed(p.entry, p.from)
		if err != nil {
			return nil, err
		}
		p.row = &row
	}
	if p.matches {
		if err := p.addFields(m.schemaAt(p.object)); err != nil {
			return nil, err
		}
	}
	for _, f := range slices.Concat(p.entry.columns, p.set) {
		if err := m.designFormula(p, f); err != nil {
			return nil, err
		}
	}
	if into := p.spec.UnknownFields.Into; into != "" {
		p.put(identifier(into), jsonbType)
	}
	if version := p.spec.Version; version != "" && p.find(identifier(version)) < 0 {
		return nil, fmt.Errorf("no field would become the column %s that version names; define it in columns", version)
	}
	keyless := p.debezium && m.message.Record.Key == nil && p.spec.MayLackKey()
	if p.spec.Mode.Keyed() && !keyless {
		return m.designKey(p)
	}
	return nil, nil
}

func (p *blueprint) addFields(schema *record.Schema) error {
	switch {
	case schema == nil:
		return errors.New("the records have no schema, and one record cannot tell a column's type; " +
			"create the table yourself (lockstep init proposes one), or use a format with schemas")
	case len(schema.Fields) > maxColumns:
		return fmt.Errorf("the records' schema has more than %d fields; create the table yourself", maxColumns)
	case schema.Type != record.TypeObject && !p.stores(p.object):
		return fmt.Errorf("the records' schema is of type %s, which has no fields; create the table yourself", schema.Type)
	}
	for _, field := range schema.Fields {
		if _, renamed := p.renamed[field.Name]; renamed || p.excluded[sqlname.Fold(field.Name)] {
			continue
		}
		if _, err := p.addField(field); err != nil {
			return err
		}
	}
	return nil
}

func (p *blueprint) addField(field record.SchemaField) (column string, err error) {
	if column, err = p.newColumnName(field.Name, p.fromDebezium); err != nil {
		return "", fmt.Errorf("the schema's %w; rename it in columns, or list it in exclude", err)
	}
	if i := p.find(column); i >= 0 && (p.columns[i].Name == column || !p.fromDebezium) {
		return "", fmt.Errorf("two fields of the schema would go into column %s; rename one in columns", sqlname.Spell(column))
	}
	v, reading := p.row.Field(field.Name), p.readingOf(column)
	definition := relation.Definition{Name: column, Type: inferType(reading, field.Schema, &v).forSource(p.source).sql}
	if p.fromDebezium {
		// Another partition may have rows from before the source had this column.
		definition.Default, _ = defaultOf(field.Schema, reading, p.source)
	}
	p.columns = append(p.columns, definition)
	return column, nil
}

// find returns the index of the column that name matches, or -1.
func (p *blueprint) find(name string) int {
	if i := slices.IndexFunc(p.columns, func(c relation.Definition) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(p.columns, func(c relation.Definition) bool { return sqlname.FoldsAlike(c.Name, name) })
}

// put adds a column, in the place of any that its name matches.
func (p *blueprint) put(name string, t columnType) {
	column := relation.Definition{Name: name, Type: t.sql}
	if i := p.find(name); i >= 0 {
		p.columns[i] = column
	} else {
		p.columns = append(p.columns, column)
	}
}

// designFormula adds the column that f fills.
func (m *Mapper) designFormula(p *blueprint, f *formula) error {
	name := identifier(f.column())
	if f.setting[0] == "on_delete" && p.find(name) >= 0 {
		return nil
	}
	v, err := m.eval(p.entry, f)
	if err != nil {
		return err
	}
	var schema *record.Schema
	if f.Plain() {
		schema = m.schemaAt(p.placeOf(f.reads[0]))
		switch f.reads[0].Variable {
		case "offset", "partition", "index":
			schema = &record.Schema{Type: record.TypeInt64}
		}
	}
	t := inferType(p.readingOf(name), schema, &v).forSource(p.source)
	if t.sql == "" {
		return fmt.Errorf("the expression for column %s gives null for this record, which tells no type; "+
			"create the table yourself", f.column())
	}
	p.put(name, t)
	return nil
}

// designKey returns the columns of the primary key: those of the setting, or else
// the fields of the Kafka key. Only they are NOT NULL, as a source may later
// drop a column or its constraint.
func (m *Mapper) designKey(p *blueprint) (key []string, err error) {
	for _, written := range p.spec.Key {
		key = append(key, identifier(written))
	}
	if key == nil {
		if key, err = m.keyOfSchema(p); err != nil {
			return nil, err
		}
	}
	for _, name := range key {
		i := p.find(name)
		if i < 0 || p.columns[i].Name != name {
			return nil, fmt.Errorf("no field would become the key column %s; "+
				"name a column of the new table in key, or define it in columns", sqlname.Spell(name))
		}
		p.columns[i].NotNull = true
	}
	return key, nil
}

func (m *Mapper) keyOfSchema(p *blueprint) (key []string, err error) {
	if p.each != nil {
		return nil, errors.New("the Kafka key does not tell apart the rows that each makes; set key")
	}
	schema, err := m.message.keySchema()
	if m.message.keyIsOpen() {
		err = m.message.schemaInKey()
	}
	if err != nil {
		return nil, err
	}
	if schema == nil || len(schema.Fields) == 0 {
		return nil, errors.New("the record's key has no schema with fields to make the primary key from; " +
			"set key, or mode: insert for a source table without one")
	}
	for _, field := range schema.Fields {
		column, renamed := p.renamed[field.Name]
		switch i := p.find(field.Name); {
		case renamed:
		case i >= 0:
			column = p.columns[i].Name
		case p.excluded[sqlname.Fold(field.Name)]:
			return nil, fmt.Errorf("exclude lists the key's field %s; set key", field.Name)
		default:
			if column, err = p.addField(field); err != nil {
				return nil, err
			}
		}
		key = append(key, column)
	}
	return key, nil
}
