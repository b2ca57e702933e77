package avro

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

const (
	code   = "invalid_avro"
	remedy = "check that the producer writes with this schema"
	// maxKept is the largest record whose decoded form stays allocated for the next.
	maxKept = 4 << 10
)

// A Reader reads one datum after another, in one goroutine.
type Reader struct {
	schema  *Schema
	arena   *arena.Arena
	options []avro.Opt
	target  reflect.Value
	value   record.Value
}

// NewReader returns a Reader whose values lie in a.
func (s *Schema) NewReader(a *arena.Arena) *Reader {
	return &Reader{
		schema:  s,
		arena:   a,
		options: []avro.Opt{avro.AliasInput(), avro.TaggedUnions()},
		target:  reflect.New(s.root.target),
	}
}

// Schema describes the values.
func (r *Reader) Schema() *record.Schema { return &r.schema.root.Schema }

// Parse reads data, which must never change afterwards. The value's Items last
// until the arena is reset, as each call does.
func (r *Reader) Parse(data []byte) (record.Value, error) {
	if r.schema.guarded {
		if err := checkCounts(r.schema.root, data); err != nil {
			return record.Value{}, err
		}
	}
	if !r.schema.reusable || len(data) > maxKept {
		defer r.target.Elem().SetZero()
	}
	rest, err := r.schema.wire.Decode(data, r.target.Interface(), r.options...)
	if err != nil {
		return record.Value{}, record.Rejectf(code, "%.300s: %s", strings.ToValidUTF8(err.Error(), "?"), remedy)
	}
	if len(rest) > 0 {
		return record.Value{}, record.Rejectf(code, "%d bytes follow the datum: %s", len(rest), remedy)
	}
	r.arena.Reset(len(data))
	r.value = record.Value{}
	if err := r.read(&r.value, r.schema.root, r.target.Elem(), 0); err != nil {
		return record.Value{}, err
	}
	return r.value, nil
}

// read fills v from what the library decoded for n.
func (r *Reader) read(v *record.Value, n *node, from reflect.Value, depth int) (err error) {
	if from.Kind() == reflect.Interface {
		from = from.Elem()
	}
	switch n.kind {
	case nullKind:
		v.Kind = record.Null
	case boolKind:
		v.Kind = record.Bool
		if from.Bool() {
			v.Int = 1
		}
	case intKind:
		v.Kind, v.Int = record.Int, from.Int()
	case floatKind:
		err = logical.Float(v, from.Float(), 32, r.arena)
	case doubleKind:
		err = logical.Float(v, from.Float(), 64, r.arena)
	case stringKind:
		v.Kind, v.Text = record.String, from.String()
		err = checkText(v.Text)
	case bytesKind:
		v.Kind, v.Text = record.Bytes, record.Borrow(from.Bytes())
	case recordKind:
		err = r.record(v, n, from, depth)
	case arrayKind:
		err = r.array(v, n.children[0], from, depth)
	case mapKind:
		err = r.entries(v, n.children[0], from, depth)
	case unionKind:
		return r.union(v, n, from, depth)
	}
	if err == nil && n.Convert != nil {
		err = n.Convert(v, r.arena)
	}
	v.Label = n.label
	return err
}

func checkText(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	return record.Rejectf(code, "a string is not UTF-8: have the producer write UTF-8, or declare it as bytes")
}

func (r *Reader) union(v *record.Value, n *node, from reflect.Value, depth int) error {
	if !from.IsValid() || from.IsNil() {
		v.Kind = record.Null
		return nil
	}
	if from.Kind() == reflect.Pointer {
		return r.read(v, n.present, from.Elem(), depth)
	}
	for _, branch := range n.children {
		if tagged := from.MapIndex(reflect.ValueOf(branch.tag)); tagged.IsValid() {
			return r.read(v, branch, tagged, depth)
		}
	}
	return errors.New("the Avro library decoded a branch that the union does not have: report this as a bug")
}

func (r *Reader) record(v *record.Value, n *node, from reflect.Value, depth int) error {
	list, err := r.arena.Open(depth)
	if err != nil {
		return err
	}
	for i, name := range n.names {
		var field reflect.Value
		if from.Kind() == reflect.Struct {
			field = from.Field(i)
		} else {
			field = from.MapIndex(reflect.ValueOf(&n.names[i]).Elem())
		}
		if err := r.add(list, name, n.children[i], field, depth); err != nil {
			return fault.Within(name, err)
		}
	}
	v.Kind, v.Items = record.Object, list.Items()
	return nil
}

func (r *Reader) array(v *record.Value, items *node, from reflect.Value, depth int) error {
	list, err := r.arena.Open(depth)
	if err != nil {
		return err
	}
	for i := range from.Len() {
		if err := r.add(list, "", items, from.Index(i), depth); err != nil {
			return fault.Within(strconv.Itoa(i), err)
		}
	}
	v.Kind, v.Items = record.Array, list.Items()
	return nil
}

// entries sorts a map by name, so that a record always gives the same value.
func (r *Reader) entries(v *record.Value, values *node, from reflect.Value, depth int) error {
	list, err := r.arena.Open(depth)
	if err != nil {
		return err
	}
	for key, value := range from.Seq2() {
		if err := checkText(key.String()); err != nil {
			return err
		}
		if err := r.add(list, key.String(), values, value, depth); err != nil {
			return fault.Within(key.String(), err)
		}
	}
	v.Kind, v.Items = record.Object, list.Items()
	slices.SortFunc(v.Items, func(a, b record.Value) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (r *Reader) add(list arena.List, name string, n *node, from reflect.Value, depth int) error {
	item, err := list.Add()
	if err != nil {
		return err
	}
	item.Name = name
	return r.read(item, n, from, depth+1)
}
