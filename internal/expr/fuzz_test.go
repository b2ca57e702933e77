package expr_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func FuzzEval(f *testing.F) {
	for line := range strings.Lines(blocks(f, "cel")) {
		source, _, _ := strings.Cut(line, " // ")
		f.Add(strings.TrimSpace(source))
	}
	s := scopeOf(f, blocks(f, "json"), sample(f).Value.Items...)
	f.Fuzz(func(t *testing.T, source string) {
		e, err := expr.Compile(source)
		if err != nil {
			if fault, ok := errors.AsType[*setting.Error](err); !ok || fault.Line < 1 || fault.Column < 1 {
				t.Fatalf("Compile gave %#v, want a *setting.Error with a place", err)
			}
			return
		}
		if problem := misbehaviour(e, s); problem != "" {
			t.Fatal(problem)
		}
	})
}

// misbehaviour describes an outcome that is neither a sound value nor a rejection.
func misbehaviour(e *expr.Expr, s *expr.Scope) string {
	v, err := e.Eval(s)
	if reject, ok := errors.AsType[*record.Reject](err); ok && reject.Code == "expression" {
		return ""
	}
	if text := valuetext.AppendJSON(nil, v); err != nil || !json.Valid(text) || !utf8.Valid(text) || v.Nanos > 999 {
		return fmt.Sprintf("got %q, %#v", text, err)
	}
	return ""
}

func TestEveryFunctionTakesAnyArguments(t *testing.T) {
	values := slices.Concat(sample(t).Value.Items, []record.Value{
		{}, record.StringValue(""), record.StringValue("%F"), record.StringValue("days"), record.StringValue("1h"),
		record.IntValue(0), record.IntValue(-1), record.IntValue(math.MinInt64), record.ArrayValue(),
		{Kind: record.Timestamp, Int: math.MaxInt64 - 1, Nanos: 999}, {Kind: record.Date, Int: math.MinInt32},
		{Kind: record.Duration, Int: math.MinInt64},
	})
	sources := []string{"-value", "!value", "value[key]", "{value: key}", "value ? key : item"}
	for operator := range strings.FieldsSeq("+ - * / % == < in &&") {
		sources = append(sources, "value "+operator+" key")
	}
	for _, name := range expr.FunctionNames() {
		sources = append(sources, name+"(value)", name+"(value, key)", name+"(value, key, item)")
	}
	s, r := sample(t), rand.New(rand.NewPCG(5, 6))
	for _, source := range sources {
		e, err := expr.Compile(source)
		if err != nil {
			continue // The function takes another number of arguments.
		}
		for _, s.Value = range values {
			for _, s.Key = range values {
				s.Item = values[r.IntN(len(values))]
				if problem := misbehaviour(e, s); problem != "" {
					t.Fatalf("%s of %+v, %+v, %+v: %s", source, s.Value, s.Key, s.Item, problem)
				}
			}
		}
	}
}
