package format_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/transform/format"
)

func avroConfig(t testing.TB, schema string) format.Config {
	return format.Config{Value: format.Avro, SchemaFile: writeFile(t, t.TempDir(), "s.avsc", schema)}
}

// datum encodes ints as Avro's longs, and strings with their length.
func datum(parts ...any) string {
	var data []byte
	for _, part := range parts {
		switch part := part.(type) {
		case int:
			data = binary.AppendVarint(data, int64(part))
		case string:
			data = append(binary.AppendVarint(data, int64(len(part))), part...)
		case float32:
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(part))
		case float64:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(part))
		case []byte:
			data = append(data, part...)
		}
	}
	return string(data)
}

// avroRecord takes each field's name, then its type.
func avroRecord(name string, fields ...string) string {
	var members []string
	for i := 0; i < len(fields); i += 2 {
		members = append(members, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(members, ","))
}

func avroLogical(base, name string) string {
	return `{"type":"` + base + `","logicalType":"` + name + `"}`
}

const avroDecimal = `{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}`

func TestAvroTypes(t *testing.T) {
	for _, c := range []struct{ schema, data, want, described string }{
		{`"null"`, "", `null`, "json?"},
		{`"boolean"`, "\x01", `true`, "bool"},
		{`"long"`, datum(math.MinInt64), `-9223372036854775808`, "int64"},
		{`{"type":"int","connect.type":"int16"}`, datum(-2), `-2`, "int16"},
		{arrayOf(`"float"`), datum(2, float32(0.1), float32(math.NaN()), 0), `[#0.1 #NaN]`, "[float32]"},
		{arrayOf(`"double"`), datum(5, 512.07, 1e21, 5e-324, 1e6, math.Inf(-1), 0), `[#512.07 #1e+21 #5e-324 #1000000 #-Infinity]`, "[float64]"},
		{`"string"`, datum("é"), `"é"`, "string"},
		{`"bytes"`, datum("\x00\xff"), `x00ff`, "bytes"},
		{`{"type":"fixed","name":"F","size":2}`, "\x00\xff", `x00ff`, "bytes"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, datum(1), `"B"`, "string"},
		{`{"type":"map","values":["null","int"]}`, datum(2, "b", 1, 7, "a", 0, 0), `{a:null b:7}`, "map"},
		{arrayOf(`"null"`), datum(2, 0), `[null null]`, "[json?]"},

		{`["null",` + avroDecimal + `]`, datum(1, "\xcf\xc7"), `#-123.45`, "decimal(12,2)?"},
		{`[` + avroLogical("long", "timestamp-micros") + `,"null"]`, datum(0, 1700000000012345), `2023-11-14T22:13:20.012345Z`, "instant?"},
		{`{"type":"fixed","name":"F","size":3,"logicalType":"decimal","precision":5,"scale":1}`, "\xff\xff\xfe", `#-0.2`, "decimal(5,1)"},
		{avroLogical("bytes", "big-decimal"), datum(datum("\x30\x39", 3)), `#12.345`, "decimal"},
		{avroLogical("int", "date"), datum(19675), `2023-11-14`, "date"},
		{avroLogical("int", "time-millis"), datum(1500), `time(1.5s)`, "time"},
		{avroLogical("long", "time-micros"), datum(86400000000), `time(24h0m0s)`, "time"},
		{avroLogical("long", "timestamp-millis"), datum(-1), `1969-12-31T23:59:59.999Z`, "instant"},
		{avroLogical("long", "timestamp-nanos"), datum(1), `1970-01-01T00:00:00.000000001Z`, "instant"},
		{avroLogical("long", "local-timestamp-millis"), datum(1), `1970-01-01T00:00:00.001Z`, "timestamp"},
		{avroLogical("long", "local-timestamp-micros"), datum(1), `1970-01-01T00:00:00.000001Z`, "timestamp"},
		{avroLogical("long", "local-timestamp-nanos"), datum(1), `1970-01-01T00:00:00.000000001Z`, "timestamp"},
		{avroLogical("string", "uuid"), datum("u"), `"u"`, "uuid"},
		{avroLogical("string", "date"), datum("u"), `"u"`, "string"},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, "0123456789abcdef", `"30313233-3435-3637-3839-616263646566"`, "uuid"},
		{`{"type":"fixed","name":"F","size":12,"logicalType":"duration"}`, "\x01\x00\x00\x00\x02\x00\x00\x00\xeb\x03\x00\x00", `"P1M2DT1.003S"`, "interval"},

		{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, datum(math.MaxInt64), `infinity`, "timestamp"},
		{`{"type":"string","connect.name":"io.debezium.data.Json"}`, datum(`{}`), `json({})`, "json"},
		{`{"type":"bytes","connect.name":"io.debezium.data.Bits","connect.parameters":{"length":"4"}}`, datum("\x03"), `"0011"`, "bits(4)"},
		{
			`{"type":"bytes","logicalType":"decimal","precision":64,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal"}`,
			datum("\x01"), `#0.01`, "decimal",
		},
		{avroRecord("io.debezium.data.VariableScaleDecimal", "scale", `"int"`, "value", `"bytes"`), datum(3, "\x30\x39"), `#12.345`, "decimal"},

		{
			arrayOf(`["null","int",` + avroDecimal + `,{"type":"fixed","name":"n.F","size":1},{"type":"enum","name":"E","symbols":["A"]},` +
				arrayOf(`["null","float"]`) + `,{"type":"map","values":"boolean"},` + avroRecord("n.R", "d", avroLogical("int", "date")) + `]`),
			datum(8, 0, 1, 5, 2, "\x01", 3, []byte{9}, 4, 0, 5, 2, 0, 1, float32(1.5), 0, 6, 1, "k", []byte{1}, 0, 7, 1, 0),
			`[null 5 #0.01 x09 "A" [null #1.5] {k:true} {d:1970-01-02}]`, "[json?]",
		},
		{arrayOf(arrayOf(`"double"`)), datum(-1, 10, 1, 0.5, 0, 0), `[[#0.5]]`, "[[float64]]"},
		{`["string"]`, datum(0, "a"), `"a"`, "string"},
		{
			avroRecord("n.Pair", "a", avroRecord("Row", "x", avroDecimal), "b", `["null","Row"]`, "c", `"n.Row"`),
			datum("\x01", 1, "\x02", "\x03"), `{a:{x:#0.01} b:{x:#0.02} c:{x:#0.03}}`, "{a:{x:decimal(12,2)} b:{x:decimal(12,2)}? c:{x:decimal(12,2)}}",
		},
		{
			avroRecord("n.List", "v", avroDecimal, "next", `["null","List"]`, "more", arrayOf(`"List"`)),
			datum("\x01", 1, "\x02", 0, 0, 1, "\x03", 0, 0, 0), `{v:#0.01 next:{v:#0.02 next:null more:[]} more:[{v:#0.03 next:null more:[]}]}`,
			"{v:decimal(12,2) next:json? more:[json]}",
		},
		{"\ufeff" + `{"type":"record","name":"R","fields":[{"name":"default","type":"string","default":null}]}`, datum("x"), `{default:"x"}`, "{default:string}"},
	} {
		d := valueDecoder(t, avroConfig(t, c.schema))
		for range 2 {
			expect(t, d, c.data, c.want)
		}
		expectSchema(t, d, c.described)
	}
}

