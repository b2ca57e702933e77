package mapping

import (
	"bytes"
	"strings"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// isPlaceholder reports whether v is what the default replica identity leaves in
// a deleted row, outside its key: a blank, or the column's default.
func isPlaceholder(v *record.Value, schema *record.Schema) bool {
	if isBlank(v) {
		return true
	}
	if schema == nil || schema.Default == nil {
		return false
	}
	return bytes.Equal(valuetext.AppendJSON(nil, *v), valuetext.AppendJSON(nil, *schema.Default))
}

// hasOnlyPlaceholders reports whether a deleted row is just as the default
// replica identity sends every one. The key of mirror, unless that is nil, counts
// as a part of the source's.
func (m *Mapper) hasOnlyPlaceholders(mirror *binding, row *record.Value, schema *record.Schema) bool {
	key, _ := m.sourceKey(row) // One that cannot be read explains no field.
	keyFields := directory{object: key}
	for i := range row.Items {
		field := &row.Items[i]
		switch {
		case isPlaceholder(field, m.before.schemas.field(schema, i, field.Name)):
		case strings.HasPrefix(field.Name, "__"):
			// The flattening transform added it.
		case keyFields.field(field.Name).Kind != record.Absent:
		case mirror != nil && m.linkOf(mirror).names(mirror, field.Name):
		default:
			return false
		}
	}
	return true
}
