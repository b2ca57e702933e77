package mapping

import (
	"bytes"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// beforeFields sorts the fields of Debezium's before by how far they can be trusted.
//
// Under the default replica identity, before has the key, and in every other
// field a placeholder: a null, a zero or the column's default. No record says
// which identity it came from, and a real row can look just the same.
type beforeFields struct {
	// sure has the fields that are real under any identity. filled also has those that are not blank.
	// The rest are there as Absent, so that no path or column takes another of a like name.
	sure, filled []record.Value
	// partial is set if any field is not sure.
	partial bool
	schemas schemaDirectory
}

// deletedRow returns what the entry may use of the row that the change removes.
func (m *Mapper) deletedRow(e *entry) (record.Value, error) {
	c := &m.change
	switch {
	case c.before.Kind != record.Object:
		return record.Value{}, nil
	case e.spec.ReplicaIdentity == table.FullIdentity, m.message.Record.Key == nil:
		// A table without a key can only have the full identity.
		return c.before, nil
	case !c.classified:
		if err := m.classifyBefore(); err != nil {
			return record.Value{}, err
		}
	}
	return record.ObjectValue(m.before.sure...), nil
}

func (m *Mapper) classifyBefore() error {
	key, err := m.sourceKey(&m.change.before)
	if err != nil {
		return err
	}
	f, keyFields, schema := &m.before, directory{object: key}, m.schemaAt(variable("before"))
	f.sure, f.filled, f.partial, m.change.classified = f.sure[:0], f.filled[:0], false, true
	for i := range m.change.before.Items {
		field := &m.change.before.Items[i]
		absent := record.Value{Name: field.Name}
		switch {
		case keyFields.field(field.Name).Kind != record.Absent, !isBlank(field) && isReal(field, f.schemas.field(schema, i, field.Name)):
			f.sure, f.filled = append(f.sure, *field), append(f.filled, *field)
		case !isBlank(field):
			f.sure, f.filled, f.partial = append(f.sure, absent), append(f.filled, *field), true
		default:
			f.sure, f.filled, f.partial = append(f.sure, absent), append(f.filled, absent), true
		}
	}
	return nil
}

// isReal reports whether the schema shows that a value which is not blank is no
// placeholder. It goes only by the types whose zeros are known.
func isReal(v *record.Value, schema *record.Schema) bool {
	if schema == nil || schema.Default == nil || !isBlank(schema.Default) {
		return false
	}
	switch v.Kind {
	case record.Bool, record.Int, record.Number, record.Date, record.Timestamp, record.JSON:
		return true
	case record.String:
		// Decimals, bytes and times can come as strings too.
		return slices.Contains([]record.Type{record.TypeString, record.TypeUUID, record.TypeInstant}, schema.Type) &&
			strings.Trim(v.Text, "0.") != "" && !strings.HasPrefix(v.Text, "1970-01-01")
	}
	return false
}

// inDoubt reports, after deletedRow, whether that left out fields which may be real.
func (m *Mapper) inDoubt(e *entry) bool {
	return e.spec.ReplicaIdentity == table.AutoIdentity && m.change.classified && m.before.partial
}

// doubts reports whether f reads such a field.
func (m *Mapper) doubts(e *entry, f *formula) bool {
	return f.uses(needsValue) && m.inDoubt(e) &&
		(f.uses(needsAllOfValue) || f.answeredBy(m.change.before) && !f.answeredBy(record.ObjectValue(m.before.sure...)))
}

// checkIdentity refuses a delete that would be another if the fields in doubt were real.
func (m *Mapper) checkIdentity(d *draft) error {
	for _, f := range append([]*formula{d.nameFrom}, d.set...) {
		if m.doubts(d.entry, f) {
			return undeclared(strings.Join(f.setting, "."))
		}
	}
	sure := record.ObjectValue(m.before.sure...)
	if whole, err := m.appendKey(m.cells, d, m.change.before); err == nil {
		if part, err := m.appendKey(whole[len(whole):], d, sure); err != nil || !bytes.Equal(whole, part) {
			return undeclared("the table's key")
		}
	}
	if d.target.Version < 0 || m.hasVersion(d, sure) {
		return nil
	}
	// Under the default identity every NOT NULL version is blank, and so is all beside it.
	row := m.change.before
	if m.hasOnlyPlaceholders(d.binding, &m.change.before, m.schemaAt(variable("before"))) {
		row = record.ObjectValue(m.before.filled...)
	}
	if m.hasVersion(d, row) {
		return undeclared("the version")
	}
	return nil
}

func (m *Mapper) hasVersion(d *draft, row record.Value) bool {
	return m.pickKey(d, row) == nil && (m.pickVersion(d.binding) != nil || d.picked[d.target.Version] != nil)
}

func undeclared(what string) error {
	return rejectOpenly(codeIdentity, "%s needs a field of the deleted row that is not in the Kafka key, and may be only a placeholder; "+
		"set the entry's replica_identity to full if the source table has REPLICA IDENTITY FULL, and otherwise to default", what)
}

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
