package mapping

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// checkUnreadChange refuses a write whose record says that it is none, in the way
// of a well-known change format, if the configuration never looks there.
func (m *Mapper) checkUnreadChange(d *draft) error {
	if d.emitted || m.config.Format.Envelope == format.Debezium {
		return nil
	}
	value, object := &m.change.row, m.pickedObject(d)
	if object != value {
		if flag := trueFlagOf(object); flag != nil && !m.notices(d, d.object.down(deletedField)) {
			return d.unreadDelete(d.objectText()+"."+deletedField, flag)
		}
	}
	if d.follows {
		// The first item has answered for the value.
		return nil
	}
	if flag := trueFlagOf(value); flag != nil && !m.notices(d, flagOfValue) {
		return d.unreadDelete("value."+deletedField, flag)
	}
	if d.spec.Mode == table.Aggregate && memberNamed(value, "__op").Text == "u" && !m.notices(d, variable("value").down("__op")) {
		return rejectOpenly(codeUnreadChange, "__op marks an update, and mode aggregate cannot take back what it counted for the row; "+
			rollUpRemedy+"; to count the changes themselves, read value.__op in where")
	}
	if object != value && d.spec.Mode.Keyed() && wrappedRows.contains(d.object) {
		return m.checkWrappedDelete(d)
	}
	return nil
}

var flagOfValue = variable("value").down(deletedField)

// trueFlagOf returns an object's __deleted, if that is true.
func trueFlagOf(object *record.Value) *record.Value {
	flag := memberNamed(object, deletedField)
	if flag.Kind == record.Bool && flag.Int != 0 || flag.Text != "" && strings.EqualFold(flag.Text, "true") {
		return flag
	}
	return nil
}

// AWS DMS, Maxwell and Canal put rows under data, and name the operation beside them.
var (
	wrappedRows       = variable("value").down("data")
	wrappedOperations = [][]string{{"metadata", "operation"}, {"type"}}
)

func (m *Mapper) checkWrappedDelete(d *draft) error {
	for _, path := range wrappedOperations {
		operation := m.change.row
		for _, name := range path {
			operation = operation.Field(name)
		}
		if strings.EqualFold(operation.Text, "delete") && !m.notices(d, variable("value").down(path...)) {
			return d.unreadDelete("value."+strings.Join(path, "."), &operation)
		}
	}
	return nil
}

// objectText spells the object of an entry that has from or each.
func (e *entry) objectText() string {
	if e.from != nil {
		return strings.TrimSpace(e.spec.From)
	}
	return "item"
}

func (e *entry) unreadDelete(path string, flag *record.Value) error {
	condition := path
	if flag.Kind != record.Bool {
		condition += " == " + strconv.Quote(flag.Text)
	}
	if e.mirrors() {
		return rejectOpenly(codeUnreadChange, "%s marks a delete, which would be written as a row; set delete_when: %s", path, condition)
	}
	return rejectOpenly(codeUnreadChange, "%s marks a delete, which would count as one more row; store it in a column, "+
		"leave such records out with where, or use mode upsert with delete_when: %s", path, condition)
}

// notices reports whether a part of the record is read or stored for the draft's
// table. A log may leave that to any entry; a table with a key would be wrong.
func (m *Mapper) notices(d *draft, at place) bool {
	for i := range m.states {
		other := &m.states[i]
		sameTable := other.name == d.name && other.spec.NameFrom == d.spec.NameFrom
		if !other.takesTopic(m.message.Topic) || d.spec.Mode.Keyed() && !sameTable {
			continue
		}
		if slices.ContainsFunc(other.consulted, at.equals) || other.writes != nil && other.writes.storesPart(at) {
			return true
		}
	}
	return false
}

func (b *binding) storesPart(at place) bool {
	name, isField := at[len(at)-1].Name, at[:len(at)-1].equals(b.object)
	switch {
	case isField && b.fields.excludes(name):
		return false
	case b.stores(at):
		return true
	}
	return isField && b.matches && (b.fields.lookUp(name) >= 0 || b.into >= 0 || b.unknown == table.AddColumn)
}
