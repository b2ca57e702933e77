package expr_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/expr"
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
		v, err := e.Eval(s)
		if reject, ok := errors.AsType[*record.Reject](err); err != nil && (!ok || reject.Code != "expression") {
			t.Fatalf("Eval gave %#v, want a rejection", err)
		}
		if text := record.AppendJSON(nil, v); err == nil && (!json.Valid(text) || !utf8.Valid(text)) {
			t.Fatalf("Eval gave the malformed value %q", text)
		}
	})
}
