package mapping

import (
	"slices"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/record"
)

// excludesWithin reports whether f copies fields that exclude lists: it is the
// entry's object, as it is or was, or something around that.
func (e *entry) excludesWithin(f *formula) (toObject place, copies bool) {
	if len(e.excluded) == 0 || !f.Plain() {
		return nil, false
	}
	at := e.placeOf(f.reads[0])
	if at[0].Name == "before" {
		at[0].Name = "value"
	}
	if !at.contains(e.object) {
		return nil, false
	}
	return e.object[len(at):], true
}

// withoutExcluded copies v, without the excluded fields of the objects that path leads to.
func (m *matcher) withoutExcluded(v record.Value, path place) record.Value {
	if v.Kind == record.JSON {
		// One that cannot be parsed has no fields, and the row is rejected for that.
		if document, err := json.Parse(v.Text); err == nil {
			v = document.Named(v.Name)
		}
	}
	if v.Kind != record.Object && v.Kind != record.Array {
		return v
	}
	v.Text, v.Items = "", slices.Clone(v.Items)
	if len(path) == 0 {
		excluded := func(field record.Value) bool { return v.Kind == record.Object && m.excludes(field.Name) }
		v.Items = slices.DeleteFunc(v.Items, excluded)
		return v
	}
	for i, part := range v.Items {
		if path[0] == anElement || path[0].Matches(part.Name) {
			v.Items[i] = m.withoutExcluded(part, path[1:])
		}
	}
	return v
}
