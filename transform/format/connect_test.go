package format_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

const (
	marker       = "__debezium_unavailable_value"
	markerBase64 = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`

	variableDecimal = `{"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]}`
)

func wrapped(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

func debezium(base, name string) string {
	return `{"type":"` + base + `","name":"io.debezium.` + name + `"}`
}

func connectDecimal(scale int) string {
	return fmt.Sprintf(`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}}`, scale)
}

func bitsOf(length int) string {
	return fmt.Sprintf(`{"type":"bytes","name":"io.debezium.data.Bits","parameters":{"length":"%d"}}`, length)
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }

func TestConnectTypes(t *testing.T) {
	d := valueDecoder(t, format.Config{Value: format.ConnectJSON})
	for _, c := range []struct{ schema, payload, want, described string }{
		{`{"type":"int8"}`, `-3`, `-3`, "int16"},
		{`{"type":"int64","optional":true,"default":5}`, `null`, `null`, "int64?"},
		{`{"type":"int64"}`, `9007199254740993`, `9007199254740993`, "int64"},
		{`{"type":"boolean"}`, `true`, `true`, "bool"},
		{arrayOf(`{"type":"float"}`), `[1.5,"NaN","-Infinity"]`, `[#1.5 #NaN #-Infinity]`, "[float32]"},
		{`{"type":"bytes"}`, `"AP8="`, `x00ff`, "bytes"},
		{`{"type":"string"}`, `"123"`, `"123"`, "string"},
		{`{"type":"map","keys":{"type":"string"},"values":{"type":"int32"}}`, `{"a":1}`, `{a:1}`, "map"},
		{`{"type":"map","keys":{"type":"int32"},"values":{"type":"bytes"}}`, `[[1,"AA=="]]`, `[[1 x00]]`, "map"},

		{arrayOf(connectDecimal(2)), `["/w==","AP8=","MDk=","z8c=","AA==",12.50]`, `[#-0.01 #2.55 #123.45 #-123.45 #0.00 #12.50]`, "[decimal]"},
		{arrayOf(connectDecimal(0)), `["AIA=","gAAAAAAAAAA="]`, `[#128 #-9223372036854775808]`, "[decimal]"},
		{connectDecimal(2), `"AQAAAAAAAAAAAAAAAAAAAAA="`, `#3402823669209384634633746074317682114.56`, "decimal"},
		{connectDecimal(2), `"/wAAAAAAAAAAAAAAAAAAAAA="`, `#-3402823669209384634633746074317682114.56`, "decimal"},
		{connectDecimal(-3), `"DA=="`, `#12e3`, "decimal"},
		{connectDecimal(2_000_000_000), `"DA=="`, `#12e-2000000000`, "decimal"},
		{strings.Replace(connectDecimal(2), `"scale"`, `"connect.decimal.precision":"12","scale"`, 1), `"AQ=="`, `#0.01`, "decimal(12,2)"},
		{variableDecimal, `{"scale":3,"value":"MDk="}`, `#12.345`, "decimal"},

		{arrayOf(debezium("int64", "time.MicroTimestamp")), `[1700000000012345,-1]`, `[2023-11-14T22:13:20.012345Z 1969-12-31T23:59:59.999999Z]`, "[timestamp]"},
		{debezium("int64", "time.NanoTimestamp"), `-1`, `1969-12-31T23:59:59.999999999Z`, "timestamp"},
		{
			arrayOf(debezium("int64", "time.Timestamp")), `[1,9223372036854775807,-9223372036854775808,9223372036825200000,-9223372036832400000]`,
			`[1970-01-01T00:00:00.001Z infinity -infinity infinity -infinity]`, "[timestamp]",
		},
		{`{"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}`, `1700000000012`, `2023-11-14T22:13:20.012Z`, "instant"},
		{arrayOf(debezium("int32", "time.Date")), `[19675,-1,2146033979,-2147472691,-625821271]`, `[2023-11-14 1969-12-31 infinity -infinity -infinity]`, "[date]"},
		{debezium("string", "time.ZonedTimestamp"), `"-infinity"`, `"-infinity"`, "instant"},
		{debezium("string", "time.ZonedTime"), `"10:00:00Z"`, `"10:00:00Z"`, "zoned time"},
		{debezium("string", "time.IsoDate"), `"2023-11-14Z"`, `"2023-11-14"`, "date"},
		{debezium("string", "time.IsoTime"), `"10:00:00Z"`, `"10:00:00"`, "time"},
		{debezium("int32", "time.Time"), `1500`, `time(1.5s)`, "time"},
		{debezium("int64", "time.MicroTime"), `86400000000`, `time(24h0m0s)`, "time"},
		{debezium("int64", "time.NanoTime"), `1001`, `time(1.001µs)`, "time"},
		{arrayOf(debezium("int64", "time.MicroDuration")), `[2500001,-7]`, `[2.500001s -7µs]`, "[interval]"},
		{debezium("string", "time.Interval"), `"P0Y1M2DT3H4M5.5S"`, `"P0Y1M2DT3H4M5.5S"`, "interval"},

		{arrayOf(bitsOf(16)), `["A4A=","Aw==",""]`, `["1000000000000011" "0000000000000011" "0000000000000000"]`, "[bits(16)]"},
		{bitsOf(2147483647), `"BQA="`, `"101"`, "bits"},
		{arrayOf(debezium("string", "data.Json")), `["{\"a\":1}","null",null]`, `[json({"a":1}) json(null) null]`, "[json]"},
		{debezium("string", "data.Uuid"), `"x"`, `"x"`, "uuid"},
		{debezium("string", "data.Xml"), `"<a/>"`, `"<a/>"`, "xml"},
		{debezium("int32", "time.Year"), `2024`, `2024`, "int32"},
		{`null`, `{"a":1}`, `{a:#1}`, "none"},
	} {
		// The second time, the schema is known.
		for range 2 {
			expect(t, d, wrapped(c.schema, c.payload), c.want)
			expectSchema(t, d, c.described)
		}
	}
}

func TestConnectRejects(t *testing.T) {
	d := valueDecoder(t, format.Config{Value: format.ConnectJSON})
	const order = `{"type":"struct","fields":[{"field":"ids","type":"array","items":{"type":"int32"}}]}`
	for _, c := range [][2]string{
		{`{"id":1}`, "schemas.enable=false"},
		{`[1,2]`, "schemas.enable=false"},
		{wrapped(order, `{"ids":[1,"2"]}`), "payload: ids: 1: a string is not a valid int32"},
		{wrapped(order, `{"ids":[1.5]}`), "not a valid int32"},
		{wrapped(order, `{},"more":1`), "exactly the members"},
		{wrapped(order, `{},"payload":{}`), "twice"},
		{wrapped(order, `{}} {`), "text follows"},
		{wrapped(`7`, `1`), "the schema is a number"},
		{wrapped(`{"type":"long"}`, `1`), `schema: "long" is not a type`},
		{wrapped(`{"type":"array"}`, `[]`), "not a type"},
		{wrapped(`{"type":"struct","fields":[{"type":"int8"}]}`, `{}`), "needs a name"},
		{wrapped(`{"type":"bytes"}`, `"not base64"`), "not a valid bytes"},
		{wrapped(`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal"}`, `"AA=="`), "parameter scale"},
		{wrapped(`{"type":"map","keys":{"type":"int8"},"values":{"type":"int8"}}`, `[[1]]`), "array of pairs"},
		{wrapped(variableDecimal, `{"value":"AA=="}`), "its scale"},
		{wrapped(debezium("int64", "time.Timestamp"), `9223372036854775806`), "beyond the range"},
		{wrapped(bitsOf(2), `"Bw=="`), "a string of 2 bits has 3"},
		{wrapped(arrayOf(bitsOf(65536)), `[`+strings.Repeat(`"",`, 1000)+`""]`), "too_many_values"},
	} {
		for range 2 {
			expect(t, d, c[0], "!"+c[1])
		}
	}
}

func TestConnectStructs(t *testing.T) {
	set := open(t, format.Config{})
	one, other := set.Decoder(format.ConnectJSON, format.ValuePart), set.Decoder(format.ConnectJSON, format.KeyPart)
	const schema = `{"type":"struct","name":"shop.Order","fields":[{"field":"id","type":"int32"},{"field":"b","type":"bytes","optional":true}]}`

	expect(t, one, wrapped(schema, `{"b":"AA==","extra":2,"id":1}`), `{b:x00 extra:#2 id:1}`)
	first := one.Schema()
	expect(t, one, wrapped(`{"type":"string"}`, `"x"`), `"x"`)
	expect(t, one, wrapped(schema, `{"id":1}`), `{id:1}`)
	expect(t, other, "{ \"payload\": {\"id\":2},\n \"schema\": "+schema+" }\n", `{id:2}`)
	if one.Schema() != first || other.Schema() != first || first.Name != "shop.Order" {
		t.Errorf("one schema gave %p, %p and %p, named %q", first, one.Schema(), other.Schema(), first.Name)
	}
	v, err := decode(t.Context(), one, "t", []byte(wrapped(schema, `{"b":"AA=="}`)), nil)
	if err != nil || v.Text != "" {
		t.Errorf("a converted object keeps the source %q, %v", v.Text, err)
	}
}

func TestUnavailable(t *testing.T) {
	d := valueDecoder(t, format.Config{Value: format.ConnectJSON})
	text := `"` + marker + `"`
	numbers := strings.ReplaceAll(fmt.Sprint([]byte(marker)), " ", ",")
	for _, c := range [][2]string{
		{`{"type":"string"}`, text},
		{`{"type":"string"}`, `"` + hex.EncodeToString([]byte(marker)) + `"`},
		{`{"type":"bytes"}`, markerBase64},
		{debezium("string", "data.Json"), text},
		{debezium("string", "data.Json"), fmt.Sprintf("%q", "{"+text+":"+text+"}")},
		{debezium("string", "data.Xml"), text},
		{connectDecimal(2), markerBase64},
		{bitsOf(8), markerBase64},
		{arrayOf(`{"type":"string"}`), "[" + text + "]"},
		{arrayOf(`{"type":"string"}`), text},
		{arrayOf(debezium("string", "data.Json")), "[" + text + "]"},
		{arrayOf(`{"type":"bytes"}`), "[" + markerBase64 + "]"},
		{arrayOf(`{"type":"int64"}`), numbers},
		{arrayOf(debezium("string", "data.Uuid")), `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{`{"type":"map","keys":{"type":"string"},"values":{"type":"string"}}`, "{" + text + ":" + text + "}"},
	} {
		for _, schema := range []string{c[0], "null"} {
			if v, err := decode(t.Context(), d, "t", []byte(wrapped(schema, c[1])), nil); err != nil || !logical.IsUnavailable(&v) {
				t.Errorf("%s as %s is %s, %v", c[1], schema, show(v), err)
			}
		}
	}
	for _, ordinary := range []string{
		`null`, `1`, `"` + marker + `s"`, `[]`, `{}`, "[" + text + "," + text + "]", "[[" + text + "]]", `{"a":` + text + `}`,
		`"b68a35a7-17ad-35b3-af2a-ae46edb4545a"`, strings.Replace(numbers, "100", "99", 1),
	} {
		if v, err := json.Parse(ordinary); err != nil || logical.IsUnavailable(&v) {
			t.Errorf("%s is taken for the marker, %v", ordinary, err)
		}
	}
	if logical.IsUnavailable(&record.Value{}) {
		t.Error("an absent field is taken for the marker")
	}
}
