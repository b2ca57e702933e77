package relation

import (
	"slices"
	"testing"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

var commonValues = []conversion{
	{column: "int4", value: parsed(`"1e3"`)},
	{column: "int8", value: parsed(`1700000000012`)},
	{column: "float4", value: record.IntValue(42)},
	{column: "float8", value: parsed(`51.507351`)},
	{column: "numeric", value: record.IntValue(1234567)},
	{column: "numeric(5,2)", value: parsed(`129.99`)},
	{column: "bool", value: parsed(`true`)},
	{column: "text", value: parsed(`"a line of ordinary text, not very long"`)},
	{column: "varchar(3)", value: parsed(`"été"`)},
	{column: "uuid", value: parsed(`"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`)},
	{column: "bytea", reading: table.Base64, value: parsed(`"YSBsaW5lIG9mIG9yZGluYXJ5IHRleHQ="`)},
	{column: "json", value: parsed(`{"tags":["gift","express"],"weight":1.25}`)},
	{column: "jsonb", value: record.Value{Kind: record.Object, Text: `{"tags":["gift","express"],"weight":1.25}`}},
	{column: "date", value: parsed(`"2023-11-14"`)},
	{column: "time", value: parsed(`"22:13:20.012"`)},
	{column: "timestamp", reading: table.EpochMillis, value: parsed(`1700000000012`)},
	{column: "timestamptz", value: parsed(`"2023-11-14T22:13:20.012345Z"`)},
}

// rarerValues has one of each family that commonValues lacks. They may allocate.
var rarerValues = []conversion{
	{column: "interval", value: parsed(`"P1DT2H30M"`)},
	{column: "mood", value: parsed(`"happy"`)},
	{column: "money", value: parsed(`129.99`)},
	{column: "varbit", value: parsed(`"1010110011110000"`)},
	{column: "hstore", value: parsed(`{"color":"red","size":"large"}`)},
	{column: "vector", value: parsed(`[0.12,-0.5,0.033,0.91,-0.27,0.64,0.008,-0.75]`)},
	{column: "text[]", value: parsed(`["gift","express","fragile"]`)},
	{column: "int4[]", value: parsed(`[17,4096,3]`)},
	{column: "tsrange", value: parsed(`{"lower":"2023-11-14T22:13:20","upper":"2023-11-15T06:00:00"}`)},
	{column: "int4multirange", value: parsed(`[{"lower":1,"upper":5},{"lower":8,"upper":13}]`)},
	{column: "visit", value: parsed(`{"user_id":734021,"day":"2023-11-14","tags":["gift"]}`)},
	{column: "inet", value: parsed(`"192.0.2.17"`)},
}

var commonSums = []string{"int8", "float8", "numeric(5,2)"}

func appender(t testing.TB, c conversion) func() {
	codec, buffer := sampleCodec(t, c.column, c.reading, ""), make([]byte, 0, 256)
	return func() {
		// The copy would be an allocation if Append let its argument escape.
		v := c.value
		if _, err := codec.Append(buffer, &v); err != nil {
			t.Fatal(err)
		}
	}
}

func adder(t testing.TB, column string) func() {
	typ, a, b, buffer := sampleTypes[column], sampleCell(t, column, "129"), sampleCell(t, column, "-7"), make([]byte, 0, 256)
	return func() {
		if _, ok := typ.Add(buffer, a, b); !ok {
			t.Fatal("no sum")
		}
	}
}

func TestCommonTypesDoNotAllocate(t *testing.T) {
	for _, c := range commonValues {
		if n := testing.AllocsPerRun(100, appender(t, c)); n > 0 {
			t.Errorf("a cell of %s takes %v allocations", c.column, n)
		}
	}
	for _, column := range commonSums {
		if n := testing.AllocsPerRun(100, adder(t, column)); n > 0 {
			t.Errorf("a sum of %s takes %v allocations", column, n)
		}
	}
}

func benchmarkStep(b *testing.B, step func()) {
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, c := range slices.Concat(commonValues, rarerValues) {
		b.Run(c.column, func(b *testing.B) { benchmarkStep(b, appender(b, c)) })
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, column := range commonSums {
		b.Run(column, func(b *testing.B) { benchmarkStep(b, adder(b, column)) })
	}
}
