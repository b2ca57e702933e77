package format_test

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/avro"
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
	f.Fuzz(func(t *testing.T, data []byte) { survive(t, d, data) })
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

// FuzzAvro also checks that what the library refuses is rejected, and that the
// library's own encoding of a datum gives the same value.
func FuzzAvro(f *testing.F) {
	f.Add([]byte(datum("\x01", 1, "k", 1, "s", 0, 1, 1.5, 0, datum("\x01", 2), -7, 1, []byte{1}, 0, 0)))
	f.Add([]byte(datum("\x01", -2, 9, "k", 2, 5, "k", 0, 0, 0, datum("\x01", 2), 0, 0, []byte{0}, 0, 0)))
	schema := avroRecord("R", "d", avroDecimal, "m", `{"type":"map","values":["null","string",`+avroLogical("long", "timestamp-nanos")+`]}`,
		"a", arrayOf(`"double"`), "b", avroLogical("bytes", "big-decimal"), "i", `"int"`, "e", `{"type":"enum","name":"E","symbols":["A","B"]}`,
		"t", `"boolean"`, "next", `["null","R"]`, "all", arrayOf(`"R"`))
	d, reference := valueDecoder(f, avroConfig(f, schema)), avro.MustParse(string(avro.MustParse(schema).Canonical()))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, decoded := survive(t, d, data)
		if !decoded || len(data) > record.MaxDepth {
			return
		}
		got := show(v)
		var generic any
		rest, err := reference.Decode(data, &generic, avro.TaggedUnions())
		if err != nil || len(rest) > 0 {
			t.Fatalf("read as %s, where the library leaves %d bytes, or says %v", got, len(rest), err)
		}
		canonical, err := reference.Encode(generic)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, d, string(canonical), got)
	})
}

// FuzzProtobuf also checks that any encoding which the reference implementation
// reads gives the same value as that one's own encoding of it.
func FuzzProtobuf(f *testing.F) {
	source := proto3(`int32 a = 1; optional sint32 b = 2; repeated uint64 c = 3; map<string, M> m = 4; M n = 5; oneof o { string s = 6; M t = 7; E e = 8; }
		repeated M r = 9; repeated float f = 10; google.protobuf.Duration d = 11; bool z = 12;`)
	seed := marshal(f, source, `a:-1 b:2 c:[1,300] m{key:"k" value{s:"x"}} n{a:2 t{}} t{e:B} r{z:true} f:[1.5] d{seconds:1}`)
	f.Add([]byte(seed))
	f.Add([]byte("\x22\x08\x0a\x010\x0802\x010"))
	f.Add([]byte(seed + marshal(f, source, `s:"y" n{b:1}`) + seed))
	d, reference := valueDecoder(f, protobufConfig(f, source)), descriptor(f, source)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, decoded := survive(t, d, data)
		got := show(v)
		message := dynamicpb.NewMessage(reference)
		if !decoded || strings.Contains(got, "unknown_protobuf_fields") || !unmarshals(data, message) {
			return
		}
		canonical, err := proto.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, d, string(canonical), got)
	})
}

// unmarshals is false too where the reference panics, as on a map's key that comes again in another wire type.
func unmarshals(data []byte, message proto.Message) bool {
	defer func() { _ = recover() }()
	return proto.Unmarshal(data, message) == nil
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
