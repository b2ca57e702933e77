package logical

import (
	"strconv"

	"github.com/lockstep/lockstep/record"
)

// What Debezium sends for a value that it does not have, in each spelling.
const (
	marker       = "__debezium_unavailable_value"
	markerBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
	markerHex    = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"
	markerUUID   = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
	markerHstore = `{"` + marker + `":"` + marker + `"}`
)

// IsUnavailable reports whether v is Debezium's marker, in any shape.
func IsUnavailable(v record.Value) bool {
	switch v.Kind {
	case record.String, record.JSON:
		return v.Text == marker || v.Text == markerBase64 || v.Text == markerHex || v.Text == markerHstore
	case record.Bytes:
		return v.Text == marker
	case record.Object:
		return len(v.Items) == 1 && v.Items[0].Name == marker && v.Items[0].Text == marker
	case record.Array:
		if len(v.Items) != 1 {
			return spellsMarker(v.Items)
		}
		only := &v.Items[0]
		return only.Items == nil && (only.Text == markerUUID || IsUnavailable(*only))
	default:
		return false
	}
}

// spellsMarker reports whether elements are the marker's bytes, as integers or days.
func spellsMarker(elements []record.Value) bool {
	if len(elements) != len(marker) {
		return false
	}
	for i := range elements {
		element, want := &elements[i], int64(marker[i])
		isInt := (element.Kind == record.Int || element.Kind == record.Date) && element.Int == want
		if !isInt && (element.Kind != record.Number || element.Text != strconv.FormatInt(want, 10)) {
			return false
		}
	}
	return true
}
