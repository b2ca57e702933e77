package mapping

import (
	"slices"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// A change is what a record means.
type change struct {
	kind changeKind
	// row is the variable value: under an envelope, the row's image.
	row record.Value
	// incomplete is set if row has an Unavailable field.
	incomplete bool

	// before is the row as Debezium says that it was.
	before record.Value
	// classified is set once the mapper's beforeFields are those of this before.
	classified bool
	// move is set on each half of a change of key that came as two records.
	move string
}

type changeKind uint8

const (
	nothing changeKind = iota
	write
	// update is a write that also has the row as it was.
	update
	// oldKey is the part of an update that deletes the row under its former key.
	oldKey
	tombstone
	// deletion is Debezium's delete, which has a row.
	deletion
	// trailingTombstone is the tombstone that follows a deletion. It counts where it can do no
	// harm, since compaction may have left nothing else.
	trailingTombstone
	truncation
	// emission is the rows of a Func.
	emission
)

// writesTo reports whether the change gives an entry a row to write.
func (k changeKind) writesTo(e *entry) bool {
	return k == write || k == update || k == deletion && (e.spec.Mode == table.Insert || e.spec.Mode == table.SQL)
}

// needsTaker reports whether on_unmatched applies.
func (k changeKind) needsTaker() bool { return k != truncation && !k.optional() }

// optional reports whether the change does nothing where it names no row.
func (k changeKind) optional() bool { return k == trailingTombstone || k == oldKey }

// readChange finds what the record in hand means.
func (m *Mapper) readChange() error {
	m.change = change{kind: write}
	if m.message.isTombstone() && m.message.Record.Key == nil {
		m.change.kind = nothing
		return nil
	}
	if !slices.ContainsFunc(m.entries, func(e *entry) bool { return e.takesTopic(m.message.Topic) }) {
		// It is unmatched, whatever it holds, so is not decoded.
		return nil
	}
	value, err := m.message.decodedValue()
	switch {
	case err != nil:
		return err
	case m.config.Format.Envelope == format.Debezium:
		return m.readDebezium(value)
	case m.message.isTombstone():
		m.change.kind = tombstone
	default:
		m.change.row = *value
		m.change.incomplete = hideMarkers(&m.change.row)
	}
	return nil
}
