package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Proposer proposes a table from sample rows, for a person to review. Unlike
// add_column it picks the narrowest type that takes every sample, such as bigint
// or timestamptz. The zero Proposer is ready.
type Proposer struct {
	columns []*sampledColumn
	// byName has the columns by their folded names.
	byName map[string]*sampledColumn
	rows   int
}

type sampledColumn struct {
	name string
	// lastRow counts the rows up to the last that had the field.
	lastRow int
	// types still take every sample, narrowest first. The last is the safe one.
	types []columnType
}

// Add takes one sample, which is an object, and its schema if it has one. The
// error tells of a field that can have no column, and may quote its name.
func (s *Proposer) Add(row record.Value, schema *record.Schema) error {
	if row.Kind != record.Object {
		return fmt.Errorf("the sample is %s, not an object with fields", row.Kind)
	}
	s.rows++
	for i := range row.Items {
		field := &row.Items[i]
		c, err := s.column(field.Name)
		if err != nil {
			return err
		}
		c.see(field, schema.Field(field.Name))
	}
	return nil
}

func (s *Proposer) column(field string) (*sampledColumn, error) {
	name, err := ColumnName(field)
	if err != nil {
		return nil, err
	}
	c := s.byName[sqlname.Fold(name)]
	switch {
	case c != nil && c.lastRow == s.rows:
		return nil, fmt.Errorf("two fields of one sample would go into column %s", sqlname.Spell(c.name))
	case c != nil:
	case len(s.columns) == maxColumns:
		return nil, fmt.Errorf("the samples have more than %d fields; keep them in a jsonb column", maxColumns)
	default:
		if s.byName == nil {
			s.byName = map[string]*sampledColumn{}
		}
		c = &sampledColumn{name: name}
		s.columns, s.byName[sqlname.Fold(name)] = append(s.columns, c), c
	}
	c.lastRow = s.rows
	return c, nil
}

func (c *sampledColumn) see(v *record.Value, schema *record.Schema) {
	safe := inferType("", schema, v)
	if safe.sql == "" {
		return
	}
	var fitting []columnType
	switch {
	case safe == timeType:
		// A later sample may lie outside a day, as MySQL's can.
		fitting, safe = []columnType{timeType}, intervalType
	case schema != nil:
	case safe == numericType && !strings.ContainsAny(v.Text, ".eE"):
		fitting = []columnType{bigintType}
	case safe == textType:
		fitting = []columnType{uuidType, dateType, timestamptzType}
	}
	fitting = append(slices.DeleteFunc(fitting, func(t columnType) bool {
		_, err := t.trial("", table.Reject).Append(nil, v)
		return err != nil
	}), safe)
	if c.types != nil {
		fitting = slices.DeleteFunc(fitting, func(t columnType) bool { return !slices.Contains(c.types, t) })
	}
	c.types = fitting
	if len(fitting) == 0 {
		c.types = []columnType{jsonbType}
	}
}

// Columns returns the proposal, in the order in which the fields first came. A
// field that was always null is text, and one of mixed kinds is jsonb.
func (s *Proposer) Columns() []relation.Definition {
	columns := make([]relation.Definition, len(s.columns))
	for i, c := range s.columns {
		columns[i] = relation.Definition{Name: c.name, Type: textType.sql}
		if c.types != nil {
			columns[i].Type = c.types[0].sql
		}
	}
	return columns
}
