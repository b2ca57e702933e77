package mapping

import "github.com/lockstep/lockstep/record"

// cheapSearches is how many fields, or searches, are too few to pay for a map.
const cheapSearches = 64

// memberNamed is [record.Value.Field] without the copies.
func memberNamed(object *record.Value, name string) *record.Value {
	if members := object.Items; object.Kind == record.Object {
		for i := range members {
			if members[i].Name == name {
				return &members[i]
			}
		}
	}
	return absentValue
}

// A directory finds any number of an object's fields, in linear time in all.
type directory struct {
	object   *record.Value
	searches int
	byName   map[string]int
}

// field is [record.Value.Field].
func (d *directory) field(name string) record.Value {
	d.searches++
	if d.searches <= cheapSearches || len(d.object.Items) <= cheapSearches || d.object.Kind != record.Object {
		return d.object.Field(name)
	}
	if d.byName == nil {
		d.byName = make(map[string]int, len(d.object.Items))
		for i := range d.object.Items {
			d.byName[d.object.Items[i].Name] = i
		}
	}
	if i, found := d.byName[name]; found {
		return d.object.Items[i]
	}
	return record.Value{}
}

// A schemaDirectory is a directory of the schema that it was last asked about.
type schemaDirectory struct {
	schema *record.Schema
	byName map[string]*record.Schema
}

// field is [record.Schema.Field] for an object's field i, which is mostly the schema's too.
func (d *schemaDirectory) field(schema *record.Schema, i int, name string) *record.Schema {
	switch {
	case schema != nil && i < len(schema.Fields) && schema.Fields[i].Name == name:
		return schema.Fields[i].Schema
	case schema == nil || len(schema.Fields) <= cheapSearches:
		return schema.Field(name)
	case schema != d.schema:
		d.schema, d.byName = schema, make(map[string]*record.Schema, len(schema.Fields))
		for _, field := range schema.Fields {
			d.byName[field.Name] = field.Schema
		}
	}
	return d.byName[name]
}
