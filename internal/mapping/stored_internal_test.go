package mapping

import (
	"encoding/gob"
	"os"
	"reflect"
	"testing"

	"github.com/lockstep/lockstep/internal/typelabel"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// everyKind is what testdata/every_kind.gob holds. Users' dead letters hold such bytes, so never write that file again.
func everyKind() kept {
	value := record.Value{Kind: record.Object, Text: "{}", Items: []record.Value{
		{Name: "absent", Kind: record.Absent},
		{Name: "null", Kind: record.Null},
		{Name: "bool", Kind: record.Bool, Int: 1},
		{Name: "int", Kind: record.Int, Int: -7, Label: typelabel.Branch{Name: "long", Oneof: "amount"}.Label()},
		{Name: "number", Kind: record.Number, Text: "12.50"},
		{Name: "string", Kind: record.String, Text: "é\x00"},
		{Name: "bytes", Kind: record.Bytes, Text: "\xff\x00"},
		{Name: "json", Kind: record.JSON, Text: `{"a":1}`},
		{Name: "date", Kind: record.Date, Int: record.Infinity},
		{Name: "time", Kind: record.Time, Int: 3_600_000_000, Nanos: 1},
		{Name: "timestamp", Kind: record.Timestamp, Int: 1_700_000_000_000_000, Nanos: 999},
		{Name: "duration", Kind: record.Duration, Int: -5, Nanos: 2},
		{Name: "array", Kind: record.Array, Items: []record.Value{record.IntValue(1)}},
		{Name: "unavailable", Kind: record.Unavailable},
	}}
	schema := &record.Schema{Type: record.TypeObject, Name: "shop.Order", Fields: []record.SchemaField{
		{Name: "number", Schema: &record.Schema{Type: record.TypeDecimal, Precision: 10, Scale: 2, Default: new(record.NumberValue("0"))}},
		{Name: "array", Schema: &record.Schema{Type: record.TypeArray, Optional: true, Element: &record.Schema{Type: record.TypeBits, Length: 8}}},
		{Name: "no default", Schema: &record.Schema{Type: record.TypeString, Default: &record.Value{}}},
	}}
	for _, t := range []record.Type{
		record.TypeBool, record.TypeInt16, record.TypeInt32, record.TypeInt64, record.TypeFloat32, record.TypeFloat64,
		record.TypeUUID, record.TypeXML, record.TypeBytes, record.TypeJSON, record.TypeDate, record.TypeTime,
		record.TypeZonedTime, record.TypeTimestamp, record.TypeInstant, record.TypeInterval, record.TypeMap,
	} {
		schema.Fields = append(schema.Fields, record.SchemaField{Name: "typed", Schema: &record.Schema{Type: t}})
	}
	return kept{
		Format:  format.ConnectJSON,
		Value:   &decoded{Value: value, Described: schema},
		Key:     &decoded{Value: record.StringValue("key")},
		Results: map[call]record.Value{{1, 2, 3}: record.StringValue("**42")},
		Tokens:  map[string]string{"**42": "token"},
	}
}

func TestStoredRedactionsStillOpen(t *testing.T) {
	file, err := os.Open("testdata/every_kind.gob")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var got kept
	if err := gob.NewDecoder(file).Decode(&got); err != nil {
		t.Fatal(err)
	}
	if want := everyKind(); !reflect.DeepEqual(got, want) {
		t.Errorf("a name or a number that dead letters store has changed:\n got %+v %+v\nwant %+v %+v", got, got.Value, want, want.Value)
	}
}

func TestTheStoredSampleHasEveryKindAndField(t *testing.T) {
	sample := everyKind()
	kinds := map[record.Kind]bool{}
	walk(&sample.Value.Value, func(v *record.Value) { kinds[v.Kind] = true })
	for kind := range record.Unavailable + 1 {
		if !kinds[kind] {
			t.Errorf("no value is %s", kind)
		}
	}
	isSet := map[string]bool{}
	noteFields(reflect.ValueOf(sample), isSet)
	for field, set := range isSet {
		if !set {
			t.Errorf("%s is stored in dead letters; add a second sample that sets it", field)
		}
	}
}

// noteFields notes, for each field that gob stores of any struct within v, whether it is set anywhere.
func noteFields(v reflect.Value, isSet map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), isSet)
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			noteFields(element, isSet)
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() {
				name := v.Type().Name() + "." + field.Name
				isSet[name] = isSet[name] || !member.IsZero()
				noteFields(member, isSet)
			}
		}
	}
}
