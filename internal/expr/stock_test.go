package expr_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// Where no fraction or null is involved, an expression means what it does in cel-go.
func TestAgreesWithStockCEL(t *testing.T) {
	env, err := cel.NewEnv(ext.Strings(), cel.Variable("value", cel.StringType), cel.Variable("key", cel.StringType),
		cel.Variable("index", cel.IntType), cel.Variable("offset", cel.IntType))
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(3, 4))
	word := func(most int) (text string) {
		for range r.IntN(most + 1) {
			text += []string{"a", "a", "B", "é", "😀", " "}[r.IntN(6)]
		}
		return text
	}
	for source := range strings.Lines(`size(value)
		value.contains(key) || value.startsWith(key) && !value.endsWith(key)
		value < key ? value + key : key
		value.charAt(index)
		value.indexOf(key)
		index < 0 || index >= size(value) ? 0 : value.indexOf(key, index)
		value.lastIndexOf(key)
		index < 0 || index >= size(value) ? 0 : value.lastIndexOf(key, index)
		value.substring(index)
		value.substring(index, offset)
		value.lowerAscii() + value.upperAscii() + value.trim() + value.reverse()
		value.replace(key, "<>") + value.replace(key, "", index)
		value.split(key).join("|") + value.split(key, index).join()
		"%s: %d%%".format([value, index])
		value.matches("^a+ ?é")
		value.split("").map(c, c != " ", c + c).filter(c, c in ["aa", "éé"]).join()
		value.split("").all(c, c.charAt(index) == "a")
		value.split("").exists(c, c == key || c.substring(offset) == "")
		value.split("").exists_one(c, c == key)
		-index * 3 + offset % index
		(timestamp("2024-02-28T22:00:00Z") + duration(string(index) + "h")).getDayOfYear("America/Lima")`) {
		tree, issues := env.Compile(source)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		stock, err := env.Program(tree)
		if err != nil {
			t.Fatal(err)
		}
		ours := compile(t, source)
		for range 500 {
			s := &expr.Scope{
				Value: record.StringValue(word(6)), Key: record.StringValue(word(2)),
				Index: r.IntN(9) - 1, Record: &record.Record{Offset: r.Int64N(8)},
			}
			input := map[string]any{"value": s.Value.Text, "key": s.Key.Text, "index": s.Index, "offset": s.Record.Offset}
			want, _, _ := stock.Eval(input)
			got, err := ours.Eval(s)
			if types.IsError(want) != (err != nil) || err == nil && string(valuetext.AppendText(nil, got)) != fmt.Sprint(want) {
				t.Errorf("%s of %#v = %q, %v; cel-go gives %q", strings.TrimSpace(source), input, valuetext.AppendText(nil, got), err, want)
				break
			}
		}
	}
}
