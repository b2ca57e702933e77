// Package json reads JSON text as values. Numbers stay digits, and strings
// without escapes borrow the text.
package json

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"io"
	"math/bits"
	"strings"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/internal/arena"
	"github.com/lockstep/lockstep/transform/format/internal/fault"
)

const code = "invalid_json"

// Parse reads one JSON document into a value that may be kept whole.
func Parse(text string) (record.Value, error) { return new(Parser).Parse([]byte(text)) }

// A Parser reads one document after another without allocating. The zero
// Parser is ready; it must not be copied, or shared between goroutines.
//
// jsontext checks the whole document, and the Parser then cuts it into values.
// That takes a fifth less time than asking jsontext for each token.
type Parser struct {
	checker jsontext.Decoder
	input   bytes.Buffer
	arena   arena.Arena
	names   nameSet

	// text is valid JSON, so nothing that cuts it checks the syntax or the end.
	text       string
	hasEscapes bool
}

// Parse reads data, which must never change afterwards. The value's Items last
// until the next call. Every error is a [record.Reject].
func (p *Parser) Parse(data []byte) (v record.Value, err error) {
	data = bytes.TrimPrefix(data, []byte(fault.ByteOrderMark))
	// jsontext reads a bytes.Buffer in place. Its own search for repeated names
	// copies every name, which ours need not.
	p.input = *bytes.NewBuffer(data)
	p.checker.Reset(&p.input, jsontext.AllowDuplicateNames(true))
	document, err := p.checker.ReadValue()
	if err != nil {
		return record.Value{}, malformed(err)
	}
	if rest := p.checker.UnreadBuffer(); len(rest) > 0 && len(bytes.TrimLeft(rest, " \t\r\n")) > 0 {
		return record.Value{}, record.Rejectf(code, "text follows the JSON document after byte %d: send one document in each record", len(data)-len(rest))
	}
	p.text, p.hasEscapes = record.Borrow(document), bytes.IndexByte(document, '\\') >= 0
	p.arena.Reset(len(document))
	if _, err := p.value(&v, 0, 0); err != nil {
		return record.Value{}, err
	}
	return v, nil
}

// value fills v from the value that begins at start, and returns where it ends.
func (p *Parser) value(v *record.Value, start, depth int) (end int, err error) {
	switch text := p.text; text[start] {
	case '"':
		v.Kind = record.String
		v.Text, end = p.quoted(start)
	case '{':
		return p.container(v, record.Object, start, depth)
	case '[':
		return p.container(v, record.Array, start, depth)
	case 'n':
		v.Kind, end = record.Null, start+len("null")
	case 't':
		v.Kind, v.Int, end = record.Bool, 1, start+len("true")
	case 'f':
		v.Kind, end = record.Bool, start+len("false")
	default:
		for end = start + 1; end < len(text) && inNumber(text[end]); {
			end++
		}
		v.Kind, v.Text = record.Number, text[start:end]
	}
	return end, nil
}

func (p *Parser) container(v *record.Value, kind record.Kind, start, depth int) (end int, err error) {
	list, err := p.arena.Open(depth)
	if err != nil {
		return 0, err
	}
	text := p.text
	at := nextToken(text, start+1)
	for ; text[at] != '}' && text[at] != ']'; at = nextToken(text, at) {
		item, err := list.Add()
		if err != nil {
			return 0, err
		}
		if kind == record.Object {
			item.Name, at = p.quoted(at)
			at = nextToken(text, at)
		}
		if at, err = p.value(item, at, depth+1); err != nil {
			return 0, err
		}
	}
	v.Kind, v.Text, v.Items = kind, text[start:at+1], list.Items()
	if kind == record.Object {
		if name, found := p.names.repeated(v.Items); found {
			return 0, record.Rejectf(code, "the object at byte %d has the name %.64q twice: send each name once", start, name)
		}
	}
	return at + 1, nil
}

func inNumber(c byte) bool {
	return c-'0' <= 9 || c == '.' || c == 'e' || c == 'E' || c == '-' || c == '+'
}

func nextToken(text string, at int) int {
	for c := text[at]; c == ':' || c == ',' || c <= ' '; c = text[at] {
		at++
	}
	return at
}

// quoted returns the string whose quote is at start, and where it ends.
func (p *Parser) quoted(start int) (s string, end int) {
	s = p.text[start+1:]
	length := indexQuote(s)
	if !p.hasEscapes || strings.IndexByte(s[:length], '\\') < 0 {
		return s[:length], start + length + 2
	}
	// A quote is escaped if an odd number of backslashes leads up to it.
	for (length-len(strings.TrimRight(s[:length], `\`)))%2 == 1 {
		length += 1 + indexQuote(s[length+1:])
	}
	end = start + length + 2
	// The string is valid, so this cannot fail.
	unescaped, _ := jsontext.AppendUnquote(make([]byte, 0, end-start), p.text[start:end])
	return record.Borrow(unescaped), end
}

// indexQuote finds the first quote, which is there. Most strings are short, and
// testing eight bytes as one word costs less than a call to IndexByte.
func indexQuote(s string) int {
	const ones, short = 0x0101010101010101, 16
	at := 0
	for ; at < short && at+8 <= len(s); at += 8 {
		word := binary.LittleEndian.Uint64([]byte(s[at:at+8])) ^ '"'*ones
		if zeros := (word - ones) &^ word & (0x80 * ones); zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	return at + strings.IndexByte(s[at:], '"')
}

func malformed(err error) error {
	if errors.Is(err, io.EOF) {
		return record.Rejectf(code, "there is no JSON document, only zero bytes or white space: a tombstone must be a Kafka null")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return record.Rejectf(code, "the JSON document ends early: send each whole in one record, not one line of it")
	}
	cause := strings.TrimPrefix(err.Error(), "jsontext: ")
	return record.Rejectf(code, "not JSON in UTF-8: %.300s", strings.ToValidUTF8(cause, "?"))
}
