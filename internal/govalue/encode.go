package govalue

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	decodejson "github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/panics"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// An Encoder turns a program's rows into fields. The zero Encoder is ready, and serves one goroutine.
type Encoder struct {
	types   *pgtype.Map
	structs map[reflect.Type][]column
}

type column struct {
	field
	// plain is set if the type has no method that pgx could ask for its value.
	plain bool
}

func isPlain(t reflect.Type) bool {
	t = pointee(t)
	return t == timeType || t == numberType || t.Kind() != reflect.Interface && reflect.PointerTo(t).NumMethod() == 0
}

// AppendRow appends the fields of a struct, or of a map by name. typeOf gives the OID of the
// column for a name, or 0. A value that cannot be encoded is a [record.Reject].
func (e *Encoder) AppendRow(fields []record.Value, row any, typeOf func(name string) uint32) (_ []record.Value, err error) {
	defer panics.Catch(&err, "a method of a row's value")
	add := func(name string, v reflect.Value, plain bool) error {
		fields = append(fields, record.Value{Name: name})
		if err := e.encode(&fields[len(fields)-1], v, plain, typeOf(name)); err != nil {
			return rejects.Within("field "+name, err)
		}
		return nil
	}
	v := reflect.Indirect(reflect.ValueOf(row))
	if v.IsValid() && v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String {
		byName := map[string]reflect.Value{}
		for name, value := range v.Seq2() {
			byName[name.String()] = value
		}
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			if err := add(name, byName[name], false); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	columns := e.columnsOf(v)
	if len(columns) == 0 {
		return nil, fmt.Errorf("the handler returned a row whose Value is %T; it must be a struct with exported fields, "+
			"a pointer to one that is not nil, or a map by column", row)
	}
	for i := range columns {
		c := &columns[i]
		value, err := v.FieldByIndexErr(c.index)
		if err != nil || c.omitZero && value.IsZero() { // The error is for a nil pointer to an embedded struct.
			continue
		}
		if err := add(c.name, value, c.plain); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (e *Encoder) columnsOf(v reflect.Value) []column {
	if v.Kind() != reflect.Struct {
		return nil
	}
	columns, known := e.structs[v.Type()]
	if !known {
		if e.structs == nil {
			e.structs = map[reflect.Type][]column{}
		}
		columns = list.Map(fieldsOf(v.Type(), "db"), func(f field) column { return column{f, isPlain(f.typ)} })
		e.structs[v.Type()] = columns
	}
	return columns
}

// encode fills dst, which has only its name, with v for a column's type.
func (e *Encoder) encode(dst *record.Value, v reflect.Value, plain bool, oid uint32) error {
	if v.Kind() == reflect.Interface && !v.IsNil() {
		v = v.Elem()
		plain = isPlain(v.Type())
	}
	for plain && v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	if plain && oid != pgtype.JSONOID && oid != pgtype.JSONBOID && setPlain(dst, v, oid) {
		return nil
	}
	value, err := e.throughPgx(v.Interface(), oid)
	if err != nil {
		return record.Rejectf(relation.InvalidValue, "Go's %s does not fit its column (%.200s); change the type of one of them", v.Type(), err)
	}
	*dst = value.Named(dst.Name)
	return nil
}

// setPlain is the short way for the usual kinds.
func setPlain(dst *record.Value, v reflect.Value, oid uint32) bool {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer: // It is nil, or would have been followed.
		dst.Kind = record.Null
	case kind == reflect.String:
		dst.Kind, dst.Text = record.String, v.String()
		if !utf8.ValidString(dst.Text) {
			dst.Kind = record.Bytes
		}
	case v.CanInt():
		dst.Kind, dst.Int = record.Int, v.Int()
	case kind == reflect.Bool:
		dst.Kind, dst.Int = record.Bool, record.BoolValue(v.Bool()).Int
	case v.CanUint():
		dst.Kind, dst.Text = record.Number, strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		dst.Kind, dst.Text = record.Number, floatText(v.Float(), v.Type().Bits())
	case isBytes(v.Type()) && !v.IsNil():
		dst.Kind, dst.Text = record.Bytes, valuetext.Borrow(v.Bytes())
	case v.Type() == timeType && oid != pgtype.DateOID && oid != pgtype.TimeOID:
		t, _ := reflect.TypeAssert[time.Time](v)
		*dst = record.TimestampValue(t).Named(dst.Name)
	default:
		return false
	}
	return true
}

func floatText(f float64, bits int) string {
	switch {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return strconv.FormatFloat(f, 'f', -1, bits)
}

// throughPgx has pgx write a value in PostgreSQL's own syntax, which every column takes.
func (e *Encoder) throughPgx(value any, oid uint32) (record.Value, error) {
	if e.types == nil {
		e.types = pgtype.NewMap()
	}
	if _, known := e.types.TypeForOID(oid); !known && (oid == 0 || hasParts(value)) {
		// pgx would need the type registered. A composite, an hstore, a vector and their arrays take JSON's structure.
		text, err := json.Marshal(value)
		if err != nil {
			return record.Value{}, err
		}
		return decodejson.Parse(string(text))
	}
	text, err := e.types.Encode(oid, pgtype.TextFormatCode, value, []byte{})
	if err != nil {
		// A map takes the plan of one slice for another of more dimensions, so what it has seen before must not decide.
		text, err = pgtype.NewMap().Encode(oid, pgtype.TextFormatCode, value, []byte{})
	}
	switch {
	case text == nil:
		return record.NullValue(), err
	case oid == pgtype.JSONOID, oid == pgtype.JSONBOID:
		return record.Value{Kind: record.JSON, Text: string(text)}, nil
	case !utf8.Valid(text):
		return record.BytesValue(text), nil
	}
	return record.StringValue(string(text)), nil
}

// hasParts reports whether a value is a struct, a map or a list with no text of its own.
func hasParts(value any) bool {
	switch value.(type) {
	case nil, driver.Valuer, fmt.Stringer, pgtype.TextValuer, pgtype.RangeValuer:
		return false
	}
	kind := pointee(reflect.TypeOf(value)).Kind()
	return kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Array
}
