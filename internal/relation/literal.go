package relation

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// appendPart appends v as a quoted part of an array, a range or a composite.
func (c *Codec) appendPart(dst []byte, v *record.Value) ([]byte, error) {
	dst = append(dst, '"')
	start := len(dst)
	dst, err := c.Append(dst, v)
	if err != nil {
		return nil, err
	}
	text := Cell(dst[start:]).Bytes()
	if c.family <= moneyFamily {
		// A part goes through the same checks as a column, and then back to text.
		text = c.appendLiteral(dst, text)[len(dst):]
	}
	dst = append(dst[:start], text...)
	return closeQuote(dst, start), nil
}

// closeQuote escapes the text at dst[start:], and ends it.
func closeQuote(dst []byte, start int) []byte {
	if bytes.ContainsAny(dst[start:], `"\`) {
		text := bytes.Clone(dst[start:])
		dst = dst[:start]
		for _, b := range text {
			if b == '"' || b == '\\' {
				dst = append(dst, '\\')
			}
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// appendLiteral writes a binary cell as input text that means the same whatever
// the session's TimeZone, DateStyle and IntervalStyle.
func (c *Codec) appendLiteral(dst, cell []byte) []byte {
	switch c.family {
	case integerFamily:
		return strconv.AppendInt(dst, readSized(cell), 10)
	case floatFamily:
		return strconv.AppendFloat(dst, readFloat(cell), 'g', -1, 8*len(cell))
	case numericFamily:
		return numeric(cell).appendLiteral(dst)
	case moneyFamily:
		return numeric(cell).appendMoneyLiteral(dst)
	case boolFamily:
		return strconv.AppendBool(dst, cell[0] != 0)
	case uuidFamily:
		return hex.AppendEncode(dst, cell)
	case byteaFamily:
		return hex.AppendEncode(append(dst, `\x`...), cell)
	case jsonFamily:
		return append(dst, bytes.TrimPrefix(cell, []byte{jsonbVersion})...)
	case dateFamily, timestampFamily:
		return appendDatedLiteral(dst, readSized(cell), c.family == dateFamily)
	case timeFamily:
		return appendTimeLiteral(dst, cell)
	case intervalFamily:
		// A sign on every term stops the SQL standard's style from spreading the first.
		micros := readSized(cell[:8])
		return fmt.Appendf(dst, "%+d mons %+d days %+d hours %+d mins %+d us", readSized(cell[12:]), readSized(cell[8:12]),
			micros/record.MicrosPerHour, micros/record.MicrosPerMinute%60, micros%record.MicrosPerMinute)
	default:
		return append(dst, cell...)
	}
}

// appendDatedLiteral writes n days, or else n microseconds, from Postgres's epoch.
func appendDatedLiteral(dst []byte, n int64, days bool) []byte {
	switch {
	case n == math.MaxInt64 || days && n == math.MaxInt32:
		return append(dst, "infinity"...)
	case n == math.MinInt64 || days && n == math.MinInt32:
		return append(dst, "-infinity"...)
	}
	m, layout := valuetext.Moment{Days: n}, "-01-02"
	if !days {
		m, layout = valuetext.MomentAt(n, 0), "-01-02 15:04:05.999999+00"
	}
	t := time.Date(2000, time.January, 1+int(m.Days), 0, 0, 0, 0, time.UTC).Add(time.Duration(m.Micros) * time.Microsecond)
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	return append(t.AppendFormat(fmt.Appendf(dst, "%04d", year), layout), era...)
}

func appendTimeLiteral(dst, cell []byte) []byte {
	dst = valuetext.AppendText(dst, record.Value{Kind: record.Time, Int: readSized(cell[:8])})
	if len(cell) == 8 {
		return dst
	}
	sign, west := byte('-'), readSized(cell[8:])
	if west <= 0 {
		sign, west = '+', -west
	}
	return valuetext.AppendText(append(dst, sign), record.Value{Kind: record.Time, Int: west * record.MicrosPerSecond})
}

// spaces are what Postgres skips around the parts of a literal.
const spaces = " \t\n\r\v\f"

// A literalScanner reads Postgres's text for an array, a range or a composite.
// The server could, but would read the times in it by the session's settings.
type literalScanner struct{ rest string }

func (s *literalScanner) skipSpace() { s.rest = strings.TrimLeft(s.rest, spaces) }

func (s *literalScanner) take(token string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, token)
	return found
}

// takeWord is take for a keyword, in any case.
func (s *literalScanner) takeWord(word string) bool {
	found := len(s.rest) >= len(word) && strings.EqualFold(s.rest[:len(word)], word)
	return found && s.take(s.rest[:len(word)])
}

// list reads parts in braces, and the space around them.
func (s *literalScanner) list(separator string, part func() (ok bool)) bool {
	defer s.skipSpace()
	s.skipSpace()
	if !s.take("{") {
		return false
	}
	s.skipSpace()
	if s.take("}") {
		return true
	}
	for part() {
		if !s.take(separator) {
			return s.take("}")
		}
	}
	return false
}

// field reads a range's bound or a composite's attribute, up to one of stops.
// Nothing at all is Null.
func (s *literalScanner) field(stops string) (v record.Value, ok bool) {
	var text []byte
	quoted := false
	for i := 0; i < len(s.rest); i++ {
		b := s.rest[i]
		switch {
		case !quoted && strings.IndexByte(stops, b) >= 0:
			s.rest = s.rest[i:]
			if i == 0 {
				return record.NullValue(), true
			}
			return record.StringValue(valuetext.Borrow(text)), true
		case i+1 < len(s.rest) && (b == '\\' || quoted && b == '"' && s.rest[i+1] == '"'):
			i++
			text = append(text, s.rest[i])
		case b == '"':
			quoted = !quoted
		default:
			text = append(text, b)
		}
	}
	return record.Value{}, false
}

// literalPart returns a part of a literal as c should read it: in a literal, a
// json value is written as its document.
func (c *Codec) literalPart(v record.Value) record.Value {
	if v.Kind == record.String && c.family == jsonFamily {
		v.Kind = record.JSON
	}
	return v
}

func isNull(v *record.Value) bool { return v.Kind == record.Null || v.Kind == record.Absent }
