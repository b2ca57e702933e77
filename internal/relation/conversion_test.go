package relation

import (
	"math"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestNumbers(t *testing.T) {
	checkConversions(t, []conversion{
		{"int8", "", parsed(`9007199254740993`), "9007199254740993"},
		{"int8", "", parsed(`"-9223372036854775808"`), "-9223372036854775808"},
		{"int8", "", parsed(`9223372036854775808`), "!out_of_range"},
		{"int8", "", parsed(`18446744073709551615`), "!out_of_range"},
		{"int2", "", record.IntValue(32768), "!out_of_range"},
		{"int4", "", parsed(`1.5`), "!inexact_value"},
		{"int4", "", parsed(`1e-999999`), "!inexact_value"},
		{"int4", "", parsed(`1.0`), "1"},
		{"int4", "", parsed(`1e3`), "1000"},
		{"int4", "", parsed(`"7"`), "7"},
		{"int4", "", parsed(`1e99999999999999999999`), "!out_of_range"},
		{"int4", "", parsed(`"NaN"`), "!out_of_range"},
		{"int4", "", parsed(`""`), "!invalid_value"},
		{"int4", "", parsed(`true`), "!invalid_value"},
		{"int4", "", typed(record.Date, 1), "!invalid_value"},
		{"float4", "", record.IntValue(16777217), "1.6777216e+07"},
		{"float4", "", parsed(`1.00000005960464477539062500001`), "1.0000001"},
		{"float4", "", parsed(`1e39`), "!out_of_range"},
		{"float8", "", parsed(`1e-400`), "!out_of_range"},
		{"float8", "", parsed(`"0x10"`), "!invalid_value"},
		{"float8", "", parsed(`"NAN"`), "NaN"},
		{"numeric", "", parsed(`123456789012345678901234`), "123456789012345678901234e0"},
		{"numeric", "", parsed(`"1234"`), "1234e0"},
		{"numeric", "", parsed(`"NAN"`), "NaN"},
		{"numeric", "", parsed(`"-infinity"`), "-Infinity"},
		{"numeric", "", parsed(`1e131071`), "1000e131068"},
		{"numeric", "", parsed(`1e999999`), "!out_of_range"},
		{"numeric(5,2)", "", parsed(`-99.995`), "-10000e-2"},
		{"numeric(5,2)", "", parsed(`-0.004`), "0e-2"},
		{"numeric(5,2)", "", parsed(`999.995`), "!out_of_range"},
		{"numeric(5,2)", "", parsed(`"Infinity"`), "!out_of_range"},
		{"numeric(3,-2)", "", parsed(`1250`), "1300e0"},
		{"bool", "", parsed(`"Yes"`), "true"},
		{"bool", "", record.IntValue(0), "false"},
		{"bool", "", parsed(`2`), "!invalid_value"},
		{"oid", "", parsed(`-1`), "!out_of_range"},
	})
}

func TestUnscaledDecimals(t *testing.T) {
	checkConversions(t, []conversion{
		{"numeric(5,2)", table.Decimal, parsed(`"/w=="`), "-1e-2"},
		{"numeric(5,2)", table.Decimal, parsed(`"AP8="`), "255e-2"},
		{"numeric(5,2)", table.Decimal, parsed(`2.55`), "255e-2"},
		{"numeric(5,2)", table.Decimal, record.BytesValue([]byte{0, 0xff}), "255e-2"},
		{"numeric", "decimal(0)", parsed(`"1234"`), "-2658824e0"},
		{"numeric", "decimal(0)", parsed(`"AQAAAAAAAAAAAAAAAAAAAAA="`), "340282366920938463463374607431768211456e0"},
		{"numeric", table.Decimal, parsed(`{"scale":3,"value":"MDk="}`), "12345e-3"},
		{"numeric", table.Decimal, parsed(`{"scale":2000000000,"value":"MDk="}`), "!out_of_range"},
		{"numeric", table.Decimal, parsed(`{"scale":3,"value":"MDk=","unit":"kg"}`), "!invalid_value"},
		{"numeric", table.Decimal, parsed(`"MDk="`), "!ambiguous_value"},
		{"numeric", "decimal(0)", record.StringValue(strings.Repeat("B", 1<<20)), "!out_of_range"},
		{"int4", "decimal(-1)", parsed(`"MDk="`), "123450"},
	})
}

func TestTextAndBytes(t *testing.T) {
	const id = "a0eebc999c0b4ef8bb6d6bb9bd380a11"
	checkConversions(t, []conversion{
		{"text", "", parsed(`1.50`), "1.50"},
		{"text", "", parsed(`{"a":[true]}`), `{"a":[true]}`},
		{"text", "", record.BytesValue([]byte("é")), "é"},
		{"text", "", record.BytesValue([]byte{0xff}), "!invalid_value"},
		{"varchar(3)", "", parsed(`"ééé"`), "ééé"},
		{"varchar(3)", "", parsed(`"abcd"`), "!too_long"},
		{"varchar(3)", "", parsed(`"abc "`), "!too_long"},
		{"varchar(3)[]", "", parsed(`"{abcd}"`), "!too_long"},
		{"char(3)", "", parsed(`"a    "`), "a"},
		{"name", "", record.StringValue(strings.Repeat("n", 64)), "!too_long"},
		{"mood", "", parsed(`"added later"`), "added later"},
		{"inet", "", parsed(`10`), "!invalid_value"},
		{"uuid", "", parsed(`"{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}"`), id},
		{"uuid", "", record.StringValue(id), id},
		{"uuid", "", record.BytesValue([]byte("0123456789abcdef")), "30313233343536373839616263646566"},
		{"uuid", "", parsed(`"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1g"`), "!invalid_value"},
		{"bytea", table.Base64, record.BytesValue([]byte{0, 0xff}), `\x00ff`},
		{"bytea", "", parsed(`"\\x00ff"`), `\x00ff`},
		{"bytea", "", parsed(`"1234"`), "!ambiguous_value"},
		{"bytea", table.Hex, parsed(`"1234"`), `\x1234`},
		{"bytea", table.Base64, parsed(`"1234"`), `\xd76df8`},
		{"bytea", table.Base64, parsed(`"-_8"`), `\xfbff`},
		{"bytea", table.UTF8, parsed(`"\\x1"`), `\x5c7831`},
		{"bit(16)", table.Bits, parsed(`"A4A="`), "1000000000000011"},
		{"bit(16)", table.Bits, parsed(`"AQ=="`), "0000000000000001"},
		{"bit(16)", table.Bits, parsed(`"AAAB"`), "!too_long"},
		{"bit(16)", "", parsed(`"01"`), "!invalid_value"},
		{"varbit", table.Bits, parsed(`"AQ=="`), "!ambiguous_value"},
	})
}

func TestJSON(t *testing.T) {
	checkConversions(t, []conversion{
		{"jsonb", "", parsed(`"hello"`), `"hello"`},
		{"jsonb", "", parsed(`"123"`), `"123"`},
		{"jsonb", "", parsed(`{"id":9007199254740993}`), `{"id":9007199254740993}`},
		{"jsonb", "", document(`{"a":1}`), `{"a":1}`},
		{"jsonb", "", document(`null`), `null`},
		{"jsonb", table.JSON, parsed(`"123"`), `123`},
		{"jsonb", table.JSON, parsed(`"hello"`), "!invalid_value"},
		{"jsonb", "", document(`{"a":1,"a":2}`), "!invalid_value"},
		{"json", "", document(`{"a":"\u0000","a":"\udc00"}`), `{"a":"\u0000","a":"\udc00"}`},
		{"jsonb", "", parsed(`["1e999999",-1e999999]`), "!out_of_range"},
		{"jsonb", "", parsed(`["\"1e999999",true,1e3]`), `["\"1e999999",true,1e3]`},
		{"json", "", document(strings.Repeat("[", 2000) + strings.Repeat("]", 2000)), "!out_of_range"},
		{"json", "", document(strings.Repeat("[", 100_000)), "!invalid_value"},
	})
}

func TestNul(t *testing.T) {
	for _, c := range []struct {
		column string
		value  record.Value
		// want is the result under reject, strip and replace.
		want [3]string
	}{
		{"text", parsed(`"a\u0000b"`), [3]string{"!nul_character", "ab", "a\ufffdb"}},
		{"varchar(3)", parsed(`"abc\u0000"`), [3]string{"!nul_character", "abc", "!too_long"}},
		{"text[]", parsed(`["\u0000"]`), [3]string{"!nul_character", `{""}`, "{\"\ufffd\"}"}},
		{"jsonb", parsed(`"\\\u0000"`), [3]string{"!nul_character", `"\\"`, "\"\\\\\ufffd\""}},
		{"jsonb", document(`"\udc00"`), [3]string{"!invalid_value", "!invalid_value", "!invalid_value"}},
		{"jsonb", document(`"\\u0000x"`), [3]string{`"\\u0000x"`, `"\\u0000x"`, `"\\u0000x"`}},
		{"jsonb", document(`"\ud83d\ude00"`), [3]string{`"\ud83d\ude00"`, `"\ud83d\ude00"`, `"\ud83d\ude00"`}},
		{"jsonb", parsed(`{"a":1,"a\u0000":2}`), [3]string{"!nul_character", "!nul_character", "{\"a\":1,\"a\ufffd\":2}"}},
		{"hstore", parsed(`{"a":1,"a\u0000":2}`), [3]string{"!nul_character", "!inexact_value", "\"a\"=>\"1\",\"a\ufffd\"=>\"2\""}},
	} {
		for i, nul := range []table.Action{table.Reject, table.Strip, table.Replace} {
			if got := convert(t, sampleCodec(t, c.column, "", nul), c.value); got != c.want[i] {
				t.Errorf("%s into %s under %s: got %q, want %q", valuetext.AppendJSON(nil, c.value), c.column, nul, got, c.want[i])
			}
		}
	}
}

func TestTimes(t *testing.T) {
	checkConversions(t, []conversion{
		{"timestamp", "", typed(record.Timestamp, 1700000000012345), "2023-11-14 22:13:20.012345+00"},
		{"timestamp", table.EpochSeconds, typed(record.Timestamp, -1), "1969-12-31 23:59:59.999999+00"},
		{"timestamp", "", typed(record.Date, 19675), "2023-11-14 00:00:00+00"},
		{"timestamp", "", parsed(`1700000000012345`), "!ambiguous_value"},
		{"timestamp", table.EpochMicros, parsed(`1700000000012345`), "2023-11-14 22:13:20.012345+00"},
		{"timestamp", table.EpochSeconds, parsed(`-0.25`), "1969-12-31 23:59:59.75+00"},
		{"timestamp", table.EpochNanos, parsed(`"1700000000012345678"`), "2023-11-14 22:13:20.012346+00"},
		{"timestamp", table.EpochSeconds, parsed(`1700000000012345`), "!out_of_range"},
		{"timestamp", table.EpochMicros, record.IntValue(math.MaxInt64), "infinity"},
		{"timestamp", table.EpochMillis, parsed(`-9223372036832400000`), "-infinity"},
		{"timestamp", "", parsed(`"2023-11-05 01:30:00-04"`), "2023-11-05 05:30:00+00"},
		{"timestamptz", "", parsed(`"2023-11-05T01:30:00"`), "2023-11-05 01:30:00+00"},
		{"timestamptz", "", parsed(`"-infinity"`), "-infinity"},
		{"timestamptz", "", parsed(`"4715-01-01 BC"`), "!out_of_range"},
		{"timestamp(0)", "", parsed(`"2023-11-05T01:30:00.5"`), "2023-11-05 01:30:01+00"},
		{"date", "", typed(record.Date, 19675), "2023-11-14"},
		{"date", "", typed(record.Timestamp, 1), "!inexact_value"},
		{"date", "", parsed(`"2023-11-05T00:00:00+05:30"`), "2023-11-05"},
		{"date", table.EpochDays, parsed(`2146033979`), "infinity"},
		{"date", table.EpochDays, parsed(`-2147472691`), "-infinity"},
		{"date", table.EpochDays, parsed(`1.5`), "!invalid_value"},
		{"date", "", parsed(`"0000-00-00"`), "!invalid_value"},
		{"date[]", "", parsed(`["now"]`), "!invalid_value"},
		{"date[]", "", parsed(`"{01/02/03}"`), "!invalid_value"},
		{"date[]", "", parsed(`"{infinity}"`), `{"infinity"}`},
		{"time", "", typed(record.Time, record.MicrosPerDay), "24:00:00"},
		{"time", "", typed(record.Duration, -1), "!out_of_range"},
		{"time", table.Millis, parsed(`1500`), "00:00:01.5"},
		{"time", "", parsed(`"10:00+02"`), "!inexact_value"},
		{"timetz", "", parsed(`"10:00+02"`), "10:00:00+02:00:00"},
		{"interval", "", typed(record.Duration, -7), "+0 mons +0 days +0 hours +0 mins -7 us"},
		{"interval", table.Micros, parsed(`2500001`), "+0 mons +0 days +0 hours +0 mins +2500001 us"},
		{"interval", "", parsed(`"P1Y2M3DT4H5M-0.5S"`), "+14 mons +3 days +4 hours +4 mins +59500000 us"},
		{"interval", "", parsed(`"-3 4:05:06"`), "!invalid_value"},
		{"interval", "", parsed(`"1 day 1 day"`), "!invalid_value"},
		{"interval", "", parsed(`"0.3 years"`), "!inexact_value"},
		{"interval", "", parsed(`"9999999999 days"`), "!out_of_range"},
		{"interval day", "", parsed(`"1 day 1 hour"`), "!inexact_value"},
	})
}

func TestDebeziumInfinities(t *testing.T) {
	checkConversions(t, []conversion{
		{"numeric", "", parsed(`"POSITIVE_INFINITY"`), "Infinity"},
		{"numeric", "", parsed(`"NEGATIVE_INFINITY"`), "-Infinity"},
		{"numeric", "", parsed(`"NAN"`), "NaN"},
		{"numeric", "", parsed(`"-POSITIVE_INFINITY"`), "!invalid_value"},
		{"numeric[]", "", parsed(`["NEGATIVE_INFINITY"]`), `{"-Infinity"}`},
		{"numeric(5,2)", "", parsed(`"POSITIVE_INFINITY"`), "!out_of_range"},
		{"int8", "", parsed(`"POSITIVE_INFINITY"`), "!out_of_range"},
		{"float8", "", parsed(`"NEGATIVE_INFINITY"`), convert(t, sampleCodec(t, "float8", "", ""), parsed(`"-Infinity"`))},
		{"date", table.EpochDays, parsed(`-625821271`), "-infinity"},
	})
}

func TestDocumentsWithinAValue(t *testing.T) {
	within := func(text string) record.Value {
		return record.ObjectValue(record.ArrayValue(document(text)).Named("a"))
	}
	for _, column := range []string{"json", "jsonb", "text", "hstore"} {
		for _, malformed := range []string{`1],"admin":[true`, `"\ud800`, `"\`, "\"\xff\"", ``} {
			checkConversions(t, []conversion{{column, "", within(malformed), "!invalid_value"}})
		}
	}
	const repeated = `{"b":1,"b":2}`
	checkConversions(t, []conversion{
		{"jsonb", "", within(`{"b": 1}`), `{"a":[{"b": 1}]}`},
		{"jsonb", "", within(repeated), "!invalid_value"},
		{"jsonb[]", "", record.ArrayValue(within(repeated)), "!invalid_value"},
		{"json", "", within(repeated), `{"a":[` + repeated + `]}`},
		{"text", "", within(repeated), `{"a":[` + repeated + `]}`},
		{"text", "", document(`{`), `{`},
	})
}

func TestContainers(t *testing.T) {
	checkConversions(t, []conversion{
		{"text[]", "", parsed(`["x",null,"NULL","a,\"b\\"]`), `{"x",NULL,"NULL","a,\"b\\"}`},
		{"text[]", "", parsed(`[]`), `{}`},
		{"text[]", "", parsed(`[["p"],["q"]]`), `{{"p"},{"q"}}`},
		{"text[]", "", parsed(`[["p"],["q","r"]]`), "!invalid_value"},
		{"text[]", "", parsed(`["p",["q"]]`), "!invalid_value"},
		{"text[]", "", parsed(`[[]]`), "!invalid_value"},
		{"text[]", "", parsed(`[[[[[[["p"]]]]]]]`), "!invalid_value"},
		{"text[]", "", record.StringValue(`[0:3]={ a b ,null,\null,"" }`), `[0:3]={"a b",NULL,"null",""}`},
		{"text[]", "", parsed(`"{a,,b}"`), "!invalid_value"},
		{"text[]", "", parsed(`"a"`), "!invalid_value"},
		{"int4[]", table.JSON, parsed(`"[1,2.0]"`), `{"1","2"}`},
		{"bytea[]", table.Base64, parsed(`["AP8="]`), `{"\\x00ff"}`},
		{"jsonb[]", "", parsed(`[[1],"1",null]`), `{"[1]","\"1\"",NULL}`},
		{"jsonb[]", table.JSON, parsed(`["1"]`), `{"1"}`},
		{"box[]", "", parsed(`["(1,1),(0,0)",null]`), `{"(1,1),(0,0)";NULL}`},
		{"tsrange", table.EpochDays, parsed(`{"lower":0,"bounds":"(]"}`), `("1970-01-01 00:00:00+00",]`},
		{"tsrange", "", parsed(`"[now,)"`), "!invalid_value"},
		{"tsrange", "", parsed(`{"from":"2023-11-05"}`), "!invalid_value"},
		{"int4multirange", "", parsed(`["[1,3)",{"lower":5},"EMPTY"]`), `{["1","3"),["5",),empty}`},
		{"visit", "", parsed(`{"userId":1,"tags":["a"]}`), `("1",,"{\"a\"}")`},
		{"visit", "", parsed(`{"userId":1,"user_id":2}`), "!invalid_value"},
		{"visit", "", parsed(`{"other":1}`), "!invalid_value"},
		{"visit", "", parsed(`"(1,today,)"`), "!invalid_value"},
		{"visit", "", parsed(`"(1,)"`), "!invalid_value"},
		{"hstore", "", document(`{"a\"":"b","c":null}`), `"a\""=>"b","c"=>NULL`},
		{"vector", "", parsed(`[1,0.1,"2e3"]`), `[1,0.1,2000]`},
		{"vector", "", parsed(`[1,null]`), "!invalid_value"},
		{"point", "", parsed(`{"x":1.5,"y":2,"wkb":"AQ==","srid":null}`), `(1.5,2)`},
		{"point", "", parsed(`{"x":1.5,"y":2,"z":3}`), "!invalid_value"},
	})
}
