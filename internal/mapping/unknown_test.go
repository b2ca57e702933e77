package mapping_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

func TestUnknownFieldIsExplained(t *testing.T) {
	r := newRig(t, `tables: [{name: t}]`, "t(id int8, user_name text)")
	r.rejects(value(`{"id":1,"userNmae":null}`), "unknown_field", "table t", `"userNmae"`, `did you mean "user_name"`, "unknown_fields")
	r.rejects(value(`{"schema":null,"payload":{"id":1}}`), "unknown_field", "connect-json")
	r.rejects(change("c", "null", `{"id":1}`), "unknown_field", "format.envelope")
}

func TestFieldsThatAreAccountedFor(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: a, columns: {total: value.qty * 2}}
  - {name: b, where: value.paid}
  - {name: c, topics: [events], where: 'false', columns: {id: value.ref}}`,
		"a(id int8, total int8)", "b(id int8, card text)")
	r.expect(value(`{"id":1,"qty":2,"paid":true,"card":"x","ref":1}`), "a: id=1 total=4", "b: id=1 card=x")
	r.rejects(value(`{"id":1,"paid":false,"card":"x"}`), "unknown_field", `"card"`)

	r = newRig(t, `tables: [{name: a, topics: [events]}, {name: a, topics: [other], columns: {id: value.ref}}]`, "a(id int8)")
	r.rejects(value(`{"ref":1}`), "unknown_field")

	for _, keeper := range []string{`columns: {raw: value}`, `unknown_fields: {into: raw}`} {
		r = newRig(t, `tables: [{name: a}, {name: b, `+keeper+`}]`, "a(id int8)", "b(raw jsonb)")
		r.expect(value(`{"x":1}`), "a:", `b: raw={"x":1}`)
		for _, unless := range []string{`otherwise: true`, `exclude: [x]`} {
			r = newRig(t, `tables: [{name: a}, {name: b, `+unless+`, `+keeper+`}]`, "a(id int8)", "b(raw jsonb)")
			r.rejects(value(`{"x":1}`), "unknown_field")
		}
	}
}

func TestInto(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: {into: extra}, columns: {n: value.qty}}]`, "t(id int8, n int8, extra jsonb)")
	r.expect(value(`{"id":1,"big":9007199254740993,"qty":2,"extra":{"a":[null]}}`), `t: id=1 n=2 extra={"big":9007199254740993,"extra":{"a":[null]}}`)
	r.expect(value(`{"id":1}`), "t: id=1")
}

func TestAddColumn(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: add_column, exclude: [secret], types: {seen_at: epoch_days}}]`, "t(id int8)")
	r.expect(value(`{"id":1,"later":null,"secret":1}`), "t: id=1")
	r.expectDDL()
	in := value(`{"id":1,"userID":7,"ok":true,"when":"2026-01-01","tags":[],"xmin":1.5,"a-b":"x","seenAt":0}`)
	const row = "t: id=1 user_id=7 ok=true when=2026-01-01 tags=[] xmin_=1.5 a-b=x seen_at=1970-01-01 00:00:00 +0000 UTC"
	r.expect(in, row)
	r.expect(in, row)
	r.expectDDL("alter t(user_id numeric, ok boolean, when text, tags jsonb, xmin_ numeric, a-b text, seen_at date)")
}

func TestAddColumnFromASchema(t *testing.T) {
	r := newRig(t, `{format: {value: connect-json}, tables: [{name: t, unknown_fields: add_column}]}`, "t(id int8)")
	r.expect(value(connect(structOf("id int64", "qty int32", "note string"), `{"id":1,"qty":2,"note":null}`)), "t: id=1 qty=2 note=NULL")
	r.expectDDL("alter t(qty integer, note text)")
}

func TestAddColumnToSeveralTables(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: a, unknown_fields: add_column}
  - {name: b, unknown_fields: add_column}
  - {name: a, unknown_fields: add_column}
  - {name: c, each: value.items, unknown_fields: add_column}`, "a(id int8)", "b(id int8)", "c(id int8)")
	r.expect(value(`{"v":"x","items":[{"unitPrice":null},{"unit_price":2}]}`), "a: v=x", "b: v=x", "a: v=x", "c: unit_price=NULL", "c: unit_price=2")
	r.expectDDL("alter a(v text)", "alter b(v text)", "alter c(unit_price numeric)")
}

func TestNoColumnIsAddedForARejectedRecord(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: add_column}, {name: u, unknown_fields: add_column, each: value.items}]`, "t(id int8)", "u(id int8)")
	long := strings.Repeat("a", 63)
	r.rejects(value(`{"new":1,"`+long+`x":1,"`+long+`y":2}`), "column_not_added", "63 bytes")
	r.rejects(value(`{`+manyFields("f", 1700)+`}`), "column_not_added", "100 new fields")
	r.rejects(value(`{"new":1,"":2}`), "column_not_added")
	r.rejects(value(`{"userId":null,"user_id":2}`), "ambiguous_field", "user_id")
	r.rejects(value(`{"new":1,"id":"x"}`), relation.InvalidValue)
	r.rejects(value(`{"new":"a\u0000"}`), relation.NulCharacter, "new column new")
	r.rejects(value(`{"new":1,"items":[{"n":1},{"n":"x"}]}`), relation.InvalidValue, "item 1")
	r.expectDDL()
}

// forgetful is a Tables whose columns are gone as soon as they are added.
type forgetful struct{ *catalog }

func (f forgetful) AddColumns(ctx context.Context, entry int, name sqlname.Name, _ []relation.Definition) (*relation.Target, error) {
	return f.Target(ctx, entry, name)
}

func TestAddColumnThatDoesNotLastIsRetried(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: add_column}]`, "t(id int8)")
	in := value(`{"v":1}`)
	if _, err := r.mapper.Map(t.Context(), &in.Record, forgetful{r.catalog}); !errors.Is(err, record.ErrPassing) {
		t.Errorf("got %v, want a passing failure", err)
	}
}

func TestAddColumnStopsAtItsLimit(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: add_column}]`, "t(id int8)")
	for i := range 9 {
		_, err := r.rows(value(`{` + manyFields(fmt.Sprintf("f%dx", i), 100) + `}`))
		must(t, err)
	}
	r.rejects(value(`{`+manyFields("g", 100)+`}`), "column_not_added", "1000 columns")
	if got := len(r.tables[sqlname.Name{Table: "t"}].Columns); got != 901 {
		t.Errorf("%d columns, want 901", got)
	}
}

func TestMalformedDocumentAddsNoMembers(t *testing.T) {
	envelope := structOf("id int64", `doc "type":"string","name":"io.debezium.data.Json"`)
	with := func(document string) input {
		return value(connect(envelope, fmt.Sprintf(`{"id":1,"doc":%q}`, document)))
	}
	for _, c := range []struct{ entry, column, code string }{
		{`unknown_fields: {into: w}`, "jsonb", relation.InvalidValue},
		{`unknown_fields: {into: w}`, "json", relation.InvalidValue},
		{`columns: {w: '{"doc": value.doc}'}`, "text", relation.InvalidValue},
		{`columns: {w: 'to_json({"doc": value.doc})'}`, "text", "expression"},
	} {
		r := newRig(t, "format: {value: connect-json}\ntables: [{name: t, "+c.entry+"}]", "t(id int8, w "+c.column+")")
		r.expect(with(`[1]`), `t: id=1 w={"doc":[1]}`)
		for _, malformed := range []string{`1,"admin":true`, `"\ud800`, `"\`, ``} {
			r.rejects(with(malformed), c.code, "JSON document")
		}
	}
}
