package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

func TestJSON(t *testing.T) {
	d := valueDecoder(t, format.Config{Value: format.JSON})
	for _, c := range [][2]string{
		{`{"a":1,"b":"x","c":null,"d":true,"e":false}`, `{a:#1 b:"x" c:null d:true e:false}`},
		{` { "a" : [ 1 , { "b" : [ ] } , [2] ] , "c" : { } } `, `{a:[#1 {b:[]} [#2]] c:{}}`},
		{`[9007199254740993,-0,1.50,1e999999,123456789012345678901234]`, `[#9007199254740993 #-0 #1.50 #1e999999 #123456789012345678901234]`},
		{`"1234"`, `"1234"`},
		{`7`, `#7`},
		{`null`, `null`},
		{`{"\u0061\n":"\ud83d\ude00\u0000\\","":":,"}`, "{a\n:\"😀\\x00\\\\\" :\":,\"}"},
		{"\ufeff{\"a\":1}", `{a:#1}`},
		{"{\"a\":1}\r\n", `{a:#1}`},
		{`[{"a":1},{"a":{"a":2}}]`, `[{a:#1} {a:{a:#2}}]`},

		{`{"a":1,"b":2,"a":3}`, `!the name "a" twice`},
		{`{"x":[{"a":1,"\u0061":2}]}`, `!the name "a" twice`},
		{`{"a":1} x`, `!text follows`},
		{"{\"a\":1}\n{\"a\":2}", `!one document in each record`},
		{"{\"a\":1}\x00", `!text follows`},
		{"{\"a\":\"caf\xe9\"}", `!invalid UTF-8`},
		{"{\"\xff\":1}", `!invalid UTF-8`},
		{`"\udc00"`, `!surrogate`},
		{`{"a":1,}`, `!invalid_json`},
		{`{"a":NaN}`, `!invalid_json`},
		{`{"a":1.2.3}`, `!invalid_json`},
		{`{"a":01}`, `!invalid_json`},
		{`{"a":1]`, `!invalid_json`},
		{`{"a":`, `!ends early`},
		{``, `!a tombstone must be a Kafka null`},
		{"\x00\x00\x00\x00\x07{\"a\":1}", "!set `format.value: registry`"},
		{"\xff\xfe{\x00}\x00", `!UTF-16`},
		{"{\x00}\x00", `!UTF-16`},
		{"\x00{\x00}", `!UTF-16`},
		{"\x1f\x8b\x08", `!gzip`},
	} {
		expect(t, d, c[0], c[1])
	}
	expectSchema(t, d, "none")
}

func TestJSONFindsARepeatedNameAmongMany(t *testing.T) {
	d := valueDecoder(t, format.Config{Value: format.JSON})
	for _, count := range []int{100, 5000} {
		var members strings.Builder
		for i := range count {
			fmt.Fprintf(&members, `"f%d":0,`, i)
		}
		expect(t, d, "{"+members.String()+`"f77":0}`, `!"f77" twice`)
		if v, err := json.Parse("{" + members.String() + `"g":0}`); err != nil || len(v.Items) != count+1 {
			t.Errorf("%d distinct names: %d members, %v", count+1, len(v.Items), err)
		}
	}
}

func TestJSONLimits(t *testing.T) {
	d := valueDecoder(t, format.Config{Value: format.JSON})
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	expect(t, d, nested(record.MaxDepth), nested(record.MaxDepth))
	expect(t, d, nested(record.MaxDepth+1), "!too_deep")
	deep := nested(100_000)
	if n := allocated(func() { expect(t, d, deep, "!exceeded max depth") }); n > 4<<20 {
		t.Errorf("deep nesting took %d bytes", n)
	}
	expect(t, d, "["+strings.Repeat("0,", 1<<20)+"0]", "!too_many_values")
	expect(t, d, `[1]`, `[#1]`)
}

func TestJSONKeepsTheSourceOfContainers(t *testing.T) {
	v, err := json.Parse(` {"a": [1.0, {"b" : "\u00e9"}] } `)
	if err != nil {
		t.Fatal(err)
	}
	if got := v.Text + "|" + v.Field("a").Text; got != `{"a": [1.0, {"b" : "\u00e9"}] }|[1.0, {"b" : "\u00e9"}]` {
		t.Errorf("got %s", got)
	}
}

func TestTextAndBytes(t *testing.T) {
	set := open(t, format.Config{})
	text, bytes := set.Decoder(format.Text, format.KeyPart), set.Decoder(format.Bytes, format.ValuePart)
	expect(t, text, " é\n", `" é\n"`)
	expect(t, text, "", `""`)
	expect(t, text, "\xff\x00", "!use the format bytes")
	expect(t, text, "\x00\x00\x00\x00\x01\x80", "!set `format.key: registry`")
	expect(t, bytes, "\xff\x00", "xff00")
	expect(t, bytes, "", "x")
}

func TestJSONStringsOfEveryLength(t *testing.T) {
	for length := range 40 {
		for _, text := range []string{strings.Repeat("!", length), strings.Repeat("#", length) + `"é`, strings.Repeat("¢", length)} {
			want := record.ObjectValue(record.StringValue(text).Named(text))
			v, err := json.Parse(string(valuetext.AppendJSON(nil, want)))
			if err != nil || len(v.Items) != 1 || v.Items[0].Name != text || v.Items[0].Text != text {
				t.Errorf("%q came back as %+v, %v", text, v, err)
			}
		}
	}
}
