// Package csv reads one row of delimited text, quoted as RFC 4180 says, as an
// object of strings.
package csv

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

const code = "invalid_csv"

// A Parser reads one row after another, in one goroutine.
type Parser struct {
	delimiter rune
	nullText  string
	row       []record.Value
	fields    []string // room for a row's, as they are written
	input     bytes.Reader
	buffer    *bufio.Reader
}

// NewParser returns a Parser for rows of these columns. An unquoted field that
// is empty, or is nullText, is null.
func NewParser(columns []string, delimiter rune, nullText string) *Parser {
	p := &Parser{delimiter: delimiter, nullText: nullText, row: make([]record.Value, len(columns)), fields: make([]string, len(columns))}
	for i, name := range columns {
		p.row[i].Name = name
	}
	p.buffer = bufio.NewReader(&p.input)
	return p
}

// Parse fills v, which is Absent, from data, which must never change. The value's Items last
// until the next call. Every error is a [record.Reject].
func (p *Parser) Parse(v *record.Value, data []byte) error {
	data = bytes.Trim(bytes.TrimPrefix(data, []byte(fault.ByteOrderMark)), "\r\n")
	fields, err := p.split(data)
	if err != nil {
		return err
	}
	if len(fields) != len(p.row) {
		return record.Rejectf(code, "expected %d fields, one for each of the columns in format.csv, and found %d: %s",
			len(p.row), len(fields), p.remedy(data, len(fields)))
	}
	for i, field := range fields {
		cell := &p.row[i]
		switch {
		case field == "" || field == p.nullText:
			cell.Kind, cell.Text = record.Null, ""
		case field[0] == '"':
			cell.Kind, cell.Text = record.String, strings.ReplaceAll(field[1:len(field)-1], `""`, `"`)
		case strings.Contains(field, "\r"):
			return severalRows()
		default:
			cell.Kind, cell.Text = record.String, field
		}
	}
	if !slices.ContainsFunc(p.row, differsFromName) {
		return record.Rejectf(code, "this is a header line, not a row: have the producer leave it out")
	}
	v.Kind, v.Items = record.Object, p.row
	return nil
}

// split returns each field as it is written. The strings of encoding/csv would
// not show which were quoted, and have each CRLF changed to LF.
func (p *Parser) split(data []byte) ([]string, error) {
	text := valuetext.Borrow(data)
	if !utf8.ValidString(text) || fault.IsUTF16(data) {
		return nil, record.Rejectf(code, "the row is not UTF-8: have the producer write UTF-8")
	}
	if strings.Count(text, string(p.delimiter)) > arena.MaxValues {
		return nil, record.Rejectf(code, "the row has more than %d delimiters: send one row in each record", arena.MaxValues)
	}
	if text != "" && !strings.Contains(text, `"`) && !strings.Contains(text, "\n") {
		// Most rows have no quotes, and a csv.Reader for each costs more than all the rest.
		return slices.AppendSeq(p.fields[:0], strings.SplitSeq(text, string(p.delimiter))), nil
	}
	p.input.Reset(data)
	p.buffer.Reset(&p.input)
	reader := csv.NewReader(p.buffer)
	reader.Comma = p.delimiter
	fields, err := reader.Read()
	switch {
	case errors.Is(err, io.EOF):
		return nil, record.Rejectf(code, "there is no row, only zero bytes or line breaks: a tombstone must be a Kafka null")
	case err != nil:
		return nil, record.Rejectf(code, "%v: quote whole fields, double the quotes inside them, and check format.csv.delimiter", err)
	case reader.InputOffset() < int64(len(data)):
		return nil, severalRows()
	}
	start, line, lineStart := 0, 1, 0
	for i := range len(fields) - 1 {
		nextLine, column := reader.FieldPos(i + 1)
		for ; line < nextLine; line++ {
			lineStart += strings.IndexByte(text[lineStart:], '\n') + 1
		}
		next := lineStart + column - 1
		fields[i], start = text[start:next-utf8.RuneLen(p.delimiter)], next
	}
	fields[len(fields)-1] = text[start:]
	return fields, nil
}

func (p *Parser) remedy(data []byte, found int) string {
	for _, other := range ",;\t|" {
		if other != p.delimiter && bytes.Count(data, []byte{byte(other)}) == len(p.row)-1 && len(p.row) > 1 {
			return "set format.csv.delimiter to " + strconv.Quote(string(other))
		}
	}
	if found == len(p.row)+1 && bytes.HasSuffix(data, []byte(string(p.delimiter))) {
		return "drop the delimiter at the end of the row, or list one more column and exclude it"
	}
	if found > len(p.row) {
		return "quote a field that holds the delimiter, or list every column"
	}
	return "send every field, even an empty one"
}

func severalRows() error {
	return record.Rejectf(code,
		"the record has several lines: send one row in each record, with no header line, and quote a field that holds a line break")
}

func differsFromName(cell record.Value) bool {
	return cell.Kind == record.Null || !Names(cell.Text, cell.Name)
}

// Names reports whether a header's field names a column. It ignores case and
// punctuation, so "Order ID" is order_id.
func Names(field, column string) bool {
	isPunctuation := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for {
		field, column = strings.TrimLeftFunc(field, isPunctuation), strings.TrimLeftFunc(column, isPunctuation)
		if field == "" || column == "" {
			return field == column
		}
		_, n := utf8.DecodeRuneInString(field)
		_, m := utf8.DecodeRuneInString(column)
		if !strings.EqualFold(field[:n], column[:m]) {
			return false
		}
		field, column = field[n:], column[m:]
	}
}
