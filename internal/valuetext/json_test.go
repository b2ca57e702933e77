package valuetext_test

import (
	"encoding/json"
	"math"
	"testing"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func TestAppendJSONAndText(t *testing.T) {
	for _, c := range []struct {
		value      record.Value
		json, text string
	}{
		{record.Value{}, `null`, ``},
		{record.NullValue(), `null`, ``},
		{record.BoolValue(true), `true`, `true`},
		{record.IntValue(math.MinInt64), `-9223372036854775808`, `-9223372036854775808`},
		{record.NumberValue("1.50e400"), `1.50e400`, `1.50e400`},
		{record.NumberValue("-Infinity"), `"-Infinity"`, `-Infinity`},
		{record.StringValue("é\"\\\n\x00"), `"é\"\\\n\u0000"`, "é\"\\\n\x00"},
		{record.BytesValue([]byte{0, 0xff}), `"AP8="`, "\x00\xff"},
		{record.Value{Kind: record.JSON, Text: `{"a": 1}`}, `{"a": 1}`, `{"a": 1}`},
		{record.Value{Kind: record.Date, Int: 19675}, `"2023-11-14"`, `2023-11-14`},
		{record.Value{Kind: record.Date, Int: -735160}, `"-0043-03-15"`, `-0043-03-15`},
		{record.Value{Kind: record.Date, Int: record.NegativeInfinity}, `"-infinity"`, `-infinity`},
		{record.Value{Kind: record.Time, Int: record.MicrosPerDay}, `"24:00:00"`, `24:00:00`},
		{record.Value{Kind: record.Timestamp, Int: -1, Nanos: 10}, `"1969-12-31T23:59:59.99999901Z"`, `1969-12-31T23:59:59.99999901Z`},
		{record.Value{Kind: record.Duration, Int: 2500001}, `"PT2.500001S"`, `PT2.500001S`},
		{record.Value{Kind: record.Duration, Int: -7}, `"PT-0.000007S"`, `PT-0.000007S`},
		{record.Value{Kind: record.Duration, Int: -1000000, Nanos: 1}, `"PT-0.999999999S"`, `PT-0.999999999S`},
		{record.Value{Kind: record.Array, Text: `[ 1 ]`, Items: []record.Value{record.IntValue(1)}}, `[ 1 ]`, `[ 1 ]`},
		{
			record.ObjectValue(record.Value{Name: "gone"}, record.ArrayValue(record.Value{}, record.IntValue(1)).Named(`"`), record.ObjectValue().Named("o")),
			`{"\"":[null,1],"o":{}}`, `{"\"":[null,1],"o":{}}`,
		},
	} {
		if got := string(valuetext.AppendJSON([]byte("x"), c.value)); got != "x"+c.json {
			t.Errorf("AppendJSON(%+v) = %s, want x%s", c.value, got, c.json)
		}
		if got := string(valuetext.AppendText([]byte("x"), c.value)); got != "x"+c.text {
			t.Errorf("AppendText(%+v) = %q, want x%s", c.value, got, c.text)
		}
	}
}

func FuzzAppendJSONString(f *testing.F) {
	f.Add("a\x00\"\\\x1f\u2028😀")
	f.Fuzz(func(t *testing.T, text string) {
		var back string
		err := json.Unmarshal(valuetext.AppendJSON(nil, record.StringValue(text)), &back)
		if utf8.ValidString(text) && (err != nil || back != text) {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	})
}
