package mapping

import (
	"errors"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// readDebezium opens Debezium's envelope.
func (m *Mapper) readDebezium(envelope *record.Value) error {
	c, scope := &m.change, &m.scope
	// Some converters write a tombstone as a null inside their framing.
	if m.message.isTombstone() || envelope.Kind == record.Null {
		hidden := record.Value{Kind: record.Unavailable}
		c.kind, scope.Op, scope.Before, scope.Source = trailingTombstone, "d", hidden, hidden
		if _, halfOfMove := record.LastHeader(m.message.Headers, newKeyHeader); halfOfMove {
			c.kind = nothing
		}
		return nil
	}
	scope.Op, scope.Source = "", record.Value{}
	for i := range envelope.Items {
		switch member := &envelope.Items[i]; member.Name {
		case "before":
			c.before = *member
		case "after":
			c.row = *member
		case "source":
			scope.Source = *member
		case "op":
			scope.Op = member.Text
		}
	}
	markUnavailable(&c.before, &record.Value{})
	scope.Before = c.before

	switch scope.Op {
	case "r", "c", "u":
		return m.readAfter()
	case "d":
		c.kind, c.row = deletion, c.before
		c.incomplete = slices.ContainsFunc(c.row.Items, func(v record.Value) bool { return v.Kind == record.Unavailable })
		m.readMove(newKeyHeader)
	case "t":
		c.kind = truncation
	case "m":
		c.kind = nothing
	default:
		return m.notAnEnvelope(envelope)
	}
	return nil
}

func (m *Mapper) readAfter() error {
	c := &m.change
	if c.row.Kind == record.String && memberNamed(&m.scope.Source, "connector").Text == "mongodb" {
		return errors.New("these are MongoDB's changes, whose after is a document in a string; " +
			"docs/debezium.md, under MongoDB, has the settings that mirror the documents into jsonb")
	}
	if c.row.Kind != record.Object {
		return record.Rejectf(codeEnvelope, "the change has op %s, and its after is %s, not a row", m.scope.Op, c.row.Kind)
	}
	c.incomplete = markUnavailable(&c.row, &c.before)
	if m.scope.Op == "u" && c.before.Kind == record.Object {
		c.kind = update
	}
	m.readMove(oldKeyHeader)
	return nil
}

func (m *Mapper) notAnEnvelope(envelope *record.Value) error {
	switch {
	case m.config.Format.Value == format.JSON && hasConnectWrapper(envelope):
		return errors.New("the record has Kafka Connect's schema and payload around Debezium's envelope; set format.value: connect-json")
	case m.scope.Op != "":
		return record.Rejectf(codeEnvelope, "op %.20q is none of Debezium's r, c, u, d, t and m", m.scope.Op)
	}
	return record.Rejectf(codeEnvelope, "the value has no op, so is not Debezium's envelope; "+
		"leave heartbeat and schema-change topics out, and for rows that are already unwrapped set format.envelope: none")
}

func hasConnectWrapper(v *record.Value) bool {
	return len(v.Items) == 2 && v.Field("schema").Kind != record.Absent && v.Field("payload").Kind != record.Absent
}

// markUnavailable rids row of Debezium's markers, in a copy of its Items. Each
// becomes the value that before has, or else Unavailable, which makes the row
// incomplete.
func markUnavailable(row, before *record.Value) (incomplete bool) {
	copied, earlier := false, directory{object: before}
	for i := range row.Items {
		field := &row.Items[i]
		if !mayHoldMarker(field) || !isMarker(field) {
			continue
		}
		if !copied {
			*row, copied = record.ObjectValue(slices.Clone(row.Items)...), true
		}
		// Only a large value is ever left out, so a blank is not it.
		known := earlier.field(field.Name)
		if isBlank(&known) {
			known, incomplete = record.Value{Kind: record.Unavailable}, true
		}
		row.Items[i] = known.Named(field.Name)
	}
	return incomplete
}

func unavailable(what string) error {
	return rejects.RejectUnavailable(relation.UnavailableValue, what)
}

// isBlank reports whether v is what Debezium sends for a value that it lacks.
func isBlank(v *record.Value) bool {
	switch v.Kind {
	case record.Number:
		return strings.Trim(v.Text, "0.") == ""
	case record.String, record.Bytes, record.JSON:
		switch v.Text {
		case "", "{}", "AA==", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000Z", "00000000-0000-0000-0000-000000000000":
			return true
		}
		return false
	}
	return v.Int == 0 && len(v.Items) == 0
}
