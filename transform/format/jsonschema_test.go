package format_test

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness/registry"
)

const jsonSchemaDecimal = `{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"2"}}`

func TestConnectsTypesCountInAJSONSchema(t *testing.T) {
	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))
	object := func(properties string) string { return `{"type":"object","properties":{` + properties + `}}` }
	const decimal, unscaled, scaled = jsonSchemaDecimal, `"1234"`, "#-26588.24"
	for _, c := range [][3]string{
		{decimal, unscaled, scaled},
		{decimal, `12.34`, "#12.34"},
		{decimal, `"12.34"`, "!a string is not a valid bytes"},
		{`{"oneOf":[{"type":"null"},` + decimal + `]}`, unscaled, scaled},
		{`{"oneOf":[{"type":"boolean"},` + decimal + `]}`, unscaled, scaled},
		{`{"oneOf":[` + decimal + `,{"type":"string"}]}`, unscaled, unscaled},
		{`{"type":["null","integer"],"title":"org.apache.kafka.connect.data.Date"}`, `19675`, "2023-11-14"},
		{`{"type":"integer","connect.type":"int64","title":"io.debezium.time.MicroTimestamp"}`, `1000001`, "1970-01-01T00:00:01.000001Z"},
		{`{"type":"string","title":"io.debezium.data.Json"}`, `"[1]"`, "json([1])"},
		{`{"type":"string","connect.type":"bytes"}`, `"/w=="`, "xff"},
		{`{"type":"array","items":` + decimal + `}`, `["1234",null]`, "[" + scaled + " null]"},
		{`{"type":"object","connect.type":"map","additionalProperties":` + decimal + `}`, `{"k":"1234"}`, "{k:" + scaled + "}"},
		{`{"type":"object","title":"io.debezium.data.VariableScaleDecimal","properties":{"scale":{"type":"integer","connect.type":"int32"},` +
			`"value":{"type":"string","connect.type":"bytes"}}}`, `{"scale":2,"value":"1234"}`, scaled},
		{`{"type":"object","anyOf":[` + object(`"a":{"type":"string"}`) + `,` + object(`"a":`+decimal+`,"b":{}`) + `]}`, `{"a":"1234","b":1}`, "{a:" + scaled + " b:#1}"},
		{`{"allOf":[` + object(`"a":{"type":"integer"}`) + `,` + object(`"b":`+decimal) + `]}`, `{"a":"x","b":"1234","c":1}`, `{a:"x" b:` + scaled + " c:#1}"},
		{`{"definitions":{"a/b":` + decimal + `},"$ref":"#/definitions/a~1b"}`, unscaled, scaled},
		{`{"$id":"#id1","type":"object","properties":{"n":` + decimal + `,"next":{"$ref":"#id1"}}}`, `{"next":{"next":{"n":"1234"}}}`, "{next:{next:{n:" + scaled + "}}}"},
		{`{"connect.version":1,"oneOf":[{"$ref":"#"},{"$ref":"http://elsewhere/a.json"}]}`, unscaled, unscaled},
		{`{"type":"object","oneOf":[{"$ref":"#"},` + object(`"n":`+decimal+`,"next":{"$ref":"#"}`) + `]}`, `{"next":{"n":"1234"}}`, "{next:{n:" + scaled + "}}"},
		{`{"type":"integer","description":"Tries to connect."}`, unscaled, unscaled},
	} {
		expect(t, d, framed(server.Add(t, "s", registry.JSON, c[0]), c[1]), c[2])
	}

	money := server.Add(t, "money", registry.JSON, decimal)
	order := server.Add(t, "order", registry.JSON, object(`"total":{"connect.index":1,"$ref":"money.json"},`+
		`"id":{"connect.index":0,"type":"integer","connect.type":"int32"}`), money.As("money.json"))
	expect(t, d, framed(order, `{"id":7,"total":"1234"}`), "{id:7 total:"+scaled+"}")
	expectSchema(t, d, "{id:int32? total:decimal?}?")
}
