// Package json reads JSON text as values, and checks it in the same pass.
// Numbers stay digits, and strings without escapes borrow the text.
package json

import (
	"math/bits"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// failed is returned in place of the position at which a value ends.
const failed = -1

// Parse reads one JSON document into a value that may be kept whole.
func Parse(text string) (v record.Value, err error) {
	if err = new(Parser).Parse(&v, []byte(text)); err != nil {
		return record.Value{}, err
	}
	return v, nil
}

// A Parser reads one document after another without allocating. The zero
// Parser is ready; it must not be copied, or shared between goroutines.
type Parser struct {
	arena   arena.Arena
	layouts layouts
	names   nameSet

	text string
	// broken is the rule that the text broke, if its syntax was not at fault.
	broken error
}

// Parse fills v, which is Absent, from data, which must never change. The value's Items last
// until the next call. Every error is a [record.Reject].
func (p *Parser) Parse(v *record.Value, data []byte) error {
	text := strings.TrimPrefix(valuetext.Borrow(data), fault.ByteOrderMark)
	p.text, p.broken = text, nil
	p.arena.Reset(len(data))
	if len(text) < wordSize {
		padded, _ := p.arena.Text(wordSize) // The arena is new, so has room.
		p.text = valuetext.Borrow(append(append(padded, text...), "        "[len(text):]...))
	}
	end := p.value(v, 0, 0, p.layouts.document())
	if end == failed || skipSpace(p.text, end) < len(p.text) {
		return explain(text, p.broken)
	}
	return nil
}

// value fills v from the value at start, or after the white space there, and
// returns where it ends. The value is that of the member in, or lies in arrays there.
func (p *Parser) value(v *record.Value, start, depth int, in *member) (end int) {
	text := p.text
	if uint(start) >= uint(len(text)) {
		return failed
	}
	switch text[start] {
	case '"':
		v.Kind = record.String
		for end = start + 1; ; end += 8 {
			w := word(text, end)
			if stops := (special(w) | w) & highBits; stops != 0 {
				end += bits.TrailingZeros64(stops) >> 3
				break
			}
		}
		if byteAt(text, end) != '"' {
			return p.finishString(&v.Text, start+1, end)
		}
		v.Text = text[start+1 : end]
		return end + 1
	case '{':
		return p.object(v, start, depth, in)
	case '[':
		return p.array(v, start, depth, in)
	case 'n':
		v.Kind = record.Null
		return skipWord(text, start, "null")
	case 't':
		v.Kind, v.Int = record.Bool, 1
		return skipWord(text, start, "true")
	case 'f':
		v.Kind = record.Bool
		return skipWord(text, start, "false")
	case ' ', '\t', '\r', '\n':
		return p.value(v, skipSpace(text, start), depth, in)
	}
	if end = skipNumber(text, start); end != failed {
		v.Kind, v.Text = record.Number, text[start:end]
	}
	return end
}

func (p *Parser) array(v *record.Value, start, depth int, in *member) (end int) {
	list, err := p.arena.Open(depth)
	if err != nil {
		return p.fail(err)
	}
	text := p.text
	at := skipSpace(text, start+1)
	for more := byteAt(text, at) != ']'; more; {
		item, err := list.Add()
		if err != nil {
			return p.fail(err)
		}
		if at = p.value(item, at, depth+1, in); at == failed {
			return failed
		}
		at = skipSpace(text, at)
		if more = byteAt(text, at) == ','; more {
			at++
		}
	}
	if byteAt(text, at) != ']' {
		return failed
	}
	v.Kind, v.Text, v.Items = record.Array, text[start:at+1], list.Items()
	return at + 1
}

func (p *Parser) object(v *record.Value, start, depth int, in *member) (end int) {
	list, err := p.arena.Open(depth)
	if err != nil {
		return p.fail(err)
	}
	text, at := p.text, start+1
	// expected lists the members that have come next. It is nil once a member is not remembered.
	expected := in.inside()
	for byteAt(text, at) != '}' {
		known := expected.guess(word(text, at), word(text, at+8))
		if known != nil && len(known.prefix) > 16 {
			known = known.find(text[at:])
		}
		var name string
		if known != nil {
			name, at = known.name, at+len(known.prefix)
		} else {
			from := at
			if at = skipSpace(text, at); byteAt(text, at) == '}' {
				break
			}
			if name, at = p.name(at, from == start+1); at == failed {
				return failed
			}
			known = p.layouts.remember(expected, text[from:at], name, list.Items())
		}
		item, err := list.Add()
		if err != nil {
			return p.fail(err)
		}
		item.Name, expected = name, known.after()
		if at = p.value(item, at, depth+1, known); at == failed {
			return failed
		}
	}
	v.Kind, v.Text, v.Items = record.Object, text[start:at+1], list.Items()
	if expected == nil {
		if name, found := p.names.repeated(v.Items); found {
			return p.fail(record.Rejectf(code, "the object at byte %d has the name %.64q twice: send each name once", start, name))
		}
	}
	return at + 1
}

// name reads a member's name with the comma before it and the colon after, and returns where its value begins.
func (p *Parser) name(at int, first bool) (name string, end int) {
	text := p.text
	if !first {
		if byteAt(text, at) != ',' {
			return "", failed
		}
		at = skipSpace(text, at+1)
	}
	if byteAt(text, at) != '"' {
		return "", failed
	}
	var quoted record.Value
	if at = p.value(&quoted, at, 0, nil); at == failed {
		return "", failed
	}
	if at = skipSpace(text, at); byteAt(text, at) != ':' {
		return "", failed
	}
	return quoted.Text, skipSpace(text, at+1)
}

func (p *Parser) fail(broken error) (end int) {
	p.broken = broken
	return failed
}
