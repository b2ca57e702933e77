package relation

import (
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func baseType(oid uint32, name string, modifier int32) *Type {
	return &Type{OID: oid, Name: name, Class: Base, Modifier: modifier, Delimiter: ","}
}

func containerType(class Class, element *Type) *Type {
	return &Type{OID: firstUserOID, Name: string(class), Class: class, Modifier: -1, Delimiter: ",", Element: element}
}

func numericType(precision, scale int32) *Type {
	return baseType(pgtype.NumericOID, "numeric", precision<<16|scale&0x7ff+modifierBias)
}

// sampleTypes has a type of every family, by a name like the one that SQL has for it.
var sampleTypes = func() map[string]*Type {
	types := map[string]*Type{
		"numeric(5,2)":  numericType(5, 2),
		"numeric(3,-2)": numericType(3, -2),
		"varchar(3)":    baseType(pgtype.VarcharOID, "varchar", 3+modifierBias),
		"char(3)":       baseType(pgtype.BPCharOID, "bpchar", 3+modifierBias),
		"timestamp(0)":  baseType(pgtype.TimestampOID, "timestamp", 0),
		"interval day":  baseType(pgtype.IntervalOID, "interval", dayField|math.MaxUint16),
		"bit(16)":       baseType(pgtype.BitOID, "bit", 16),
		"mood":          {OID: firstUserOID, Name: "mood", Class: Enum, Modifier: -1, Delimiter: ","},
		"box":           {OID: 603, Name: "box", Class: Base, Modifier: -1, Delimiter: ";"},
	}
	for name, oid := range map[string]uint32{
		"int2": pgtype.Int2OID, "int4": pgtype.Int4OID, "int8": pgtype.Int8OID, "float4": pgtype.Float4OID, "float8": pgtype.Float8OID, "numeric": pgtype.NumericOID,
		"bool": pgtype.BoolOID, "text": pgtype.TextOID, "bpchar": pgtype.BPCharOID, "uuid": pgtype.UUIDOID, "bytea": pgtype.ByteaOID, "json": pgtype.JSONOID, "jsonb": pgtype.JSONBOID,
		"date": pgtype.DateOID, "time": pgtype.TimeOID, "timetz": pgtype.TimetzOID, "timestamp": pgtype.TimestampOID, "timestamptz": pgtype.TimestamptzOID,
		"interval": pgtype.IntervalOID, "varbit": pgtype.VarbitOID, "money": moneyOID, "point": pgtype.PointOID, "oid": pgtype.OIDOID, "name": pgtype.NameOID, "inet": 869,
		"citext": firstUserOID, "hstore": firstUserOID, "vector": firstUserOID, "sparsevec": firstUserOID,
	} {
		types[name] = baseType(oid, name, -1)
	}
	types["tsrange"] = containerType(Range, types["timestamp"])
	types["int4multirange"] = containerType(Multirange, containerType(Range, types["int4"]))
	types["visit"] = containerType(Composite, nil)
	types["visit"].Fields = []Field{{"user_id", types["int4"]}, {"day", types["date"]}, {"tags", containerType(Array, types["text"])}}
	for _, name := range []string{"text", "int4", "numeric", "date", "bytea", "jsonb", "box", "visit", "varchar(3)"} {
		types[name+"[]"] = containerType(Array, types[name])
	}
	return types
}()

func sampleCodec(t testing.TB, name string, reading table.Reading, nul table.Action) *Codec {
	t.Helper()
	codec, err := NewCodec(sampleTypes[name], reading, nul)
	if err != nil {
		t.Fatal(err)
	}
	return codec
}

func parsed(text string) record.Value {
	v, err := json.Parse(text)
	if err != nil {
		panic("not JSON: " + text)
	}
	return v
}

func typed(kind record.Kind, n int64) record.Value { return record.Value{Kind: kind, Int: n} }
func document(text string) record.Value            { return record.Value{Kind: record.JSON, Text: text} }

// convert returns the input text of v's cell, or ! and the code of its
// rejection. It checks what holds for every conversion.
func convert(t testing.TB, codec *Codec, v record.Value) string {
	t.Helper()
	const prefix = "kept"
	out, err := codec.Append([]byte(prefix), &v)
	if err != nil {
		reject, ok := errors.AsType[*record.Reject](err)
		if !ok || string(out) != prefix || len(reject.Detail) > 1000 || !utf8.ValidString(reject.Detail) || strings.Contains(reject.Detail, "\x00") {
			t.Fatalf("a rejection left %q and %#v", out, err)
		}
		return "!" + reject.Code
	}
	cell, rest := Next(out[len(prefix):])
	if len(rest) > 0 || !strings.HasPrefix(string(out), prefix) {
		t.Fatalf("%q is not the prefix and one cell", out)
	}
	return string(codec.appendLiteral(nil, cell.Bytes()))
}

// A conversion's want is in the form that convert returns.
type conversion struct {
	column  string
	reading table.Reading
	value   record.Value
	want    string
}

func checkConversions(t *testing.T, conversions []conversion) {
	t.Helper()
	for _, c := range conversions {
		if got := convert(t, sampleCodec(t, c.column, c.reading, ""), c.value); got != c.want {
			t.Errorf("%.80s into %s %s: got %.80s, want %s", valuetext.AppendJSON(nil, c.value), c.column, c.reading, got, c.want)
		}
	}
}

func TestStatesPassThroughEveryCodec(t *testing.T) {
	for name := range sampleTypes {
		for kind, want := range map[record.Kind]State{record.Null: Null, record.Absent: Absent, record.Unavailable: Unavailable} {
			cell, err := sampleCodec(t, name, "", "").Append(nil, &record.Value{Kind: kind})
			if err != nil || len(cell) != 4 || Cell(cell).State() != want {
				t.Errorf("%s into %s: %x, %v", kind, name, cell, err)
			}
		}
		nested := record.ObjectValue(record.ArrayValue(record.Value{Kind: record.Unavailable}).Named("a"))
		checkConversions(t, []conversion{{name, "", nested, "!unavailable_value"}})
	}
}

func TestReadingsAreChecked(t *testing.T) {
	for _, c := range []struct {
		column  string
		reading table.Reading
		want    string
	}{
		{"timestamp", "epoch_milis", `did you mean "epoch_millis"?`},
		{"numeric", "decimal(x)", "is not one of epoch_days, "},
		{"varbit", "bits(0)", "is not one of"},
		{"text", table.EpochMillis, "epoch_millis is for date and timestamp columns, and this one is text"},
		{"int4[]", table.Hex, "hex is for bytea columns, and this one is int4[]"},
	} {
		if _, err := NewCodec(sampleTypes[c.column], c.reading, ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s for %s: got %v, want %s", c.reading, c.column, err, c.want)
		}
	}
}

func TestAmbiguousValuesNameTheSetting(t *testing.T) {
	for column, value := range map[string]string{"timestamp": `1700000000012345`, "date": `"19675"`, "time": `5`, "interval": `5`, "bytea": `"1234"`, "numeric": `"MDk="`} {
		v := parsed(value)
		_, err := sampleCodec(t, column, "", "").Append(nil, &v)
		if reject, ok := errors.AsType[*record.Reject](err); !ok || !strings.Contains(reject.Detail, "set types") {
			t.Errorf("%s into %s: %#v", value, column, err)
		}
	}
}

func TestTypeTraits(t *testing.T) {
	type traits struct {
		binary, cast, checked, summable bool
		equality                        string
	}
	for name, want := range map[string]traits{
		"int2":         {binary: true, checked: true, summable: true, equality: "int"},
		"float8":       {binary: true, checked: true, summable: true},
		"numeric":      {binary: true, checked: true, summable: true},
		"numeric(5,2)": {binary: true, checked: true, summable: true, equality: "numeric/2"},
		"interval":     {binary: true, checked: true, summable: true},
		"varchar(3)":   {binary: true, checked: true, equality: "text"},
		"char(3)":      {binary: true, checked: true, equality: "bpchar"},
		"bpchar":       {binary: true, checked: true},
		"timestamp(0)": {binary: true, checked: true, equality: "timestamp"},
		"jsonb":        {binary: true, checked: true},
		"mood":         {binary: true, cast: true, equality: "enum/16384"},
		"citext":       {binary: true, cast: true},
		"money":        {cast: true, summable: true},
		"text[]":       {cast: true},
	} {
		typ := *sampleTypes[name]
		_, _, cast := typ.Parameter()
		if got := (traits{typ.Binary(), cast, typ.Checked(), typ.Summable(), typ.Equality()}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		if typ.Domain = true; typ.Checked() {
			t.Errorf("a domain over %s counts as checked", name)
		}
	}
}
