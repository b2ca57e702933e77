package table

import (
	"testing"

	"github.com/lockstep/lockstep/record"
)

func TestAggregatesTakeOnlyFiniteNumbers(t *testing.T) {
	values := []record.Value{
		parsed(`"NaN"`), parsed(`" nan"`), parsed(`"Infinity"`), parsed(`"-inf"`), parsed(`"POSITIVE_INFINITY"`),
		record.NumberValue("NaN"), record.NumberValue("-Infinity"),
	}
	for _, column := range []string{"numeric", "float4", "float8"} {
		for _, function := range []Function{Sum, Min, Max, Last} {
			target, err := Bind(&Spec{Mode: Aggregate, Aggregate: map[string]Function{"n": function}}, &Table{
				Columns: []Column{{Name: "id", Type: sampleTypes["int4"]}, {Name: "n", Type: sampleTypes[column]}},
				Uniques: []Unique{{Primary: true, Plain: true, Columns: []int{0}}},
			})
			if err != nil {
				t.Fatal(err)
			}
			for _, v := range values {
				if got := convert(t, target.Codecs[1], v); (got == "!"+OutOfRange) == (function == Last) {
					t.Errorf("%s of %s in %s: got %s", function, v.Text, column, got)
				}
			}
			if got := convert(t, target.Codecs[1], parsed("2")); got[0] != '2' {
				t.Errorf("%s of 2 in %s: got %s", function, column, got)
			}
		}
	}
}
