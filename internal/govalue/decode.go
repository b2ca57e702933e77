package govalue

import (
	"bytes"
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	decodejson "github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	numberType   = reflect.TypeFor[json.Number]()
	unmarshalers = []reflect.Type{
		reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[jsonv2.UnmarshalerFrom](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}
)

// A Decoder fills Go values of one type. Goroutines may share it.
type Decoder struct {
	typ  reflect.Type
	kind reflect.Kind
	// custom is set if the type has a method that reads it.
	custom bool
	// element is that of a pointer, a slice or a map.
	element *Decoder
	members []member
	// exact and folded find members by name.
	exact, folded map[string]int
}

type member struct {
	field
	decoder *Decoder
}

var decoders sync.Map

// DecoderFor returns the decoder of a type.
func DecoderFor(t reflect.Type) *Decoder {
	d, known := decoders.Load(t)
	if !known {
		d, _ = decoders.LoadOrStore(t, newDecoder(t, map[reflect.Type]*Decoder{}))
	}
	return d.(*Decoder)
}

func newDecoder(t reflect.Type, begun map[reflect.Type]*Decoder) *Decoder {
	if d := begun[t]; d != nil {
		return d
	}
	d := &Decoder{typ: t, kind: t.Kind(), custom: t != numberType && slices.ContainsFunc(unmarshalers, reflect.PointerTo(t).Implements)}
	begun[t] = d
	switch d.kind {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		d.element = newDecoder(t.Elem(), begun)
	case reflect.Struct:
		d.exact, d.folded = map[string]int{}, map[string]int{}
		for i, f := range fieldsOf(t, "json") {
			d.members = append(d.members, member{f, newDecoder(f.typ, begun)})
			d.exact[f.name], d.folded[sqlname.Fold(f.name)] = i, i
		}
	}
	return d
}

// Decode fills dst, which is zero, from v, and shares no memory with it. An error is a [record.Reject].
func (d *Decoder) Decode(dst reflect.Value, v *record.Value) error {
	switch {
	case v.Kind == record.Absent, v.Kind == record.Null && !d.custom:
		return nil
	case v.Kind == record.Unavailable:
		return rejects.RejectUnavailable(relation.UnavailableValue, "the value")
	case d.kind == reflect.Pointer:
		dst.Set(reflect.New(d.element.typ))
		return d.element.Decode(dst.Elem(), v)
	case d.typ == timeType && setTime(dst.Addr().Interface().(*time.Time), v):
		return nil
	case d.custom:
		return d.unmarshal(dst, v)
	case d.setScalar(dst, v):
		return nil
	case v.Kind == record.JSON:
		document, err := decodejson.Parse(v.Text)
		if err != nil {
			return err
		}
		return d.Decode(dst, &document)
	case d.kind == reflect.Struct && v.Kind == record.Object:
		return d.setStruct(dst, v.Items)
	case d.kind == reflect.Slice && v.Kind == record.Array:
		return d.setSlice(dst, v.Items)
	case d.kind == reflect.Map && v.Kind == record.Object:
		return d.setMap(dst, v.Items)
	}
	return d.unmarshal(dst, v)
}

// setScalar reports whether dst is of a simple kind, and holds v. As in a column, a number may come in a string.
func (d *Decoder) setScalar(dst reflect.Value, v *record.Value) bool {
	switch {
	case d.kind == reflect.String && (v.Kind == record.String || v.Kind == record.Number || v.Kind == record.JSON):
		// A borrowed string that the program keeps would keep all the records around it.
		dst.SetString(strings.Clone(v.Text))
	case d.kind == reflect.String && v.Kind != record.Object && v.Kind != record.Array:
		dst.SetString(string(valuetext.AppendText(nil, *v)))
	case d.kind == reflect.Bool && v.Kind == record.Bool:
		dst.SetBool(v.Int != 0)
	case dst.CanInt():
		n, ok := d.integer(v)
		if !ok || dst.OverflowInt(n) {
			return false
		}
		dst.SetInt(n)
	case dst.CanUint() && v.Kind == record.String:
		n, err := strconv.ParseUint(v.Text, 10, d.typ.Bits())
		dst.SetUint(n)
		return err == nil
	case dst.CanFloat() && (v.Kind == record.Number || v.Kind == record.String):
		f, err := strconv.ParseFloat(v.Text, d.typ.Bits())
		dst.SetFloat(f)
		return err == nil
	case v.Kind == record.Bytes && isBytes(d.typ):
		dst.SetBytes([]byte(v.Text))
	default:
		return false
	}
	return true
}

func (d *Decoder) integer(v *record.Value) (n int64, ok bool) {
	if n, scale, ok := v.Short(); ok && scale == 0 {
		return n, true
	}
	if d.typ == durationType && (v.Kind == record.Duration || v.Kind == record.Time) {
		nanos := v.Int * 1000
		return nanos + int64(v.Nanos), nanos/1000 == v.Int
	}
	whole, fraction, _ := strings.Cut(v.Text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	return n, err == nil && v.Kind != record.Bytes && strings.Trim(fraction, "0") == ""
}

// setTime takes what a timestamp column takes, but for the infinities.
func setTime(dst *time.Time, v *record.Value) bool {
	moment, ok := valuetext.Moment{}, true
	switch v.Kind {
	case record.String:
		moment, ok = valuetext.ParseMoment(v.Text)
	case record.Date:
		moment = valuetext.Moment{Days: v.Int, HasDate: true}
	case record.Timestamp:
		moment = valuetext.MomentAt(v.Int, v.Nanos)
	}
	instant, isInstant := moment.Timestamp()
	if !ok || !isInstant || valuetext.IsInfinite(instant.Int) {
		return false
	}
	*dst = time.UnixMicro(instant.Int).Add(time.Duration(instant.Nanos)).UTC()
	if moment.Offset != 0 {
		*dst = dst.In(time.FixedZone("", int(moment.Offset)))
	}
	return true
}

func (d *Decoder) setStruct(dst reflect.Value, items []record.Value) error {
	var room [32]*record.Value
	picked := append(room[:0], make([]*record.Value, len(d.members))...)
	for i := range items {
		item := &items[i]
		switch at, found := d.find(item.Name, i); {
		case !found:
		case picked[at] == nil, item.Name == d.members[at].name:
			picked[at] = item
		case picked[at].Name != d.members[at].name:
			exact := slices.IndexFunc(items, func(other record.Value) bool { return other.Name == d.members[at].name })
			if exact < 0 {
				return record.Rejectf("ambiguous_field", "fields %.100q and %.100q both match %s of %s; say which in a json tag",
					picked[at].Name, item.Name, d.members[at].name, d.typ)
			}
			picked[at] = &items[exact]
		}
	}
	for i, item := range picked {
		if item == nil {
			continue
		}
		m := &d.members[i]
		if err := m.decoder.Decode(reach(dst, m.index), item); err != nil {
			return rejects.Within("field "+m.name, err)
		}
	}
	return nil
}

// find returns the member for a name. It tries a guess first, since most structs list their fields as the records do.
func (d *Decoder) find(name string, guess int) (at int, found bool) {
	if guess < len(d.members) && d.members[guess].name == name {
		return guess, true
	}
	if at, found = d.exact[name]; !found {
		at, found = d.folded[string(sqlname.AppendFolded(make([]byte, 0, 64), name))]
	}
	return at, found
}

// reach returns a field, making the embedded structs that it lies behind.
func reach(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

func (d *Decoder) setSlice(dst reflect.Value, items []record.Value) error {
	dst.Set(reflect.MakeSlice(d.typ, len(items), len(items)))
	for i := range items {
		if err := d.element.Decode(dst.Index(i), &items[i]); err != nil {
			return rejects.Within("element "+strconv.Itoa(i), err)
		}
	}
	return nil
}

func (d *Decoder) setMap(dst reflect.Value, items []record.Value) error {
	dst.Set(reflect.MakeMapWithSize(d.typ, len(items)))
	keys := DecoderFor(d.typ.Key())
	for i := range items {
		key, element := reflect.New(keys.typ).Elem(), reflect.New(d.element.typ).Elem()
		if err := keys.Decode(key, new(record.StringValue(items[i].Name))); err != nil {
			return err
		}
		if err := d.element.Decode(element, &items[i]); err != nil {
			return err
		}
		dst.SetMapIndex(key, element)
	}
	return nil
}

// unmarshal leaves every other case to encoding/json. A number in an interface stays exact.
func (d *Decoder) unmarshal(dst reflect.Value, v *record.Value) error {
	text := valuetext.AppendJSON(nil, *v)
	var err error
	if d.custom {
		err = json.Unmarshal(text, dst.Addr().Interface())
	} else {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(dst.Addr().Interface())
	}
	if err != nil {
		return record.Rejectf(relation.InvalidValue, "%s is %s that Go's %s does not take (%.200s); correct the producer, or the type",
			rejects.Excerpt(string(text)), v.Kind, d.typ, err)
	}
	return nil
}
