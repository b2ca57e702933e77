package format_test

import (
	"testing"

	"github.com/lockstep/lockstep/transform/format"
)

func csvConfig(columns ...string) format.Config {
	return format.Config{Value: format.CSV, CSV: format.CSVConfig{Columns: columns}}
}

func TestCSV(t *testing.T) {
	d := valueDecoder(t, csvConfig("order_id", "v"))
	for _, c := range [][2]string{
		{`1,`, `{order_id:"1" v:null}`},
		{`2,""`, `{order_id:"2" v:""}`},
		{`,`, `{order_id:null v:null}`},
		{"3,\"a\nb\"", `{order_id:"3" v:"a\nb"}`},
		{"\"a\r\n\r\nb\",\"c\r\n\"\r\n", `{order_id:"a\r\n\r\nb" v:"c\r\n"}`},
		{"\"a\nb\",", `{order_id:"a\nb" v:null}`},
		{`"é,""x""",""""`, `{order_id:"é,\"x\"" v:"\""}`},
		{"\ufeff4,x\r\n", `{order_id:"4" v:"x"}`},
		{"4,\r\n\r\n", `{order_id:"4" v:null}`},
		{` 5 ,NULL`, `{order_id:" 5 " v:"NULL"}`},
		{`6,v`, `{order_id:"6" v:"v"}`},

		{`1`, `!expected 2 fields, one for each of the columns in format.csv, and found 1`},
		{`1,a,b`, `!found 3: quote a field`},
		{`1,a,`, `!drop the delimiter at the end`},
		{`1;a`, `!set format.csv.delimiter to ";"`},
		{"1\ta", `!set format.csv.delimiter to "\t"`},
		{"1,a\n2,b", `!several lines`},
		{"1\r2,b", `!several lines`},
		{"order_id,v\n1,a", `!no header line`},
		{"order_id,v\n", `!header line`},
		{`"Order ID","V"`, `!header line`},
		{`1,"a`, `!quote whole fields`},
		{`1, "a"`, `!quote whole fields`},
		{"1,caf\xe9", `!not UTF-8`},
		{"\xff\xfe1\x00,\x00", `!UTF-16`},
		{"1\x00,\x00a\x00", `!UTF-16`},
		{``, `!no row`},
	} {
		expect(t, d, c[0], c[1])
	}
}

func TestCSVOptions(t *testing.T) {
	set := open(t, format.Config{Value: format.CSV, Key: format.CSV, CSV: format.CSVConfig{
		Columns: []string{"a", "b", "c"}, KeyColumns: []string{"id"}, Delimiter: "¦", NullText: `\N`,
	}})
	expect(t, set.Decoder(format.CSV, format.ValuePart), `1,5¦\N¦"\N"`, `{a:"1,5" b:null c:"\\N"}`)
	expect(t, set.Decoder(format.CSV, format.KeyPart), `7`, `{id:"7"}`)
}
