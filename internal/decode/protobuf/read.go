package protobuf

import (
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// UnknownFields names the member that holds, as bytes, the fields of a message
// that its schema lacks, so that they are not dropped in silence.
const UnknownFields = "unknown_protobuf_fields"

const (
	code = "invalid_protobuf"
	// maxKept is the largest stack that stays allocated for the next record.
	maxKept = 1 << 10
)

// A Reader reads one message after another, in one goroutine.
type Reader struct {
	root  *Message
	arena *arena.Arena
	// stack holds the occurrences of each message that is being read.
	stack []occurrence
}

// NewReader returns a Reader whose values lie in a.
func (m *Message) NewReader(a *arena.Arena) *Reader { return &Reader{root: m, arena: a} }

// Schema describes the values.
func (r *Reader) Schema() *record.Schema { return &r.root.meaning.Schema }

// Parse fills v, which is Absent, from data, which must never change. The value's Items last
// until the arena is reset, as each call does. Every error is a [record.Reject].
func (r *Reader) Parse(v *record.Value, data []byte) error {
	r.arena.Reset(len(data))
	r.stack = r.stack[:0]
	err := r.message(v, r.root, data, 0)
	if cap(r.stack) > maxKept {
		r.stack = nil
	}
	return err
}

func (r *Reader) message(v *record.Value, m *Message, data []byte, depth int) error {
	list, err := r.arena.Open(depth)
	if err != nil {
		return err
	}
	for i := range m.fields {
		item, err := list.Add()
		if err != nil {
			return err
		}
		item.Name = m.fields[i].name
	}
	start, items := len(r.stack), list.Items()
	unknown, err := r.scan(m, items, data)
	if err != nil {
		return err
	}
	rest := r.stack[start:]
	for i := range items {
		item := &items[i]
		if item.Kind != record.Absent {
			continue
		}
		f, n := &m.fields[i], 0
		for n < len(rest) && int(rest[n].field) == i {
			n++
		}
		if err := r.field(item, f, rest[:n], depth+1); err != nil {
			return fault.Within(f.name, err)
		}
		if f.oneof >= 0 {
			item.Label = f.unset
			if n > 0 {
				item.Label = f.set
			}
		}
		rest = rest[n:]
	}
	r.stack = r.stack[:start]
	if unknown != nil {
		item, err := list.Add()
		if err != nil {
			return err
		}
		item.Kind, item.Name, item.Text = record.Bytes, UnknownFields, valuetext.Borrow(unknown)
	}
	v.Kind, v.Items = record.Object, list.Items()
	if m.meaning.Convert != nil {
		err = m.meaning.Convert(v, r.arena)
	}
	v.Label = m.label
	return err
}

func (r *Reader) field(v *record.Value, f *field, all []occurrence, depth int) error {
	switch {
	case f.repeated:
		return r.repeated(v, f, all, depth)
	case len(all) > 1 && f.message != nil:
		return r.merged(v, f.message, all, depth)
	case len(all) > 0:
		return r.single(v, f, &all[len(all)-1], depth)
	case f.required:
		return record.Rejectf(code, "the field is required, and is not set")
	case f.nullable:
		v.Kind = record.Null
		return nil
	}
	return r.single(v, f, &occurrence{}, depth)
}

// merged reads a message that comes in parts, which mean the same joined.
func (r *Reader) merged(v *record.Value, m *Message, parts []occurrence, depth int) error {
	size := 0
	for _, part := range parts {
		size += len(part.bytes)
	}
	joined, err := r.arena.Text(size)
	if err != nil {
		return err
	}
	for _, part := range parts {
		joined = append(joined, part.bytes...)
	}
	return r.message(v, m, joined, depth)
}

func (r *Reader) repeated(v *record.Value, f *field, all []occurrence, depth int) error {
	list, err := r.arena.Open(depth)
	if err != nil {
		return err
	}
	for i := range all {
		if all[i].wire == f.wire {
			err = r.add(list, f, &all[i], depth)
		} else {
			err = r.unpack(list, f, all[i].bytes, depth)
		}
		if err != nil {
			return err
		}
	}
	v.Kind, v.Items = record.Array, list.Items()
	if f.isMap {
		v.Kind, v.Items = record.Object, members(v.Items)
	}
	return nil
}

func (r *Reader) add(list arena.List, f *field, o *occurrence, depth int) error {
	item, err := list.Add()
	if err != nil {
		return err
	}
	return r.single(item, f, o, depth+1)
}

func (r *Reader) unpack(list arena.List, f *field, packed []byte, depth int) (err error) {
	for len(packed) > 0 && err == nil {
		o := occurrence{wire: f.wire}
		if packed, err = o.consume(f.number, packed); err == nil {
			err = r.add(list, f, &o, depth)
		}
	}
	return err
}

// members turns a map's entries into an object's.
func members(entries []record.Value) []record.Value {
	for i, entry := range entries {
		name := entry.Items[0].Text
		if name == "" {
			name = string(valuetext.AppendText(nil, entry.Items[0]))
		}
		entries[i] = entry.Items[1].Named(name)
	}
	return logical.MapMembers(entries)
}

func (r *Reader) single(v *record.Value, f *field, o *occurrence, depth int) error {
	v.Kind, v.Int, v.Text = record.Int, 0, ""
	switch f.kind {
	case protoreflect.BoolKind:
		v.Kind, v.Int = record.Bool, int64(min(o.bits, 1))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		v.Int = int64(int32(o.bits))
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		v.Int = int64(o.bits)
	case protoreflect.Sint32Kind:
		v.Int = protowire.DecodeZigZag(o.bits & math.MaxUint32)
	case protoreflect.Sint64Kind:
		v.Int = protowire.DecodeZigZag(o.bits)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		v.Int = int64(uint32(o.bits))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if o.bits <= math.MaxInt64 {
			v.Int = int64(o.bits)
		} else {
			v.Kind, v.Text = record.Number, strconv.FormatUint(o.bits, 10)
		}
	case protoreflect.FloatKind:
		return logical.Float(v, float64(math.Float32frombits(uint32(o.bits))), 32, r.arena)
	case protoreflect.DoubleKind:
		return logical.Float(v, math.Float64frombits(o.bits), 64, r.arena)
	case protoreflect.EnumKind:
		if label, found := f.labels[int64(int32(o.bits))]; found {
			v.Kind, v.Text = record.String, label
		} else {
			v.Int = int64(int32(o.bits))
		}
	case protoreflect.StringKind:
		if !utf8.Valid(o.bytes) {
			return record.Rejectf(code, "the string is not UTF-8: have the producer write UTF-8, or declare it as bytes")
		}
		v.Kind, v.Text = record.String, valuetext.Borrow(o.bytes)
	case protoreflect.BytesKind:
		v.Kind, v.Text = record.Bytes, valuetext.Borrow(o.bytes)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return r.message(v, f.message, o.bytes, depth)
	}
	return nil
}
