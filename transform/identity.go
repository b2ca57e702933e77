package transform

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A former is Debezium's before, sifted.
//
// Under the default replica identity, before has the key, and in every other
// field a placeholder: a null, a zero or the column's default. No record says
// which identity it came from, and a real row can look just the same.
type former struct {
	// sure has the fields that are real under any identity. filled also has those that are not blank.
	sure, filled []record.Value
	schemas      schemaDirectory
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
	case !c.sifted:
		if err := m.sift(); err != nil {
			return record.Value{}, err
		}
	}
	return record.ObjectValue(m.former.sure...), nil
}

func (m *Mapper) sift() error {
	// A key that cannot be read matters only to a column that needs it.
	key, err := m.message.keyAs(true)
	if errors.Is(err, record.ErrPassing) {
		return err
	}
	if hasConnectWrapper(&key) {
		key = key.Field("payload")
	}
	f, keyFields, schema := &m.former, directory{object: &key}, m.schemaAt(variable("before"))
	f.sure, f.filled, m.change.sifted = f.sure[:0], f.filled[:0], true
	for i := range m.change.before.Items {
		switch field := &m.change.before.Items[i]; {
		case keyFields.field(field.Name).Kind != record.Absent, printedKeyHas(m.message.Record.Key, field.Name),
			!isBlank(field) && isReal(field, f.schemas.field(schema, i, field.Name)):
			f.sure, f.filled = append(f.sure, *field), append(f.filled, *field)
		case !isBlank(field):
			f.filled = append(f.filled, *field)
		}
	}
	return nil
}

// printedKeyHas finds a field in a key that Connect's StringConverter wrote, such as Struct{id=1}.
func printedKeyHas(key []byte, field string) bool {
	return bytes.HasPrefix(key, []byte("Struct{")) && (bytes.Contains(key, []byte("{"+field+"=")) || bytes.Contains(key, []byte(","+field+"=")))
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
	return e.spec.ReplicaIdentity == table.AutoIdentity && m.change.sifted && len(m.former.sure) < len(m.change.before.Items)
}

// doubts reports whether f reads such a field.
func (m *Mapper) doubts(e *entry, f *formula) bool {
	return f.uses(needsValue) && m.inDoubt(e) &&
		(f.uses(needsAllOfValue) || f.answeredBy(m.change.before) && !f.answeredBy(record.ObjectValue(m.former.sure...)))
}

// checkIdentity refuses a delete that would be another if the fields in doubt were real.
func (m *Mapper) checkIdentity(d *draft) error {
	for _, f := range append([]*formula{d.nameFrom}, d.set...) {
		if m.doubts(d.entry, f) {
			return undeclared(strings.Join(f.setting, "."))
		}
	}
	sure := record.ObjectValue(m.former.sure...)
	if whole, err := m.appendKey(m.cells[len(m.cells):], d, m.change.before); err == nil {
		if part, err := m.appendKey(whole[len(whole):], d, sure); err != nil || !bytes.Equal(whole, part) {
			return undeclared("the table's key")
		}
	}
	// A blank version counts as none, as every NOT NULL one is under the default identity.
	if d.target.Version >= 0 && m.hasVersion(d, record.ObjectValue(m.former.filled...)) && !m.hasVersion(d, sure) {
		return undeclared("the version")
	}
	return nil
}

func (m *Mapper) hasVersion(d *draft, row record.Value) bool {
	return m.pickKey(d, row) == nil && (m.pickVersion(d.binding) != nil || d.picked[d.target.Version] != nil)
}

func undeclared(what string) error {
	return record.Rejectf(codeIdentity, "%s needs a field of before that is not in the Kafka key, and may be only a placeholder; "+
		"set the entry's replica_identity to full if the source table has REPLICA IDENTITY FULL, and otherwise to default", what)
}
