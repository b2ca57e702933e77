package mapping_test

import "testing"

func TestWrongShapeNamesWhatOpensIt(t *testing.T) {
	for _, c := range []struct{ entry, in, code, hint string }{
		{``, `"{\"id\":1}"`, "wrong_shape", "from: from_json(value)"},
		{``, `"[{\"id\":1}]"`, "wrong_shape", "each: from_json(value)"},
		{``, `[{"id":1}]`, "wrong_shape", "each: value"},
		{`each: value`, `["{\"id\":1}"]`, "wrong_shape", "from: from_json(item)"},
		{`from: value.body`, `{"body":"{\"id\":1}"}`, "wrong_shape", "from_json()"},
		{`each: value.body`, `{"body":"[{\"id\":1}]"}`, "wrong_shape", "from_json()"},
		{`columns: {id: value.body.id}`, `{"body":"{\"id\":1}"}`, "expression", "from_json()"},
	} {
		newRig(t, `tables: [{name: t, `+c.entry+`}]`, "t(id int8)").rejects(value(c.in), c.code, c.hint)
	}
}

func TestFieldThatInputLacksNamesInput(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: sql, input: {id: bigint}, sql: SELECT 1}]`, "t(id int8)")
	r.rejects(value(`{"id":1,"qty":2}`), "unknown_field", `"qty" is not in input`)
}
