package expr_test

import (
	"testing"

	"github.com/lockstep/lockstep/internal/expr"
)

func TestPlain(t *testing.T) {
	for source, want := range map[string]bool{
		`value`: true, `value.a["b c"]`: true, `(value . a) // why`: true, `value["a\"b"]`: true, `headers.id`: true,
		`value.a[0]`: false, `value[value.a]`: false, `value.a + 1`: false, `size(value)`: false, `has(value.a)`: false,
		`{"a": value}.a`: false, `true`: false,
	} {
		if e, err := expr.Compile(source); err != nil || e.Plain() != want {
			t.Errorf("%s: %v; want plain to be %t", source, err, want)
		}
	}
}
