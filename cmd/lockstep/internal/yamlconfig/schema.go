package yamlconfig

import (
	"encoding/json"
	"reflect"
)

// A schema is the part of JSON Schema that the shapes need.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterned   map[string]*schema `json:"patternProperties,omitempty"`
	// Additional is false for a struct, whose keys are all known.
	Additional *bool `json:"additionalProperties,omitempty"`
}

// A Describer returns the help for a field of a struct, given its name in Go.
type Describer func(owner reflect.Type, field string) string

// Schema returns a JSON Schema of the files that [Load] reads into T, for editors.
func Schema[T any](describe Describer) []byte {
	root := describe.schemaOf(reflect.TypeFor[T]())
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Type = []string{"object"}
	root.Patterned = map[string]*schema{"^x-": {}}
	document, _ := json.MarshalIndent(root, "", "  ") // A schema always has a JSON form.
	return append(document, '\n')
}

// schemaOf lets every single value be a string, as a variable is one. A pattern
// applies to strings alone, so it does not hinder the other types.
func (describe Describer) schemaOf(t reflect.Type) *schema {
	const orVariable = `|\$\{`
	t = pointee(t)
	s, want := &schema{}, shapeOf(t)
	switch want.single {
	case asString, asText:
		s.Type = []string{"string", "number", "boolean"}
	case asBool:
		s.Type = []string{"boolean", "string"}
		s.Pattern = `^(true|false|yes|no|on|off|True|False|Yes|No|On|Off|TRUE|FALSE|YES|NO|ON|OFF)$` + orVariable
	case asInt, asUint:
		s.Type, s.Pattern = []string{"integer", "string"}, `^[-+]?[0-9_]+$`+orVariable
	case asFloat:
		s.Type, s.Pattern = []string{"number", "string"}, `^[-+]?[0-9_.]+([eE][-+]?[0-9]+)?$`+orVariable
	case asDuration:
		s.Type, s.Pattern = []string{"string", "integer"}, `^[-+]?(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`+orVariable
		s.Minimum, s.Maximum = new(0), new(0)
	}
	switch want.collection {
	case asList:
		s.Type, s.Items = []string{"array"}, describe.schemaOf(t.Elem())
		if shapeOf(t.Elem()).single != noSingle {
			s.Type = append(s.Type, "string", "number", "boolean")
		}
		return s
	case asMap:
		values := describe.schemaOf(t.Elem())
		if shapeOf(pointee(t.Elem())).single == asString {
			values.Type = append(values.Type, "null")
		}
		s.Patterned = map[string]*schema{"^": values}
	case asStruct:
		s.Properties, s.Additional = map[string]*schema{}, new(false)
		for _, f := range fieldsOf(t) {
			s.Properties[f.key] = describe.schemaOf(f.Type)
			s.Properties[f.key].Description = describe(f.owner, f.Name)
		}
	case noCollection:
		return s
	}
	s.Type = append(s.Type, "object")
	if want.single == noSingle {
		s.Type = append(s.Type, "null")
	}
	return s
}
