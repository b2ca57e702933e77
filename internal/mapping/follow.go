package mapping

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// maxFollows bounds how often one record changes its table, or finds that someone else has.
const maxFollows = 8

// A shapeKey stands for the records that need the same of a table.
type shapeKey struct {
	schema *record.Schema
	topic  string
}

// A shape is what a binding knows of records for which its table needs no change.
type shape struct {
	// older is set if the source has moved on from their schema. It may yet return to it.
	older bool
	// unfilled is set if their snapshot would fill a column.
	unfilled bool
	// singles are the columns of double precision that they give a real.
	singles []int
}

// follow returns b, or the binding to its table once that has followed the record's schema.
func (m *Mapper) follow(es *entryState, name sqlname.Name, b *binding) (*binding, error) {
	if m.change.row.Kind != record.Object {
		return b, nil
	}
	key := shapeKey{m.schemaAt(es.object), m.message.Topic}
	for range maxFollows {
		if known, found := b.shapes.get(key); found && !m.supersedes(b, known) {
			b.shapeInHand = known
			return b, nil
		}
		s, err := m.compareSource(b, key.schema)
		if err != nil {
			return nil, err
		}
		if len(s.widened) > 0 || !reflect.DeepEqual(s.next, b.target.Table.Source) {
			change := relation.Change{From: b.target.Table, Widened: s.widened, Source: s.next}
			target, err := m.tables.Follow(m.message.ctx, es.index, name, change)
			if err != nil {
				return nil, err
			}
			if target != b.target {
				if b, err = m.bindTo(es, target); err != nil {
					return nil, err
				}
				continue
			}
		}
		b.shapeInHand = s.shape
		if !s.awaitsColumns {
			b.shapes.put(key, s.shape)
		}
		return b, nil
	}
	return nil, record.Retry(errors.New("the table keeps changing while it follows its source"))
}

// supersedes reports whether the record in hand tells more than the others of its shape did.
func (m *Mapper) supersedes(b *binding, known shape) bool {
	return (known.older || known.unfilled && m.scope.Op == "r") && !m.position().Before(b.target.Table.Source.Since)
}

func (m *Mapper) position() relation.Position {
	source := m.sourceBlock()
	number := func(name string) int64 {
		v := memberNamed(source, name)
		n, _ := strconv.ParseInt(v.Text, 10, 64) // An Int has no text.
		return v.Int + n
	}
	return relation.Position{number("ts_ms"), number("lsn") + number("pos"), m.message.Timestamp.UnixMilli()}
}

// sourceBlock is Debezium's source, or Absent.
func (m *Mapper) sourceBlock() *record.Value {
	if m.scope.Op == "" {
		return absentValue
	}
	return &m.scope.Source
}

// sourceTable names the table that Debezium read, or is "".
func (m *Mapper) sourceTable() string {
	var parts []string
	for _, name := range []string{"db", "schema", "table"} {
		parts = append(parts, memberNamed(m.sourceBlock(), name).Text)
	}
	if parts[2] == "" {
		return ""
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
}

// compareSource works out what the record in hand, which has this schema or none, tells of b's source.
func (m *Mapper) compareSource(b *binding, schema *record.Schema) (*comparison, error) {
	c := &comparison{binding: b, schema: schema, source: m.sourceBlock(), next: &relation.Source{}}
	if known := b.target.Table.Source; known != nil {
		*c.next = *known
		c.next.Fields = slices.Clone(known.Fields)
	}
	table := m.sourceTable()
	if c.next.Table == "" {
		c.next.Table = table
	}
	shared := table != "" && table != c.next.Table
	if shared && b.nameFrom != nil && b.mirrors() && b.spec.Key == nil && !m.keyNamesTable(b) {
		return nil, fmt.Errorf("table %s mirrors the source table %.200q, and name_from also gives it to %.200q, whose rows could overwrite "+
			"the other's; make name_from tell them apart, or, if their keys never meet, write out the table's key in the entry's setting key",
			b.target.Table.Name, c.next.Table, table)
	}
	switch {
	case !c.next.Created || schema == nil || !b.matches:
		return c, nil
	case shared || !m.isFromDebezium() || !b.object.equals(variable("value")):
		// Such records have no one schema that is the newest.
		c.widenNumbers()
		return c, nil
	}
	return c, c.compare(m.position(), m.scope.Op == "r")
}

// keyNamesTable reports whether the table's key is made to keep the rows of several sources apart.
func (m *Mapper) keyNamesTable(b *binding) bool {
	return slices.ContainsFunc(b.target.Key, func(column int) bool {
		return b.columns[column].formula != nil || sqlname.FoldsAlike(b.target.Table.Columns[column].Name, shardField)
	})
}

// shardField is what Debezium's router adds to the keys of tables that share a topic.
const shardField = "__dbz__physicalTableIdentifier"

// bindFormerNames lets the fields of older schemas find their columns, or go nowhere if those are gone.
func (b *binding) bindFormerNames() {
	t := b.target.Table
	for _, field := range t.Source.Fields {
		if r := b.fields.lookUp(field.Name); r >= 0 || r == knownField {
			continue
		}
		if field.Column != "" {
			b.fields.add(field.Name, b.fields.lookUp(field.Column))
		} else if field.Dropped {
			b.fields.add(field.Name, knownField)
		}
	}
}

// widenSingles makes each real the double that the source made of it, which has more digits.
func (b *binding) widenSingles() {
	for _, column := range b.shapeInHand.singles {
		if v := b.picked[column]; v != nil && v.Kind == record.Number {
			if f, err := strconv.ParseFloat(v.Text, 32); err == nil && v.Text != "Infinity" && v.Text != "-Infinity" {
				b.give(column, record.NumberValue(strconv.FormatFloat(f, 'g', -1, 64)))
			}
		}
	}
}
