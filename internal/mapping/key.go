package mapping

import (
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// completeKey sees that each column of the key has a value, taking those that
// are missing from the Kafka key.
func (m *Mapper) completeKey(b *binding) error {
	for _, column := range b.target.Key {
		c, v := &b.columns[column], b.picked[column]
		c.guessed = v == nil || v.Kind == record.Absent
		if c.guessed {
			found, err := m.fromKafkaKey(b, column)
			if err != nil {
				return rejects.Within("key column "+b.columnName(column), err)
			}
			b.give(column, *found)
		}
		switch b.picked[column].Kind {
		case record.Null, record.Absent:
			return record.Rejectf(codeMissingKey, "key column %s is null, so names no row", b.columnName(column))
		case record.Unavailable:
			return unavailable("key column " + b.columnName(column))
		}
	}
	return nil
}

// fromKafkaKey finds a column of the key that the value did not fill.
func (m *Mapper) fromKafkaKey(b *binding, column int) (*record.Value, error) {
	f := b.columns[column].formula
	switch {
	case b.emitted:
		return noKey("the Go transform gave no field for it")
	case f != nil && !f.uses(needsValue):
		return noKey("its expression in columns finds nothing")
	case b.target.Spec.Mode == table.Aggregate:
		// An aggregate's topic is seldom keyed by its groups.
		return noKey("the value does not have it; to group by the Kafka key, take it from key in columns")
	case b.each != nil && f == nil && b.openKeys == 1 && !b.keyedByItem:
		// The Kafka key would make one row of all the elements.
		return noKey("the element has no field for it")
	case m.message.Record.Key == nil:
		return noKey("the value does not have it, and the Kafka key is null")
	}
	key, err := m.message.keyFor(b.entry, b.openKeys > 1 || b.needs&needsKeyField != 0)
	switch {
	case err != nil:
		return key, err
	case f != nil && key.Kind == record.Object && f.answeredBy(*key):
		// The key has the fields that the expression reads of the value.
		value := m.scope.Value
		m.scope.Value = *key
		err = m.evalInto(&m.computedKey, b.entry, f)
		m.scope.Value = value
		return &m.computedKey, err
	case f != nil && !f.Plain():
		return noKey("columns computes it from a value that this record lacks, and the Kafka key may hold something else; " +
			"compute it from key")
	case f != nil && key.Kind == record.Object && m.config.Format.Envelope == format.Debezium && len(f.reads[0].Fields) == 1:
		// Debezium's key has the source's names, so a field named like our column is another column.
		return noKey("the field that it renames is not in the Kafka key")
	case key.Kind == record.Object:
		return keyField(key, b.target.Table.Columns[column].Name)
	case b.openKeys > 1:
		return noKey("the value does not have it, and the Kafka key is " + key.Kind.String() + ", " +
			"which cannot fill a key of several columns; take it from key in columns")
	}
	return key, nil
}

// keyField returns the field of the Kafka key that matches a column.
func keyField(key *record.Value, column string) (*record.Value, error) {
	if exact := memberNamed(key, column); exact.Kind != record.Absent {
		return exact, nil
	}
	found := absentValue
	for i := range key.Items {
		field := &key.Items[i]
		if !sqlname.FoldsAlike(field.Name, column) {
			continue
		}
		if found.Kind != record.Absent {
			return found, record.Rejectf(codeAmbiguousField,
				"fields %.100q and %.100q of the Kafka key both match it; say which in columns", found.Name, field.Name)
		}
		found = field
	}
	if found.Kind == record.Absent && hasConnectWrapper(key) {
		return noKey("the Kafka key has Kafka Connect's schema and payload around its fields; set format.key: connect-json")
	}
	if found.Kind == record.Absent {
		return noKey("neither the value nor the Kafka key has a field for it; name one in columns, as in key.NAME")
	}
	return found, nil
}

func noKey(cause string) (*record.Value, error) {
	return absentValue, &record.Reject{Code: codeMissingKey, Detail: cause}
}
