// Package plain reads a whole key or value as one string, or as bytes.
package plain

import (
	"unicode/utf8"

	"github.com/lockstep/lockstep/record"
)

// Text borrows data as a String, exactly as it is.
func Text(data []byte) (record.Value, error) {
	if !utf8.Valid(data) {
		return record.Value{}, record.Rejectf("invalid_text", "the text is not UTF-8: have the producer write UTF-8, or use the format bytes")
	}
	return record.StringValue(record.Borrow(data)), nil
}

// Bytes borrows data as Bytes.
func Bytes(data []byte) (record.Value, error) {
	return record.Value{Kind: record.Bytes, Text: record.Borrow(data)}, nil
}