func TestAvroKeepsNothingOfEarlierRecords(t *testing.T) {
	d := valueDecoder(t, avroConfig(t, avroRecord("R", "o", `["null","bytes"]`, "a", arrayOf(`["null","string"]`))))
	first := []byte(datum(1, "old", 2, 1, "x", 1, "y", 0))
	unchanged := string(first)
	if _, err := decode(t.Context(), d, "t", first, nil); err != nil {
		t.Fatal(err)
	}
	expect(t, d, datum(1, "n", 1, 0, 0), `{o:x6e a:[null]}`)
	expect(t, d, datum(0, 0), `{o:null a:[]}`)
	if string(first) != unchanged {
		t.Errorf("an earlier record became %q", first)
	}

	d = valueDecoder(t, avroConfig(t, `{"type":"map","values":"int"}`))
	expect(t, d, datum(1, "a", 1, 0), `{a:1}`)
	expect(t, d, datum(1, "b", 2, 9), `!invalid_avro`)
	expect(t, d, datum(1, "c", 3, 0), `{c:3}`)
}

func TestAvroRejects(t *testing.T) {
	const huge = 1 << 40
	for _, c := range []struct{ schema, data, want string }{
		{`"long"`, "", "invalid_avro"},
		{`"long"`, datum(1, 2), "1 bytes follow"},
		{`"int"`, datum(huge), "invalid_avro"},
		{`"string"`, "\x00\x00\x00\x00\x01\x02a", "format.value: registry"},
		{`"string"`, "Obj\x01", "container file"},
		{avroRecord("R", "s", `"string"`), datum("\xff"), "s: a string is not UTF-8"},
		{`{"type":"map","values":"int"}`, datum(1, "\xff", 1, 0), "not UTF-8"},
		{`["null","int"]`, datum(2), "invalid_avro"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, datum(1), "invalid_avro"},
		{avroLogical("long", "timestamp-millis"), datum(math.MaxInt64), "beyond the range"},
		{avroLogical("bytes", "big-decimal"), datum("\x7e"), "big-decimal"},
		{`"bytes"`, datum(huge), "invalid_avro"},
		{`"string"`, datum(-1), "invalid_avro"},
		{arrayOf(`"int"`), datum(huge, 1), "invalid_avro"},
		{arrayOf(`"null"`), datum(huge, 0), "invalid_avro"},
		{arrayOf(arrayOf(`"null"`)), datum(10_000) + strings.Repeat(datum(4000, 0), 10_000) + "\x00", "too_many_values"},
		// Each level claims as many children as the bytes after it could hold.
		{avroRecord("T", "n", `"int"`, "children", arrayOf(`"T"`)), strings.Repeat(datum(0, 50_000), 300) + strings.Repeat("\x80", 100_000), "malformed"},
		{arrayOf(arrayOf(`"int"`)), datum(1, math.MinInt64, 0), "malformed"},
		{arrayOf(arrayOf(`["null","int"]`)), datum(1, 1, 2), "malformed"},
		{`{"type":"map","values":"null"}`, datum(huge, "a"), "invalid_avro"},
		{avroRecord("L", "next", `["null","L"]`), strings.Repeat("\x02", 100_000) + "\x00", "invalid_avro"},
	} {
		d := valueDecoder(t, avroConfig(t, c.schema))
		if n := allocated(func() { expect(t, d, c.data, "!"+c.want) }); n > 8<<20 {
			t.Errorf("%s took %d bytes", c.schema, n)
		}
	}
}

func TestAvroSchemaThatDoublesAtEachStep(t *testing.T) {
	schema := avroRecord("R0", "v", `"int"`)
	for i := 1; i <= 40; i++ {
		schema = avroRecord(fmt.Sprint("R", i), "a", `["null",`+schema+`]`, "b", fmt.Sprintf(`["null","R%d"]`, i-1))
	}
	expect(t, valueDecoder(t, avroConfig(t, schema)), datum(0, 1, 0, 0), `{a:null b:{a:null b:null}}`)
}
