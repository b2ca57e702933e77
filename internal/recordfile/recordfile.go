// Package recordfile cuts a file of sample records, as people save one, into keys and values.
package recordfile

import (
	"bytes"
	"encoding/csv"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	row "github.com/lockstep/lockstep/internal/decode/csv"
	"github.com/lockstep/lockstep/transform/format"
)

// An Entry is one record of a file. A nil Key or Value is a Kafka null.
type Entry struct {
	// Line is where it starts, from 1.
	Line       int
	Key, Value []byte
}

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

// lenient leaves a record's faults to its decoder, which names them.
func lenient(text string) *jsontext.Decoder {
	return jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// documentLength measures the object or array that starts on the first line. It is 0 if there is none.
func documentLength(text string) int {
	if first := strings.TrimLeft(text, " \t"); !strings.HasPrefix(first, "{") && !strings.HasPrefix(first, "[") {
		return 0
	}
	decoder := lenient(text)
	if decoder.SkipValue() != nil {
		return 0
	}
	return int(decoder.InputOffset())
}

// jsonLength keeps a malformed document in one piece as far as its indentation shows.
func jsonLength(text string) int {
	if end := documentLength(text); end > 0 {
		return end + lineLength(text[end:])
	}
	end := lineLength(text)
	for end < len(text) && strings.ContainsAny(text[end:end+1], " \t}]") {
		end += lineLength(text[end:])
	}
	return end
}

func isArray(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "[") && documentLength(text) == len(text)
}

// elements takes a text for which isArray holds.
func elements(text string) (entries []Entry) {
	decoder := lenient(text)
	_, err := decoder.ReadToken()
	line, counted := 1, 0
	for err == nil && decoder.PeekKind() != ']' {
		var element jsontext.Value
		element, err = decoder.ReadValue()
		start := int(decoder.InputOffset()) - len(element)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		entries = append(entries, Entry{Line: line, Value: element.Clone()})
	}
	return entries
}

func csvReader(text string, c *format.CSVConfig) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, _ = utf8.DecodeRuneInString(c.Delimiter)
	return reader
}

func (l Layout) rowLength(text string) int {
	end := lineLength(text)
	if strings.Contains(text[:end], `"`) {
		reader := csvReader(text, &l.Format.CSV)
		if _, err := reader.Read(); err == nil {
			return int(reader.InputOffset())
		}
	}
	return end
}

// withoutHeader drops what a spreadsheet adds to the rows: empty ones, the
// header, and titles above it.
func withoutHeader(entries []Entry, c *format.CSVConfig) (rows []Entry, err error) {
	hasOnlyTitles := true
	for _, entry := range entries {
		fields, malformed := csvReader(string(entry.Value), c).Read()
		if malformed != nil {
			fields = nil // It is for the decoder to reject.
		}
		filled, named, placed := tally(fields, c.Columns)
		switch {
		case len(fields) > 1 && filled == 0 && entry.Key == nil:
		case hasOnlyTitles && 2*named > min(len(fields), len(c.Columns)):
			if placed < named || len(fields) != len(c.Columns) {
				return nil, fmt.Errorf("line %d is a header of %q, but a record has no header, and its fields are taken in the order of "+
					"format.csv.columns, %q: make the two agree", entry.Line, fields, c.Columns)
			}
			rows, hasOnlyTitles = nil, false
		default:
			rows, hasOnlyTitles = append(rows, entry), hasOnlyTitles && filled == 1 && len(c.Columns) > 1
		}
	}
	return rows, nil
}

// tally counts the fields that are not empty, those that name a column, and those that name their own.
func tally(fields, columns []string) (filled, named, placed int) {
	for i, field := range fields {
		if field == "" {
			continue
		}
		filled++
		if slices.ContainsFunc(columns, func(column string) bool { return row.Names(field, column) }) {
			named++
		}
		if i < len(columns) && row.Names(field, columns[i]) {
			placed++
		}
	}
	return filled, named, placed
}
