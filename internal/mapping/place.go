package mapping

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/record"
)

// A place leads to a part of a record: a variable, then field names and
// anElement. That of a computed value is only the text of its expression.
type place []expr.Field

// anElement stands for any element of an array. No expression names such a field.
var anElement = expr.Field{Name: "\x00[]", Exact: true}

// variable returns the place of a whole variable.
func variable(name string) place { return place{{Name: name, Exact: true}} }

func (p place) contains(inner place) bool {
	return len(p) <= len(inner) && p.equals(inner[:len(p)])
}

// equals takes two spellings that can select one field for the same.
func (p place) equals(other place) bool {
	return slices.EqualFunc(p, other, func(a, b expr.Field) bool { return a.Matches(b.Name) || b.Matches(a.Name) })
}

// down returns the place of a field within p.
func (p place) down(names ...string) place {
	for _, name := range names {
		p = append(slices.Clip(p), expr.Field{Name: name, Exact: true})
	}
	return p
}

func (e *entry) placeOf(path expr.Path) place {
	if path.Variable == "item" {
		return slices.Concat(e.placeOfFormula(e.each, e.spec.Each), place{anElement}, path.Fields)
	}
	return slices.Concat(variable(path.Variable), path.Fields)
}

func (e *entry) placeOfFormula(f *formula, source string) place {
	if f.Plain() {
		return e.placeOf(f.reads[0])
	}
	return variable("(" + strings.TrimSpace(source) + ")")
}

func (e *entry) placesRead(formulas []*formula) (places []place) {
	for _, f := range formulas {
		for _, path := range f.reads {
			places = append(places, e.placeOf(path))
		}
	}
	return places
}

// schemaAt returns the schema of a part of the record in hand, or nil.
func (m *Mapper) schemaAt(at place) *record.Schema {
	if len(at) == 0 {
		return nil
	}
	schema, root := m.message.valueSchema(), at[0].Name
	switch enveloped := m.scope.Op != ""; {
	case root == "key":
		schema, _ = m.message.keySchema()
	case root == "value" && enveloped:
		schema = schema.Field("after")
	case root != "value":
		if !enveloped || root != "before" && root != "source" {
			return nil
		}
		schema = schema.Field(root)
	}
	for _, step := range at[1:] {
		if step == anElement && schema != nil {
			schema = schema.Element
		} else {
			schema = schema.Field(nameIn(schema, step))
		}
	}
	return schema
}

// nameIn returns the name, as a schema spells it, of the field that f selects.
func nameIn(schema *record.Schema, f expr.Field) string {
	if schema == nil || schema.Field(f.Name) != nil {
		return f.Name
	}
	for _, field := range schema.Fields {
		if f.Matches(field.Name) {
			return field.Name
		}
	}
	return f.Name
}
