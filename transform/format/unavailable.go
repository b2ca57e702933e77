package format

import (
	"strconv"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/internal/logical"
)

// The marker's other spellings.
const (
	markerBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
	markerHex    = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"
	markerUUID   = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
	markerHstore = `{"` + logical.Marker + `":"` + logical.Marker + `"}`
)

// IsUnavailable reports whether v is the marker that Debezium sends for a
// column whose value it does not have, in the shape of any column type, with
// or without a schema.
func IsUnavailable(v record.Value) bool {
	switch v.Kind {
	case record.String, record.JSON:
		return v.Text == logical.Marker || v.Text == markerBase64 || v.Text == markerHex || v.Text == markerHstore
	case record.Bytes:
		return v.Text == logical.Marker
	case record.Object:
		return len(v.Items) == 1 && v.Items[0].Name == logical.Marker && v.Items[0].Text == logical.Marker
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

// spellsMarker reports whether elements are the marker's bytes, as integers.
func spellsMarker(elements []record.Value) bool {
	if len(elements) != len(logical.Marker) {
		return false
	}
	for i := range elements {
		element, want := &elements[i], int64(logical.Marker[i])
		isInt := element.Kind == record.Int && element.Int == want
		if !isInt && (element.Kind != record.Number || element.Text != strconv.FormatInt(want, 10)) {
			return false
		}
	}
	return true
}
