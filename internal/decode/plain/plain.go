// Package plain reads a whole key or value as one string, or as bytes.
package plain

import (
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// Text borrows data as a String, exactly as it is.
func Text(v *record.Value, data []byte) error {
	if !utf8.Valid(data) {
		return record.Rejectf("invalid_text", "the text is not UTF-8: have the producer write UTF-8, or use the format bytes")
	}
	v.Kind, v.Text = record.String, valuetext.Borrow(data)
	return nil
}

// Bytes borrows data as Bytes.
func Bytes(v *record.Value, data []byte) error {
	v.Kind, v.Text = record.Bytes, valuetext.Borrow(data)
	return nil
}
