package format_test

import (
	"testing"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/transform/format"
)

// evaluate gives, as JSON, the result of an expression over a decoded value, or its error.
func evaluate(t *testing.T, d format.Decoder, data, source string) string {
	t.Helper()
	e, err := expr.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	v, err := decode(t.Context(), d, "t", []byte(data), nil)
	if err != nil {
		t.Fatal(err)
	}
	if v, err = e.Eval(&expr.Scope{Value: v}); err != nil {
		return err.Error()
	}
	return string(valuetext.AppendJSON(nil, v))
}

func TestAvroBranchesAreToldApart(t *testing.T) {
	union := `["null",` + avroRecord("shop.Opened", "account", `"long"`) + `,` + avroRecord("shop.Closed", "account", `"long"`) + `,` +
		avroLogical("int", "date") + `]`
	d := valueDecoder(t, avroConfig(t, avroRecord("shop.Event", "event", union, "more", `{"type":"array","items":["Opened","Closed"]}`)))
	for data, want := range map[string]string{
		datum(1, 7, 0):                `["shop.Event","shop.Opened",[]]`,
		datum(2, 7, 2, 1, 7, 0, 7, 0): `["shop.Event","shop.Closed",["shop.Closed","shop.Opened"]]`,
		datum(3, 7, 0):                `["shop.Event","int",[]]`,
		datum(0, 0):                   `["shop.Event",null,[]]`,
	} {
		if got := evaluate(t, d, data, `[branch(value), branch(value.event), value.more.map(e, e).map(e, branch(e))]`); got != want {
			t.Errorf("%x: got %s, want %s", data, got, want)
		}
	}
	if got := evaluate(t, valueDecoder(t, avroConfig(t, union)), datum(2, 7), `branch(value)`); got != `"shop.Closed"` {
		t.Errorf("a union at the top: got %s", got)
	}
}

func TestProtobufOneofNamesItsMember(t *testing.T) {
	source := proto3(`message A {} oneof event { A opened = 1; A closed = 2; int32 code = 3; } oneof other { string note = 4; }`)
	d := valueDecoder(t, protobufConfig(t, source))
	for text, want := range map[string]string{
		`closed {} note: "x"`: `["p.M","closed","p.M.A"]`,
		`code: 0`:             `["p.M","code",null]`,
		``:                    `["p.M",null,null]`,
	} {
		if got := evaluate(t, d, marshal(t, source, text), `[branch(value), branch(value, "event"), branch(value.closed)]`); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if got := evaluate(t, d, marshal(t, source, `code: 1`), `branch(value, "evnet")`); got != "record rejected: expression" {
		t.Errorf("a oneof that the message lacks: got %s", got)
	}
}
