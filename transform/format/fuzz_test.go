package format_test

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// survive checks what holds for any input: it is decoded or rejected, in bounded
// memory, it stays unchanged, and all text is UTF-8.
func survive(t *testing.T, d format.Decoder, data []byte, headers ...record.Header) (v record.Value, decoded bool) {
	t.Helper()
	before := bytes.Clone(data)
	var err error
	if n := allocated(func() { v, err = decode(t.Context(), d, "t", data, headers) }); n > uint64(16<<20+1000*len(data)) {
		t.Errorf("%d bytes took %d", len(data), n)
	}
	if !bytes.Equal(before, data) {
		t.Error("the record was changed")
	}
	if err != nil {
		if reject, ok := errors.AsType[*record.Reject](err); !ok || !utf8.ValidString(reject.Detail) {
			t.Errorf("failed with %#v", err)
		}
		return v, false
	}
	checkWellFormed(t, v)
	return v, true
}

func checkWellFormed(t *testing.T, v record.Value) {
	isFinite := v.Kind == record.Number && v.Text != "NaN" && !strings.HasSuffix(v.Text, "Infinity")
	if v.Kind == record.Absent || v.Nanos > 999 || !utf8.ValidString(v.Name) || v.Kind != record.Bytes && !utf8.ValidString(v.Text) ||
		isFinite && !jsontext.Value(v.Text).IsValid() {
		t.Errorf("malformed value %#v", v)
	}
	for _, item := range v.Items {
		checkWellFormed(t, item)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(orderJSON))
	f.Add([]byte(`{"a":[1e5,{"\u0061":null,"b":"\ud83d\ude00"}], "":false}`))
	d := valueDecoder(f, format.Config{Value: format.JSON})
	f.Fuzz(func(t *testing.T, data []byte) {
		v, decoded := survive(t, d, data)
		document := bytes.TrimPrefix(data, []byte("\ufeff"))
		valid := jsontext.Value(document).IsValid()
		if decoded != valid && len(data) < record.MaxDepth {
			t.Errorf("decoded=%t, but valid=%t", decoded, valid)
		}
		if decoded {
			if want := byTokens(t, jsontext.NewDecoder(bytes.NewReader(document))); show(v) != show(want) {
				t.Errorf("got %s\nwant %s", show(v), show(want))
			}
		}
	})
}

// byTokens reads a value with nothing but the library.
func byTokens(t *testing.T, tokens *jsontext.Decoder) record.Value {
	token, err := tokens.ReadToken()
	if err != nil {
		t.Fatal(err)
	}
	var v record.Value
	switch token.Kind() {
	case '"':
		return record.StringValue(token.String())
	case '0':
		return record.NumberValue(token.String())
	case 't', 'f':
		return record.BoolValue(token.Bool())
	case 'n':
		return record.NullValue()
	case '[':
		v.Kind = record.Array
	case '{':
		v.Kind = record.Object
	default:
		return v
	}
	for item := byTokens(t, tokens); item.Kind != record.Absent; item = byTokens(t, tokens) {
		if v.Kind == record.Object {
			item = byTokens(t, tokens).Named(item.Text)
		}
		v.Items = append(v.Items, item)
	}
	return v
}

func FuzzConnectJSON(f *testing.F) {
	f.Add([]byte(wrapped(variableDecimal, `{"scale":3,"value":"MDk="}`)))
	f.Add([]byte(wrapped(arrayOf(bitsOf(16)), `["A4A="]`)))
	f.Add([]byte(wrapped(`{"type":"map","keys":`+connectDecimal(2)+`,"values":`+debezium("int64", "time.NanoTimestamp")+`}`, `[["/w==",-1]]`)))
	d := valueDecoder(f, format.Config{Value: format.ConnectJSON})
	f.Fuzz(func(t *testing.T, data []byte) {
		first, _ := survive(t, d, data)
		want := show(first)
		if again, _ := survive(t, d, data); show(again) != want {
			t.Errorf("%s, but %s once the schema is known", want, show(again))
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("1,,\"\"\r\n"))
	f.Add([]byte("\"a\r\nb\",é,\"x\"\"\""))
	d := valueDecoder(f, csvConfig("a", "b", "c"))
	f.Fuzz(func(t *testing.T, data []byte) { survive(t, d, data) })
}

func FuzzText(f *testing.F) {
	f.Add([]byte("é"))
	d := valueDecoder(f, format.Config{Value: format.Text})
	f.Fuzz(func(t *testing.T, data []byte) { survive(t, d, data) })
}

func FuzzAvro(f *testing.F) {
	f.Add([]byte(datum("\x01", 1, "k", 1, "s", 0, 1, 1.5, 0, datum("\x01", 2), 0, 0)))
	d := valueDecoder(f, avroConfig(f, avroRecord("R", "d", avroDecimal, "m", `{"type":"map","values":["null","string",`+avroLogical("long", "timestamp-nanos")+`]}`,
		"a", arrayOf(`"double"`), "b", avroLogical("bytes", "big-decimal"), "next", `["null","R"]`, "all", arrayOf(`"R"`))))
	f.Fuzz(func(t *testing.T, data []byte) { survive(t, d, data) })
}

// FuzzProtobuf also checks that any encoding which the reference implementation
// reads gives the same value as that one's own encoding of it.
func FuzzProtobuf(f *testing.F) {
	source := proto3(`int32 a = 1; optional sint32 b = 2; repeated uint64 c = 3; map<string, M> m = 4; M n = 5; oneof o { string s = 6; M t = 7; E e = 8; }
		repeated M r = 9; repeated float f = 10; google.protobuf.Duration d = 11; bool z = 12;`)
	seed := marshal(f, source, `a:-1 b:2 c:[1,300] m{key:"k" value{s:"x"}} n{a:2 t{}} t{e:B} r{z:true} f:[1.5] d{seconds:1}`)
	f.Add([]byte(seed))
	f.Add([]byte(seed + marshal(f, source, `s:"y" n{b:1}`) + seed))
	d, reference := valueDecoder(f, protobufConfig(f, source)), descriptor(f, source)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, decoded := survive(t, d, data)
		got := show(v)
		message := dynamicpb.NewMessage(reference)
		if !decoded || strings.Contains(got, "unknown_protobuf_fields") || proto.Unmarshal(data, message) != nil {
			return
		}
		canonical, err := proto.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, d, string(canonical), got)
	})
}

func FuzzRegistryFraming(f *testing.F) {
	server := registry.New(f, registry.Options{})
	proto := server.Add(f, "p", registry.Protobuf, nestedMessages)
	f.Add(proto.Frame([]byte{4, 2, 0, 8, 1}), []byte{})
	f.Add([]byte{8, 1}, append(proto.Header(), 0))
	f.Add(server.Add(f, "a", registry.Avro, `"bytes"`).Frame([]byte{1}), []byte{})
	f.Add(server.Add(f, "j", registry.JSON, `{}`).Frame([]byte(`{}`)), []byte{})
	d := valueDecoder(f, registryConfig(server.URL))
	f.Fuzz(func(t *testing.T, data, header []byte) {
		if len(header) == 0 {
			survive(t, d, data)
		} else {
			survive(t, d, data, record.Header{Key: "__value_schema_id", Value: header})
		}
	})
}
