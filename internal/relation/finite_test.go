package relation

import (
	"testing"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestAggregatesTakeOnlyFiniteNumbers(t *testing.T) {
	values := []record.Value{
		parsed(`"NaN"`), parsed(`" nan"`), parsed(`"Infinity"`), parsed(`"-inf"`), parsed(`"POSITIVE_INFINITY"`),
		record.NumberValue("NaN"), record.NumberValue("-Infinity"),
	}
	for _, column := range []string{"numeric", "float4", "float8"} {
		for _, function := range []table.Function{table.Sum, table.Min, table.Max, table.Last} {
			target, err := Bind(&table.Spec{Mode: table.Aggregate, Aggregate: map[string]table.Function{"n": function}}, &Table{
				Columns: []Column{{Name: "id", Type: sampleTypes["int4"]}, {Name: "n", Type: sampleTypes[column]}},
				Uniques: []Unique{{Primary: true, Plain: true, Columns: []int{0}}},
			})
			if err != nil {
				t.Fatal(err)
			}
			for _, v := range values {
				if got := convert(t, target.Codecs[1], v); (got == "!"+OutOfRange) == (function == table.Last) {
					t.Errorf("%s of %s in %s: got %s", function, v.Text, column, got)
				}
			}
			if got := convert(t, target.Codecs[1], parsed("2")); got[0] != '2' {
				t.Errorf("%s of 2 in %s: got %s", function, column, got)
			}
		}
	}
}
