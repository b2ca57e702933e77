// Package valuetext writes a [record.Value] as text or JSON, and reads times and booleans from text.
package valuetext

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unsafe"

	"github.com/lockstep/lockstep/record"
)

// AppendJSON appends v as JSON, exactly: its source text if it has one. Times
// are strings in RFC 3339, bytes in base64, and NaN and the infinities by name.
// An Absent member is left out; elsewhere Absent and Unavailable are null.
// A JSON document is copied as it is: check it first, with [EveryDocument].
func AppendJSON(dst []byte, v record.Value) []byte {
	switch v.Kind {
	case record.Absent, record.Null, record.Unavailable:
		return append(dst, "null"...)
	case record.Bool, record.Int, record.JSON:
		return appendScalar(dst, &v)
	case record.Number:
		if v.Text == "NaN" || v.Text == "Infinity" || v.Text == "-Infinity" {
			return appendQuoted(dst, v.Text)
		}
		return append(dst, v.Text...)
	case record.String:
		return appendQuoted(dst, v.Text)
	case record.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.Text)), '"')
	case record.Object, record.Array:
		return appendItems(dst, &v)
	default:
		return append(appendScalar(append(dst, '"'), &v), '"')
	}
}

// AppendText appends a scalar's plain text, and an object or an array as JSON.
// Bytes are appended as they are, so need not be UTF-8. Absent, Null and
// Unavailable have no text.
func AppendText(dst []byte, v record.Value) []byte {
	if v.Kind == record.Object || v.Kind == record.Array {
		return appendItems(dst, &v)
	}
	return appendScalar(dst, &v)
}

// EveryDocument reports whether valid holds for each JSON document that
// [AppendJSON] would copy from v. Only a producer's word makes those JSON, and a
// malformed one could add members to the object around it.
func EveryDocument(v *record.Value, valid func(text string) bool) bool {
	if v.Text != "" || v.Kind == record.JSON {
		return v.Kind != record.JSON || valid(v.Text)
	}
	for i := range v.Items {
		if !EveryDocument(&v.Items[i], valid) {
			return false
		}
	}
	return true
}

func appendScalar(dst []byte, v *record.Value) []byte {
	switch v.Kind {
	case record.Absent, record.Null, record.Unavailable:
		return dst
	case record.Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case record.Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case record.Date, record.Time, record.Timestamp, record.Duration:
		return appendTemporal(dst, v)
	default:
		return append(dst, v.Text...)
	}
}

func appendItems(dst []byte, v *record.Value) []byte {
	if v.Text != "" {
		return append(dst, v.Text...)
	}
	brackets := "[]"
	if v.Kind == record.Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	for i := range v.Items {
		item := &v.Items[i]
		if v.Kind == record.Object && item.Kind == record.Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.Kind == record.Object {
			dst = append(appendQuoted(dst, item.Name), ':')
		}
		dst = AppendJSON(dst, *item)
	}
	return append(dst, brackets[1])
}

func appendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plain := 0
	for i := range len(s) {
		b := s[i]
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		dst = append(dst, s[plain:i]...)
		plain = i + 1
		switch b {
		case '"', '\\':
			dst = append(dst, '\\', b)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
	}
	return append(append(dst, s[plain:]...), '"')
}

// Borrow views b as a string without copying. b must never change afterwards,
// which holds for the bytes of a [record.Record].
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// View lends s to a function that only reads it.
func View(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// boolWords has false and true by turns.
var boolWords = [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y", "off", "on"}

// ParseBool reads the words that Postgres has for a boolean, in any case.
func ParseBool(text string) (b, ok bool) {
	text = strings.TrimSpace(text)
	for i, word := range boolWords {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return i%2 == 1, true
		}
	}
	return false, false
}
