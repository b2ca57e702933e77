package mapping

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/valuetext"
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

// Debezium sends a change of key as a delete and a create, each of which has the
// other's key in a header.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
)

// readMove names the change of key of which the record is one half, if it has
// the header. Both halves come to the same name, on whatever partitions.
func (m *Mapper) readMove(header string) {
	text, found := record.LastHeader(m.message.Headers, header)
	if !found {
		return
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q", m.message.Topic)
	for _, position := range []string{"lsn", "txId", "scn"} {
		fmt.Fprintf(digest, " %s", valuetext.AppendJSON(nil, m.scope.Source.Field(position)))
	}
	// A header that is not JSON leaves the position alone to name the change.
	other, _ := json.Parse(string(text))
	if hasConnectWrapper(&other) {
		other = other.Field("payload")
	}
	slices.SortFunc(other.Items, func(a, b record.Value) int { return strings.Compare(a.Name, b.Name) })
	row := directory{object: &m.change.row}
	for _, field := range other.Items {
		from, to := keyText(row.field(field.Name)), keyText(field)
		if header == oldKeyHeader {
			from, to = to, from
		}
		if from != "" && to != "" && from[0] == to[0] {
			fmt.Fprintf(digest, " %q %q %q", field.Name, from, to)
		}
	}
	m.change.move = hex.EncodeToString(digest.Sum(nil))
}

// keyText spells a string or an integer, after a letter for which it is. A row
// and a header have different converters, which agree on no other type.
func keyText(v record.Value) string {
	switch {
	case v.Kind == record.String:
		return "s" + v.Text
	case v.Kind == record.Int:
		return fmt.Sprint("i", v.Int)
	case v.Kind == record.Number && strings.Trim(v.Text, "-0123456789") == "":
		return "i" + v.Text
	}
	return ""
}

// moveOfUpdate names a change of key that came as one record. It needs a name
// only if there are values to carry over.
func (m *Mapper) moveOfUpdate() string {
	if !m.change.incomplete {
		return ""
	}
	return fmt.Sprintf("%s/%d/%d", m.message.Topic, m.message.Partition, m.message.Offset)
}

// moveOf returns the Move of a write.
func (m *Mapper) moveOf(d *draft) string {
	switch {
	case m.change.kind == update:
		return d.state.move
	case m.change.move != "" && d.applies(deletion) && d.each == nil:
		return m.change.move
	}
	return ""
}
