package recordfile

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	row "github.com/lockstep/lockstep/internal/decode/csv"
	"github.com/lockstep/lockstep/transform/format"
)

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
