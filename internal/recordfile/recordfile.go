// Package recordfile cuts a file of sample records, as people save one, into keys and values.
package recordfile

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lockstep/lockstep/transform/format"
)

// An Entry is one record of a file. A nil Key or Value is a Kafka null.
type Entry struct {
	// Line is where it starts, from 1.
	Line       int
	Key, Value []byte
}

// A Layout says how a file is cut.
type Layout struct {
	// Format is resolved.
	Format *format.Config
	// KeySeparator follows the key of a record that has one.
	KeySeparator string
	// OpensArray makes a file that is one JSON array stand for its elements.
	OpensArray bool
}

// Split returns the records of a file: one on each line, or on several where
// JSON is indented or CSV quotes a line break. What is malformed is still a record.
func (l Layout) Split(file []byte) ([]Entry, error) {
	name := l.Format.Value
	isJSON := name == format.JSON || name == format.ConnectJSON
	if isJSON || name == format.CSV || name == format.Text {
		var err error
		if file, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), file); err != nil {
			return nil, err
		}
		if !bytes.Contains(file, []byte("\n")) {
			file = bytes.ReplaceAll(file, []byte("\r"), []byte("\n")) // Lines may end in CR alone.
		}
	}
	text := string(file)
	switch {
	case isJSON && l.OpensArray && isArray(text):
		return elements(text), nil
	case isJSON:
		return l.cut(text, jsonLength), nil
	case name == format.CSV:
		return withoutHeader(l.cut(text, l.rowLength), &l.Format.CSV)
	}
	return l.cut(text, lineLength), nil
}

// cut takes length, which measures the value at the start of a text, up to a line's end.
func (l Layout) cut(text string, length func(text string) int) (entries []Entry) {
	for line := 1; text != ""; {
		end := lineLength(text)
		if strings.TrimSpace(text[:end]) != "" {
			entry, start := Entry{Line: line}, 0
			if key, found := l.keyAt(text); found {
				entry.Key, start = orNull(strings.TrimSpace(key)), len(key)+len(l.KeySeparator)
				start += indentation(text[start:])
			}
			end = start + length(text[start:])
			value := strings.TrimRight(text[start:end], "\r\n")
			if start > 0 {
				value = strings.TrimRight(value, " ")
			}
			entry.Value = orNull(value)
			entries = append(entries, entry)
		}
		line += strings.Count(text[:end], "\n")
		text = text[end:]
	}
	return entries
}

// keyAt returns what precedes the separator. One inside a JSON key or value does not count.
func (l Layout) keyAt(text string) (key string, found bool) {
	if l.KeySeparator == "" {
		return "", false
	}
	start := documentLength(text)
	i := strings.Index(text[start:start+lineLength(text[start:])], l.KeySeparator)
	if i < 0 {
		return "", false
	}
	return text[:start+i], true
}

// lineLength includes the line break.
func lineLength(text string) int {
	if i := strings.IndexByte(text, '\n'); i >= 0 {
		return i + 1
	}
	return len(text)
}

func indentation(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

func orNull(text string) []byte {
	if text == "NULL" {
		return nil
	}
	return append([]byte{}, text...) // Zero bytes are not a null.
}
