package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// A keyLink is how a mirror's key stands to the Kafka key.
type keyLink struct {
	// fields has the folded names of the fields that tell the entry's rows apart.
	fields map[string]bool
	// whole is set if all of the Kafka key or of the value does.
	whole bool
	// chosen is set if the entry shows that its key need not be the source's.
	chosen bool
	// guesses are the key's columns that a tombstone looks for in the Kafka key.
	guesses []guess
}

func (m *Mapper) linkOf(b *binding) *keyLink {
	if b.link == nil {
		b.link = newKeyLink(b, m.config.Format.Key)
	}
	return b.link
}

func newKeyLink(b *binding, keyFormat format.Name) *keyLink {
	link := &keyLink{fields: map[string]bool{}, chosen: b.from != nil || b.each != nil || b.spec.ReplicaIdentity != table.AutoIdentity}
	if b.nameFrom != nil {
		link.addReads(b.nameFrom)
	}
	for _, column := range b.target.Key {
		f := b.columns[column].formula
		if f == nil {
			link.addNames(b.target.Table, column)
		} else {
			link.addReads(f)
			link.chosen = true
		}
		if f == nil || f.uses(needsValue) {
			link.guesses = append(link.guesses, newGuess(b, column, keyFormat))
		}
	}
	return link
}

// addNames adds a column's name, and any that it had at the source.
func (k *keyLink) addNames(t *relation.Table, column int) {
	k.fields[sqlname.Fold(t.Columns[column].Name)] = true
	if t.Source == nil {
		return
	}
	for _, field := range t.Source.Fields {
		if field.Column == t.Columns[column].Name {
			k.fields[sqlname.Fold(field.Name)] = true
		}
	}
}

func (k *keyLink) addReads(f *formula) {
	for _, path := range f.reads {
		if path.Variable != "value" && path.Variable != "key" {
			continue
		}
		k.whole = k.whole || len(path.Fields) == 0
		for _, field := range path.Fields {
			k.fields[sqlname.Fold(field.Name)] = true
		}
	}
}

// names reports whether a field helps to tell b's rows apart.
func (k *keyLink) names(b *binding, field string) bool {
	return k.fields[string(b.fields.fold(field))]
}

// unreadableKeys is the finding that spares a registry the same vain question for every record.
const unreadableKeys = "keys without a readable schema"

// hasKeyToCheck reports whether the Kafka key can be compared with the draft's own.
func (m *Mapper) hasKeyToCheck(d *draft) (bool, error) {
	switch {
	case m.message.Record.Key == nil, !d.mirrors(), d.emitted, d.follows:
		return false, nil
	case !m.message.keyLooksFramed():
		return true, nil
	case m.tables.Noted(unreadableKeys):
		return false, nil
	}
	_, err := m.message.keyAs(false)
	if err != nil && !errors.Is(err, record.ErrPassing) {
		m.tables.Note(unreadableKeys)
		return false, nil
	}
	return err == nil, err
}

// checkSourceKey holds where the source tells rows apart by more than the mirror
// does, so that several would become one.
func (m *Mapper) checkSourceKey(d *draft) error {
	if d.spec.Key != nil || !m.isFromDebezium() {
		return nil
	}
	key, err := m.sourceKey(&m.change.row)
	if err != nil {
		return err
	}
	link, shared, missing := m.linkOf(d.binding), false, ""
	for i := range key.Items {
		if name := key.Items[i].Name; link.names(d.binding, name) {
			shared = true
		} else {
			missing = name
		}
	}
	if missing == "" || link.whole || !shared && link.chosen {
		return nil
	}
	return fmt.Errorf("%s: the source's key has the field %.100q and the table's primary key does not, "+
		"so several source rows could become one; add a column for it to the primary key, "+
		"or, if the rows are unique without it, write out the table's key in the entry's setting key", d.place(), missing)
}

// isFromDebezium recognises Debezium's records also when they are flattened.
// Other producers may put into a key whatever serves their partitioning.
func (m *Mapper) isFromDebezium() bool {
	if m.config.Format.Envelope == format.Debezium || memberNamed(&m.change.row, deletedField).Kind != record.Absent {
		return true
	}
	schema, _ := m.message.keySchema() // A key that cannot be read has none.
	return schema != nil && strings.HasSuffix(schema.Name, ".Key")
}

// sourceKey returns the fields of the Kafka key of a row. A key that cannot be
// read has none: it matters only to a column that needs it.
func (m *Mapper) sourceKey(row *record.Value) (*record.Value, error) {
	if printed, found := bytes.CutPrefix(m.message.Record.Key, []byte(printedKeyPrefix)); found {
		m.computedKey = m.printedFields(valuetext.Borrow(printed), row)
		return &m.computedKey, nil
	}
	key, err := m.message.keyAs(true)
	switch {
	case errors.Is(err, record.ErrPassing):
		return absentValue, err
	case hasConnectWrapper(key):
		return memberNamed(key, "payload"), nil
	case key.Kind != record.Object:
		return absentValue, nil
	}
	return key, nil
}

// printedKeyPrefix begins a key that Connect's StringConverter wrote, such as Struct{id=1}.
const printedKeyPrefix = "Struct{"

// printedFields returns those fields of row that a printed key names.
func (m *Mapper) printedFields(printed string, row *record.Value) record.Value {
	fields := directory{object: row}
	m.printed = m.printed[:0]
	for pair := range strings.SplitSeq(printed, ",") {
		name, _, isPair := strings.Cut(pair, "=")
		if field := fields.field(name); isPair && field.Kind != record.Absent {
			m.printed = append(m.printed, field)
		}
	}
	return record.ObjectValue(m.printed...)
}
