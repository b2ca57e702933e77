package mapping

import (
	"slices"

	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

// hideMarkers makes Unavailable each part that is Debezium's marker, in a row
// that came without the envelope, and reports whether there was one. A transform
// that flattens the envelope leaves the markers in, and may nest the row.
func hideMarkers(row *record.Value) (incomplete bool) {
	if !hasMarker(row) {
		return false
	}
	*row = replaceParts(*row, func(part record.Value) (record.Value, bool) {
		return record.Value{Kind: record.Unavailable, Name: part.Name, Items: []record.Value{part}}, isMarker(&part)
	})
	return true
}

// withMarkers undoes hideMarkers in the parts of a document.
func withMarkers(document record.Value) record.Value {
	return replaceParts(document, func(part record.Value) (record.Value, bool) {
		if part.Kind == record.Unavailable && len(part.Items) == 1 {
			return part.Items[0], true
		}
		return part, false
	})
}

func isMarker(v *record.Value) bool { return v.Kind == record.Unavailable || logical.IsUnavailable(v) }

// mayHoldMarker is false for most values, and takes no call.
func mayHoldMarker(v *record.Value) bool {
	const shortestMarker = 28
	return len(v.Text) >= shortestMarker || v.Kind >= record.Object
}

func hasMarker(v *record.Value) bool {
	parts := v.Items
	for i := range parts {
		if part := &parts[i]; mayHoldMarker(part) && (isMarker(part) || len(part.Items) > 0 && hasMarker(part)) {
			return true
		}
	}
	return false
}

// replaceParts copies v, with what replace gives for each part that it takes.
func replaceParts(v record.Value, replace func(part record.Value) (record.Value, bool)) record.Value {
	if len(v.Items) == 0 {
		return v
	}
	v.Text, v.Items = "", slices.Clone(v.Items)
	for i, part := range v.Items {
		if replacement, taken := replace(part); taken {
			v.Items[i] = replacement
		} else {
			v.Items[i] = replaceParts(part, replace)
		}
	}
	return v
}
