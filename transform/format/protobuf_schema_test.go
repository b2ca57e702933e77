package format_test

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/transform/format"
)

func TestMessageIndexesCountWhatIsWritten(t *testing.T) {
	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))
	const (
		nested               = `message A { int32 a = 1; string note = 2; } message B { int32 b = 1; } }`
		first, second, third = "\x04\x00\x00", "\x04\x00\x02", "\x04\x00\x04"
	)
	withMap := server.Add(t, "map", registry.Protobuf, `syntax = "proto3"; message Outer { map<string, string> m = 1; `+nested)
	expect(t, d, framed(withMap, first+"\x08\x07"), `{a:7 note:""}`)
	expect(t, d, framed(withMap, second+"\x08\x07"), "{b:7}")
	// Confluent's Go client counts the map's entry too.
	expect(t, d, framed(withMap, second+"\x08\x07\x12\x01x"), `{a:7 note:"x"}`)
	expect(t, d, framed(withMap, third+"\x08\x07"), "{b:7}")

	withEntry := server.Add(t, "entry", registry.Protobuf, `syntax = "proto3"; message Outer { repeated MEntry m = 1;
		message MEntry { option map_entry = true; string key = 1; string value = 2; } `+nested)
	expect(t, d, framed(withEntry, second+"\x08\x07"), `{a:7 note:""}`)
	expect(t, d, framed(withEntry, third+"\x08\x07"), "{b:7}")

	withGroup := server.Add(t, "group", registry.Protobuf, `syntax = "proto2"; message Outer {
		optional group G = 1 { optional int32 g = 1; } message A { optional int32 a = 1; } }`)
	expect(t, d, framed(withGroup, first+"\x08\x07"), "{a:7}")
}

func TestProtobufEdition2024(t *testing.T) {
	d := valueDecoder(t, protobufConfig(t, `edition = "2024"; import option "checks.proto";
		option features.enforce_naming_style = STYLE_LEGACY; option features.default_symbol_visibility = EXPORT_ALL;
		export message M {
			local enum E { E_NONE = 0; E_ONE = 1; }
			int32 local = 1 [(checks.min) = 1]; E e = 2; int32 n = 3 [features.field_presence = IMPLICIT];
		}`))
	expect(t, d, "\x10\x01", `{local:null e:"E_ONE" n:0}`)
}

func TestAFileOfOnlyAPublicImportStandsForIt(t *testing.T) {
	const leaf = `syntax = "proto3"; package shop; message A { int32 a = 1; } message B { int32 b = 1; }`
	const wrapper = `syntax = "proto3"; import public "leaf.proto";`
	server := registry.New(t, registry.Options{})
	schema := server.Add(t, "wrapper", registry.Protobuf, wrapper, server.Add(t, "leaf", registry.Protobuf, leaf).As("leaf.proto"))
	d := valueDecoder(t, registryConfig(server.URL))
	expect(t, d, framed(schema, "\x00\x08\x07"), "{a:7}")
	expect(t, d, framed(schema, "\x02\x02\x08\x07"), "{b:7}")

	dir := t.TempDir()
	writeFile(t, dir, "leaf.proto", leaf)
	c := format.Config{Value: format.Protobuf, SchemaFile: writeFile(t, dir, "wrapper.proto", wrapper), Message: "B"}
	expect(t, valueDecoder(t, c), "\x08\x07", "{b:7}")
}

func TestConfluentsOptionsNeedNotBeKnown(t *testing.T) {
	d := valueDecoder(t, protobufConfig(t, `syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/variant.proto";
		message M {
			option (confluent.message_meta) = { rules: [{name: "positive", expr: "this.n > 0"}], not_invented_yet: true };
			int32 n = 1 [(confluent.field_meta).tags = "PII", json_name = "N", (confluent.field_meta).rules = {name: "small"}];
			confluent.type.Variant v = 2;
		}`))
	expect(t, d, "\x08\x07", "{n:7 v:null}")
}
