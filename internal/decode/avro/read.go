package avro

import (
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

const (
	code   = "invalid_avro"
	remedy = "check that the producer writes with this schema"
	// maxEmptyItems bounds the elements of a datum that take no bytes, such as those of an array of nulls.
	maxEmptyItems = 1 << 13
)

// A Reader reads one datum after another, in one goroutine.
type Reader struct {
	schema *Schema
	arena  *arena.Arena

	data       []byte
	at         int
	emptyItems int
}

// NewReader returns a Reader whose values lie in a.
func (s *Schema) NewReader(a *arena.Arena) *Reader { return &Reader{schema: s, arena: a} }

// Schema describes the values.
func (r *Reader) Schema() *record.Schema { return &r.schema.root.Schema }

// Parse fills v, which is Absent, from data, which must never change. The value's Items last
// until the arena is reset, as each call does. Every error is a [record.Reject].
func (r *Reader) Parse(v *record.Value, data []byte) error {
	r.arena.Reset(len(data))
	r.data, r.at, r.emptyItems = data, 0, 0
	if err := r.read(v, r.schema.root, 0); err != nil {
		return err
	}
	if r.at < len(data) {
		return record.Rejectf(code, "%d bytes follow the datum: %s", len(data)-r.at, remedy)
	}
	return nil
}

func (r *Reader) read(v *record.Value, n *node, depth int) (err error) {
	var raw []byte
	number, ok := int64(n.size), true
	if n.size == variable {
		number, ok = r.long()
	}
	if ok && n.hasBytes {
		raw, ok = r.take(number)
	}
	if !ok || number < n.least || number > n.most {
		return r.malformed()
	}
	switch n.kind {
	case nullKind:
		v.Kind = record.Null
	case boolKind:
		v.Kind = record.Bool
		if raw[0] == 1 {
			v.Int = 1
		}
	case intKind:
		v.Kind, v.Int = record.Int, number
	case floatKind:
		err = logical.Float(v, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))), 32, r.arena)
	case doubleKind:
		err = logical.Float(v, math.Float64frombits(binary.LittleEndian.Uint64(raw)), 64, r.arena)
	case stringKind:
		if !utf8.Valid(raw) {
			return record.Rejectf(code, "a string is not UTF-8: have the producer write UTF-8, or declare it as bytes")
		}
		v.Kind, v.Text = record.String, valuetext.Borrow(raw)
	case enumKind:
		v.Kind, v.Text = record.String, n.names[number]
	case bytesKind:
		v.Kind, v.Text = record.Bytes, valuetext.Borrow(raw)
	case recordKind, arrayKind, mapKind:
		err = r.container(v, n, depth)
	case unionKind:
		return r.read(v, n.children[number], depth)
	}
	if err == nil && n.Convert != nil {
		err = n.Convert(v, r.arena)
	}
	v.Label = n.label
	return err
}

func (r *Reader) container(v *record.Value, n *node, depth int) error {
	list, err := r.arena.Open(depth)
	if err != nil {
		return r.malformed()
	}
	switch n.kind {
	case recordKind:
		err = r.fields(list, n, depth+1)
		v.Kind, v.Items = record.Object, list.Items()
	case arrayKind:
		err = r.blocks(list, n, depth+1)
		v.Kind, v.Items = record.Array, list.Items()
	default:
		err = r.blocks(list, n, depth+1)
		v.Kind, v.Items = record.Object, logical.MapMembers(list.Items())
	}
	return err
}

func (r *Reader) fields(list arena.List, n *node, depth int) error {
	for i, name := range n.names {
		item, err := list.Add()
		if err == nil {
			item.Name = name
			err = r.read(item, n.children[i], depth)
		}
		if err != nil {
			return fault.Within(name, err)
		}
	}
	return nil
}

// blocks reads the items of an array or a map. Nothing is allocated for a count, which may be false.
func (r *Reader) blocks(list arena.List, n *node, depth int) error {
	for {
		count, ok := r.long()
		if ok && count < 0 {
			// The block's size follows, which only a reader that skips it needs.
			count = -count
			_, ok = r.long()
		}
		if !ok || uint64(count) > uint64(len(r.data)+maxEmptyItems) {
			return r.malformed()
		}
		if count == 0 {
			return nil
		}
		for range count {
			if err := r.item(list, n, depth); err != nil {
				return err
			}
		}
	}
}

func (r *Reader) item(list arena.List, n *node, depth int) error {
	start := r.at
	item, err := list.Add()
	if err != nil {
		return err
	}
	if n.kind == mapKind {
		var key record.Value
		if err := r.read(&key, mapKey, depth); err != nil {
			return err
		}
		item.Name = key.Text
	}
	switch err := r.read(item, n.children[0], depth); {
	case err != nil && n.kind == mapKind:
		return fault.Within(item.Name, err)
	case err != nil:
		return fault.Within(strconv.Itoa(len(list.Items())-1), err)
	case r.at == start:
		r.emptyItems++
	}
	if r.emptyItems > maxEmptyItems {
		return arena.TooMany()
	}
	return nil
}

var mapKey = &node{kind: stringKind, size: variable, hasBytes: true, most: math.MaxInt64}

func (r *Reader) long() (number int64, ok bool) {
	number, size := binary.Varint(r.data[r.at:])
	r.at += max(size, 0)
	return number, size > 0
}

func (r *Reader) take(size int64) (raw []byte, ok bool) {
	if uint64(size) > uint64(len(r.data)-r.at) {
		return nil, false
	}
	r.at += int(size)
	return r.data[r.at-int(size) : r.at], true
}

func (r *Reader) malformed() error {
	return record.Rejectf(code, "the datum is cut short, malformed or nested too deep near byte %d: %s", r.at, remedy)
}
