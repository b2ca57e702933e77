package logical

import (
	"strconv"
	"strings"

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
func IsUnavailable(v *record.Value) bool {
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
		return only.Items == nil && (only.Text == markerUUID || IsUnavailable(only))
	default:
		return false
	}
}

// spellsMarker reports whether elements are the marker's bytes, as numbers or
// as whatever their schema made of those.
func spellsMarker(elements []record.Value) bool {
	if len(elements) != len(marker) {
		return false
	}
	for i := range elements {
		if !counts(&elements[i], int64(marker[i])) {
			return false
		}
	}
	return true
}

// counts reports whether v is n, in any unit that a schema can give it.
func counts(v *record.Value, n int64) bool {
	switch v.Kind {
	case record.Int, record.Date:
		return v.Int == n
	case record.Time, record.Timestamp, record.Duration:
		if v.Int == 0 {
			return int64(v.Nanos) == n
		}
		return v.Nanos == 0 && (v.Int == n || v.Int == n*int64(Millis/Micros))
	case record.Number:
		whole, fraction, _ := strings.Cut(v.Text, ".")
		return whole == strconv.FormatInt(n, 10) && strings.Trim(fraction, "0") == ""
	default:
		return false
	}
}
