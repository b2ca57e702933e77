package format_test

import (
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lockstep/lockstep/transform/format"
)

func protobufConfig(t testing.TB, source string) format.Config {
	return format.Config{Value: format.Protobuf, SchemaFile: writeFile(t, t.TempDir(), "s.proto", source), Message: "M"}
}

// descriptor compiles the first message of source for the reference implementation.
func descriptor(t testing.TB, source string) protoreflect.MessageDescriptor {
	t.Helper()
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: protocompile.SourceAccessorFromMap(map[string]string{"s.proto": source}),
	})}).Compile(t.Context(), "s.proto")
	if err != nil {
		t.Fatal(err)
	}
	return files[0].Messages().Get(0)
}

// marshal encodes the first message of source from its text format.
func marshal(t testing.TB, source, text string) string {
	t.Helper()
	message := dynamicpb.NewMessage(descriptor(t, source))
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func proto3(fields string) string {
	return `syntax = "proto3"; package p; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
		import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
		message M {` + fields + `} enum E { option allow_alias = true; A = 0; B = 1; C = 1; }`
}

func TestProtobufTypes(t *testing.T) {
	for _, c := range []struct{ fields, text, want, described string }{
		{`int32 qty = 1; optional int32 o = 2;`, `qty: 5`, `{qty:5 o:null}`, "{qty:int32 o:int32?}"},
		{`int32 qty = 1; optional int32 o = 2;`, `qty: 0 o: 0`, `{qty:0 o:0}`, "{qty:int32 o:int32?}"},
		{
			`string s = 9; bytes b = 2; bool t = 700; double d = 4; E e = 5; M m = 6; repeated int32 r = 7; map<string, int32> p = 8;`, ``,
			`{s:"" b:x t:false d:#0 e:"A" m:null r:[] p:{}}`, "{s:string b:bytes t:bool d:float64 e:string m:json? r:[int32] p:map}",
		},
		{
			`int32 a = 1; sint32 b = 2; sfixed32 c = 3; int64 d = 4; sint64 e = 5; sfixed64 f = 6;`, `a:-1 b:-2147483648 c:-3 d:-4 e:-9223372036854775808 f:-6`,
			`{a:-1 b:-2147483648 c:-3 d:-4 e:-9223372036854775808 f:-6}`, "{a:int32 b:int32 c:int32 d:int64 e:int64 f:int64}",
		},
		{
			`uint32 a = 1; fixed32 b = 2; uint64 c = 3; fixed64 d = 4;`, `a:4294967295 b:4294967295 c:18446744073709551615 d:7`,
			`{a:4294967295 b:4294967295 c:#18446744073709551615 d:7}`, "{a:int64 b:int64 c:decimal(20,0) d:decimal(20,0)}",
		},
		{`repeated float f = 1; repeated E e = 2;`, `f:[0.1, inf] e:[C, 9]`, `{f:[#0.1 #Infinity] e:["B" 9]}`, "{f:[float32] e:[string]}"},
		{`oneof o { string s = 1; int32 n = 2; }`, `n: 0`, `{s:null n:0}`, "{s:string? n:int32?}"},
		{`map<int32, M> m = 1; map<bool, string> b = 2;`, `m{key:-1 value{}} b{key:true value:"y"}`, `{m:{-1:{m:{} b:{}}} b:{true:"y"}}`, "{m:map b:map}"},
		{
			`google.protobuf.Timestamp t = 1; google.protobuf.Duration d = 2;`, `t{seconds:1700000000 nanos:12345678} d{seconds:-1 nanos:-7}`,
			`{t:2023-11-14T22:13:20.012345678Z d:-1.000000007s}`, "{t:instant? d:interval?}",
		},
		{`google.protobuf.Int32Value a = 1; google.protobuf.StringValue b = 2;`, `a{}`, `{a:0 b:null}`, "{a:int32? b:string?}"},
		{
			`google.protobuf.Struct s = 1;`, `s{fields{key:"a" value{list_value{values:[{number_value:1},{null_value:NULL_VALUE},{bool_value:false},{struct_value{}}]}}}}`,
			`{s:{a:[#1 null false {}]}}`, "{s:json?}",
		},
		{`google.protobuf.Timestamp t = 1;`, `t{seconds:9223372036854775807}`, `!t: 9223372036854775807 seconds`, "{t:instant?}"},
	} {
		source := proto3(c.fields)
		d := valueDecoder(t, protobufConfig(t, source))
		expect(t, d, marshal(t, source, c.text), c.want)
		expectSchema(t, d, c.described)
	}
}

func TestProtobufCommonTypesNeedNoFiles(t *testing.T) {
	d := valueDecoder(t, protobufConfig(t, `syntax = "proto3";
		import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/date.proto";
		import "google/type/timeofday.proto"; import "google/type/decimal.proto"; import "google/type/datetime.proto";
		message M {
			confluent.type.Decimal c = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
			google.type.Date d = 2; google.type.TimeOfDay t = 3; google.type.Decimal g = 4;
		}`))
	expect(t, d, "\x0a\x06\x0a\x02\xcf\xc7\x18\x02"+"\x12\x07\x08\xe7\x0f\x10\x0b\x18\x0e"+"\x1a\x04\x08\x01\x20\x05"+"\x22\x05\x0a\x031.5",
		`{c:#-123.45 d:2023-11-14 t:time(1h0m0.000000005s) g:"1.5"}`)
	expectSchema(t, d, "{c:decimal? d:date? t:time? g:decimal?}")
	expect(t, d, "\x0a\x00", `{c:#0 d:null t:null g:null}`)
	expect(t, d, "\x12\x07\x08\xe7\x0f\x10\x02\x18\x1e", "!d: 2023-02-30 is not a whole date")
	expect(t, d, "\x12\x04\x10\x02\x18\x01", "!0000-02-01 is not a whole date")
	expect(t, d, "\x1a\x02\x10\x3c", "!not a time of day")
}

func TestProtobufWire(t *testing.T) {
	d := valueDecoder(t, protobufConfig(t, proto3(`repeated int32 r = 1; N n = 2; oneof o { N a = 3; string b = 4; } map<string, int32> m = 5;
		message N { int32 x = 1; int32 y = 2; }`)))
	for _, c := range [][2]string{
		{"\x08\x01\x12\x02\x08\x07\x0a\x02\x02\x03\x12\x02\x10\x08\x08\x04", `{r:[1 2 3 4] n:{x:7 y:8} a:null b:null m:{}}`},
		{"\x1a\x02\x08\x01\x22\x01z\x1a\x02\x10\x02", `{r:[] n:null a:{x:0 y:2} b:null m:{}}`},
		{"\x2a\x05\x0a\x01k\x10\x01\x2a\x00\x2a\x05\x10\x02\x0a\x01k", `{r:[] n:null a:null b:null m:{:0 k:2}}`},
		{"\x30\x01\x10\x05", `{r:[] n:null a:null b:null m:{} unknown_protobuf_fields:x30011005}`},

		{"\x08", "!unexpected EOF"},
		{"\x0a\x01\x80", "!r: unexpected EOF"},
		{"\x22\xff\xff\xff\xff\xff\xff\x01", "!unexpected EOF"},
		{"\x2a\x04\x0a\x01a\x10\x03\x00", "!invalid_protobuf"},
		{"\x22\x01\xff", "!b: the string is not UTF-8"},
		{"\x0c", "!invalid_protobuf"},
		{"\x00\x00\x00\x00\x01\x00\x08\x01", "!format.value: registry"},
	} {
		expect(t, d, c[0], c[1])
	}
}

func TestProto2(t *testing.T) {
	const source = `syntax = "proto2"; message M { required int32 id = 1; optional int32 n = 2 [default = 7]; repeated group G = 3 { optional bool b = 4; } }`
	d := valueDecoder(t, protobufConfig(t, source))
	expect(t, d, marshal(t, source, `id: 1 G{b:true} G{}`), `{id:1 n:null g:[{b:true} {b:null}]}`)
	expectSchema(t, d, "{id:int32 n:int32? g:[{b:bool?}]}")
	expect(t, d, "", "!id: the field is required")
}

func TestProtobufMapSpelledAsItsEntry(t *testing.T) {
	d := valueDecoder(t, protobufConfig(t, `syntax = "proto3"; package p; message M {
		repeated .p.M.TagsEntry tags = 1;
		message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }`))
	expect(t, d, "\x0a\x05\x0a\x01k\x10\x01", `{tags:{k:1}}`)
}

func TestProtobufLimits(t *testing.T) {
	d := valueDecoder(t, protobufConfig(t, proto3(`M m = 1; int32 n = 2;`)))
	var deep []byte
	for range 2000 {
		deep = protowire.AppendBytes([]byte{0x0a}, deep)
	}
	expect(t, d, string(deep), "!too_deep")
	expect(t, d, strings.Repeat("\x0a\x00", 1<<20+1), "!too_many_values")
	expect(t, d, "\x10\x01", "{m:null n:1}")
}
