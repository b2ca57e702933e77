package mapping_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

func expectMissing(t *testing.T, config string, inputs []input, want ...string) {
	t.Helper()
	formats, err := format.Open(configure(t, config).Format)
	must(t, err)
	var records []record.Record
	for _, in := range inputs {
		records = append(records, in.Record)
	}
	var got []string
	for _, fault := range setting.Split(newRig(t, config).program.MissingPaths(t.Context(), formats, records)) {
		text, _, _ := strings.Cut(fault.Error(), ";")
		got = append(got, strings.Replace(text, "no sampled record has ", "", 1))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestMissingPathsAreNamed(t *testing.T) {
	expectMissing(t, `
tables:
  - name: orders
    where: value.type == "order" || value.tpye == "order"
    columns:
      a: coalesce(value.unit_price, value.prize, value.rare, value.note)
      b: sum(value.items.map(i, i.qty * i.cost)) + sum(value.none.map(i, i.n))
      c: headers.tenant + headers["TRACE"] + key.id + key.di
      d: from_json(value.doc).y
  - {name: lines, each: 'value.items.filter(i, true)', columns: {a: item.qty, b: item.skew}}
  - {name: refunds, where: value.type == "refund", columns: {a: value.reason}}
  - {name: elsewhere, topics: [other], columns: {a: value.far}}`,
		[]input{
			value(`{"type":"order","UnitPrice":1,"note":null,"items":[{"Qty":1}],"none":[],"doc":"{\"x\":1}"}`).
				key(`{"id":1}`).header("Tenant", "a").header("trace", "b"),
			value(`{"type":"order","rare":1}`), tombstone(`{"id":1}`), value(`not JSON`),
		},
		"tables.0.where: value.tpye", "tables.0.columns.a: value.prize", "tables.0.columns.b: i.cost",
		`tables.0.columns.c: headers["TRACE"]`, "tables.0.columns.c: key.di", "tables.0.columns.d: from_json(value.doc).y",
		"tables.1.columns.b: item.skew")
}

func TestCreatesSayNothingOfPathsInBefore(t *testing.T) {
	const config = "format: {envelope: debezium}\ntables: [{name: t, columns: {a: before.n, b: source.lns}}]"
	create := value(`{"op":"c","before":null,"after":{"id":1},"source":{"lsn":1}}`)
	update := value(`{"op":"u","before":{"id":1},"after":{"id":1},"source":{"lsn":2}}`)
	expectMissing(t, config, []input{create}, "tables.0.columns.b: source.lns")
	expectMissing(t, config, []input{create, update}, "tables.0.columns.a: before.n", "tables.0.columns.b: source.lns")
}
