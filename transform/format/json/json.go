// Package json reads JSON text as values. Numbers stay digits, and strings
// without escapes borrow the text.
package json

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/internal/arena"
	"github.com/lockstep/lockstep/transform/format/internal/fault"
)

const code = "invalid_json"

// Parse reads one JSON document into a value that may be kept whole.
func Parse(text string) (record.Value, error) { return new(Parser).Parse([]byte(text)) }

// A Parser reads one document after another without allocating. The zero
// Parser is ready; it must not be copied, or shared between goroutines.
type Parser struct {
	tokens jsontext.Decoder
	input  bytes.Buffer
	arena  arena.Arena

	data []byte
	// data[start:end] is the last token.
	start, end int
	hasEscapes bool
}

// Parse reads data, which must never change afterwards. The value's Items last
// until the next call. Every error is a [record.Reject].
func (p *Parser) Parse(data []byte) (record.Value, error) {
	data = bytes.TrimPrefix(data, []byte(fault.ByteOrderMark))
	p.data, p.end = data, 0
	p.hasEscapes = bytes.IndexByte(data, '\\') >= 0
	p.arena.Reset(len(data))
	// jsontext reads a bytes.Buffer in place. Its own search for repeated names
	// copies every name, which ours need not.
	p.input = *bytes.NewBuffer(data)
	p.tokens.Reset(&p.input, jsontext.AllowDuplicateNames(true))

	var v record.Value
	if err := p.next(); err != nil {
		return record.Value{}, err
	}
	if err := p.value(&v, 0); err != nil {
		return record.Value{}, err
	}
	for i := p.end; i < len(data); i++ {
		if !isSpace(data[i]) {
			return record.Value{}, record.Rejectf(code, "text follows the JSON document at byte %d: send one document in each record", i)
		}
	}
	return v, nil
}

// next moves to the next token.
func (p *Parser) next() error {
	if _, err := p.tokens.ReadToken(); err != nil {
		return malformed(err)
	}
	start := p.end
	for c := p.data[start]; c == ':' || c == ',' || c <= ' '; c = p.data[start] {
		start++
	}
	p.start, p.end = start, int(p.tokens.InputOffset())
	return nil
}

// value reads into v the value that starts at the last token.
func (p *Parser) value(v *record.Value, depth int) error {
	switch p.data[p.start] {
	case '"':
		v.Kind, v.Text = record.String, p.unquoted()
	case '{':
		return p.container(v, record.Object, depth)
	case '[':
		return p.container(v, record.Array, depth)
	case 'n':
		v.Kind = record.Null
	case 't':
		v.Kind, v.Int = record.Bool, 1
	case 'f':
		v.Kind = record.Bool
	default:
		v.Kind, v.Text = record.Number, record.Borrow(p.data[p.start:p.end])
	}
	return nil
}

func (p *Parser) container(v *record.Value, kind record.Kind, depth int) error {
	list, err := p.arena.Open(depth)
	if err != nil {
		return err
	}
	start := p.start
	for {
		if err := p.next(); err != nil {
			return err
		}
		if c := p.data[p.start]; c == '}' || c == ']' {
			break
		}
		item, err := list.Add()
		if err != nil {
			return err
		}
		if kind == record.Object {
			item.Name = p.unquoted()
			if err := p.next(); err != nil {
				return err
			}
		}
		if err := p.value(item, depth+1); err != nil {
			return err
		}
	}
	v.Kind, v.Text, v.Items = kind, record.Borrow(p.data[start:p.end]), list.Items()
	if kind == record.Object {
		if name, found := arena.RepeatedName(v.Items); found {
			return record.Rejectf(code, "the object at byte %d has the name %.64q twice: send each name once", start, name)
		}
	}
	return nil
}

// unquoted returns the string that the last token spells.
func (p *Parser) unquoted() string {
	text := record.Borrow(p.data[p.start+1 : p.end-1])
	if !p.hasEscapes || strings.IndexByte(text, '\\') < 0 {
		return text
	}
	// The token is valid, so this cannot fail.
	unescaped, _ := jsontext.AppendUnquote(make([]byte, 0, len(text)), p.data[p.start:p.end])
	return record.Borrow(unescaped)
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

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
