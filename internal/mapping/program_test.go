package mapping_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
)

func expectFaults(t *testing.T, err error, want ...string) {
	t.Helper()
	var got []string
	for _, fault := range setting.Split(err) {
		if known, ok := errors.AsType[*setting.Error](fault); ok {
			got = append(got, strings.Join(known.Path, "."))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("faults at %q, want %q:\n%v", got, want, err)
	}
}

func TestCompileReportsEveryFault(t *testing.T) {
	_, err := mapping.Compile(configure(t, `
tables:
  - {name: a, where: 'value.x = 1', columns: {n: vaule.n, i: index, o: op}}
  - {name_from: topic, allow: 'a)|(b', each: item.parts}
  - {name: c, mode: upsert, on_delete: {set: {gone: '1 +'}}, fields: none}
  - {name: d, fields: none, columns: {n: '1'}, unknown_fields: add_column}
  - {name: e, fields: none, columns: {n: '1'}, from: value.data}`))
	expectFaults(t, err,
		"tables.0.where", "tables.0.columns.i", "tables.0.columns.n", "tables.0.columns.o",
		"tables.1.each", "tables.1.allow", "tables.2.on_delete.set.gone", "tables.2.fields",
		"tables.3.unknown_fields", "tables.4.from")
	if first, _ := errors.AsType[*setting.Error](err); first.Line != 1 || first.Column != 9 {
		t.Errorf("the first fault is at %d:%d, want 1:9", first.Line, first.Column)
	}
}

func TestCheckReportsWhatTheTableLacks(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: t, columns: {totl: '1', double: '2'}, unknown_fields: {into: v}}
  - {name: t, mode: upsert, on_delete: {set: {id: '0', gone: 'true'}}, unknown_fields: {into: rest}}
  - {name: t, columns: {extra: value}, unknown_fields: {into: extra}}
  - {name: t, columns: {total: '1'}, unknown_fields: {into: extra}}`,
		"t(id int8 key, v text, total int8, extra jsonb, double int8 generated)")
	for entry, want := range [][]string{
		{"columns.double", "columns.totl", "unknown_fields.into"},
		{"on_delete.set.gone", "on_delete.set.id", "unknown_fields.into"},
		{"unknown_fields.into"},
		nil,
	} {
		target, err := r.Target(t.Context(), entry, sqlname.Name{Table: "t"})
		must(t, err)
		expectFaults(t, r.program.Check(entry, target), want...)
	}
}

func TestFollowsDDL(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: ignore, columns: {n: '1'}}]`, "t(id int8, n int8)")
	in := value(`{"id":1,"w":"x"}`)
	r.expect(in, "t: id=1 n=1")
	must(t, r.define("t(w text, n int8, id text)"))
	r.expect(in, "t: w=x n=1 id=1")
	must(t, r.define("t(id int8)"))
	r.holds(in, "tables.0.columns.n", "has no column n")
	clear(r.tables)
	r.holds(in, "no such table")
}
