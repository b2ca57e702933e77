package transform

import "github.com/lockstep/lockstep/record"

// A directory finds any number of an object's fields, in linear time in all.
type directory struct {
	object   *record.Value
	searches int
	byName   map[string]int
}

// field is [record.Value.Field]. Few records need enough of them to pay for a map.
func (d *directory) field(name string) record.Value {
	const cheapSearches = 64
	if d.searches++; d.searches <= cheapSearches || len(d.object.Items) <= cheapSearches || d.object.Kind != record.Object {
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
