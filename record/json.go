package record

import (
	"encoding/base64"
	"strconv"
)

// AppendJSON appends v as JSON, exactly: its source text if it has one. Times
// are strings in RFC 3339, bytes in base64, and NaN and the infinities by name.
// An Absent member is left out; elsewhere Absent and Unavailable are null.
// A JSON document is copied as it is: check it first, with [Value.EveryDocument].
func AppendJSON(dst []byte, v Value) []byte {
	switch v.Kind {
	case Absent, Null, Unavailable:
		return append(dst, "null"...)
	case Bool, Int, JSON:
		return appendScalar(dst, &v)
	case Number:
		if v.Text == "NaN" || v.Text == "Infinity" || v.Text == "-Infinity" {
			return appendQuoted(dst, v.Text)
		}
		return append(dst, v.Text...)
	case String:
		return appendQuoted(dst, v.Text)
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.Text)), '"')
	case Object, Array:
		return appendItems(dst, &v)
	default:
		return append(appendScalar(append(dst, '"'), &v), '"')
	}
}

// AppendText appends a scalar's plain text, and an object or an array as JSON.
// Bytes are appended as they are, so need not be UTF-8. Absent, Null and
// Unavailable have no text.
func AppendText(dst []byte, v Value) []byte {
	if v.Kind == Object || v.Kind == Array {
		return appendItems(dst, &v)
	}
	return appendScalar(dst, &v)
}

// EveryDocument reports whether valid holds for each JSON document that
// [AppendJSON] would copy from v. Only a producer's word makes those JSON, and a
// malformed one could add members to the object around it.
func (v *Value) EveryDocument(valid func(text string) bool) bool {
	if v.Text != "" || v.Kind == JSON {
		return v.Kind != JSON || valid(v.Text)
	}
	for i := range v.Items {
		if !v.Items[i].EveryDocument(valid) {
			return false
		}
	}
	return true
}

func appendScalar(dst []byte, v *Value) []byte {
	switch v.Kind {
	case Absent, Null, Unavailable:
		return dst
	case Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case Date, Time, Timestamp, Duration:
		return appendTemporal(dst, v)
	default:
		return append(dst, v.Text...)
	}
}

func appendItems(dst []byte, v *Value) []byte {
	if v.Text != "" {
		return append(dst, v.Text...)
	}
	brackets := "[]"
	if v.Kind == Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	for i := range v.Items {
		item := &v.Items[i]
		if v.Kind == Object && item.Kind == Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.Kind == Object {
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
