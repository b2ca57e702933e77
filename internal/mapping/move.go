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
)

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
