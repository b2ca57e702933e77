package format_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

func TestEachTopicsIDsAreLookedUpInItsOwnContext(t *testing.T) {
	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))
	plain := server.Add(t, "elsewhere", registry.Avro, avroRecord("R", "qty", `"int"`, "id", `"int"`))
	linked := server.Add(t, ":.linked:t-value", registry.Avro, avroRecord("R", "id", `"int"`, "qty", `"int"`))
	if plain.ID != linked.ID {
		t.Fatalf("the contexts gave the ids %d and %d", plain.ID, linked.ID)
	}
	for range 2 {
		expect(t, d, framed(linked, datum(1, 2)), "{id:1 qty:2}")
		if v, err := decode(t.Context(), d, "other", plain.Frame([]byte(datum(1, 2))), nil); err != nil || show(v) != "{qty:1 id:2}" {
			t.Errorf("another topic's record is %s, %v", show(v), err)
		}
	}
	// A context in the URL has subjects that are not named for the topic, too.
	named := server.Add(t, ":.linked:com.Named", registry.Avro, `"string"`)
	expect(t, valueDecoder(t, registryConfig(server.URL+"/contexts/.linked")), framed(named, datum("x")), `"x"`)
}

func TestReferencesLieInTheirSchemasContext(t *testing.T) {
	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))
	wrong := server.Add(t, "line", registry.Avro, avroRecord("Line", "qty", `"int"`, "id", `"int"`))
	server.Add(t, ":.linked:line", registry.Avro, avroRecord("Line", "id", `"int"`, "qty", `"int"`))
	order := server.Add(t, ":.linked:t-value", registry.Avro, avroRecord("Order", "line", `"Line"`), wrong.As("Line"))
	expect(t, d, framed(order, datum(1, 2)), "{line:{id:1 qty:2}}")
	expect(t, d, string(order.Header())+datum(1, 2), "{line:{id:1 qty:2}}")
}

func TestAMissingSchemaHoldsUntilTheRegistryHasGivenOne(t *testing.T) {
	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))
	good, unknown := framed(server.Add(t, "t-value", registry.Avro, `"int"`), "\x02"), "\x00\x00\x00\x00\x63\x02"
	server.Fail(registry.Answer(http.StatusNotFound, `{"error_code":40403}`))
	expectFailure(t, d, good, false, "may read the subject t-value")
	expectFailure(t, d, "\x01"+strings.Repeat("\x07", 16), false, "may read the subject t-value")
	server.Heal()
	expect(t, d, good, "1")
	expect(t, d, unknown, "!unknown_schema")

	afterRestart := valueDecoder(t, registryConfig(server.URL))
	expect(t, afterRestart, unknown, "!unknown_schema")
}

func TestARuleThatReadersApplyHolds(t *testing.T) {
	server := registry.New(t, registry.Options{})
	const data = "\x00\x00\x00\x00\x01\x02"
	for rules, holds := range map[string]bool{
		`"domainRules":[{"name":"pii","type":"ENCRYPT","kind":"TRANSFORM","mode":"WRITEREAD"}]`:                 true,
		`"encodingRules":[{"name":"pii","type":"ENCRYPT_PAYLOAD","kind":"TRANSFORM","mode":"WRITEREAD"}]`:       true,
		`"domainRules":[{"name":"pii","type":"ENCRYPT","kind":"TRANSFORM","mode":"WRITEREAD","disabled":true}]`: false,
		`"domainRules":[{"kind":"CONDITION","mode":"READ"},{"kind":"TRANSFORM","mode":"WRITE"}]`:                false,
	} {
		server.Fail(registry.Answer(http.StatusOK, `{"schema":"\"int\"","ruleSet":{`+rules+`}}`))
		c := registryConfig(server.URL)
		if holds {
			expectFailure(t, valueDecoder(t, c), data, false, "ignore_rules")
			c.Registry.IgnoreRules = true
		}
		expect(t, valueDecoder(t, c), data, "1")
	}
}

func TestANullSchemaIDHeaderIsNoHeader(t *testing.T) {
	server := registry.New(t, registry.Options{})
	data := framed(server.Add(t, "s", registry.Avro, `"int"`), "\x02")
	expect(t, valueDecoder(t, registryConfig(server.URL)), data, "1", record.Header{Key: "__value_schema_id"})
}

func TestOtherRegistriesFramingsAreNamed(t *testing.T) {
	server := registry.New(t, registry.Options{})
	framing := valueDecoder(t, registryConfig(server.URL))
	const version = "0123456789abcdef"
	for _, d := range []format.Decoder{
		framing, valueDecoder(t, format.Config{Value: format.JSON}), valueDecoder(t, protobufConfig(t, proto3("int32 n = 1;"))),
	} {
		expect(t, d, "\x00\x00\x00\x00\x00\x00\x00\x00\x07\x02", "!Apicurio's framing, with an 8-byte id")
		expect(t, d, "\x03\x00"+version+"\x02", "!AWS Glue's framing")
		expect(t, d, "\x03\x05"+version+"\x78\x9c", "!AWS Glue's framing")
	}
	expect(t, framing, "\x02", "!Apicurio's framing, with the id in a header", record.Header{Key: "apicurio.value.globalId", Value: make([]byte, 8)})
}
