package mapping_test

import (
	"testing"

	"github.com/lockstep/lockstep/internal/relation"
)

func TestTombstones(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: t, mode: upsert, columns: {v: value.name.upperAscii()}}
  - {name: t, mode: update, on_delete: ignore}
  - {name: t}`, keyed)
	r.expect(tombstone("1"), "delete t: id=1")
	r.rejects(tombstone("x"), relation.InvalidValue)
	r.rejects(value("").key("1"), "invalid_json")
	r.expect(input{})
}

func TestDeleteIgnoresOnlyWhatWhereSaysOfTheValue(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: a, mode: upsert, where: 'value.live && key.kind == "a"'}
  - {name: b, mode: upsert, where: 'key.kind == "b" || has(value.b)'}
  - {name: rest, mode: upsert, otherwise: true, columns: {id: key.id}}`,
		"a(id int8 key)", "b(id int8 key)", "rest(id int8 key)")
	r.expect(tombstone(`{"kind":"a","id":1}`), "delete a: id=1", "delete b: id=1", "delete rest: id=1")
	r.expect(tombstone(`{"kind":"b","id":1}`), "delete b: id=1")
	r.expect(tombstone(`{"kind":"c","id":1}`), "delete b: id=1", "delete rest: id=1")
}

func TestDeleteThatNamesNoRowIsRejected(t *testing.T) {
	for _, entry := range []string{
		`name: t, each: value.items`,
		`name_from: value.table, allow: t`,
		`name_from: 'coalesce(value.table, "t")', allow: t`,
		`name_from: 'offset > 0 ? "t" : "u"', allow: t`,
		`name: t, columns: {id: offset}`,
	} {
		r := newRig(t, `tables: [{mode: upsert, `+entry+`}]`, keyed)
		r.rejects(tombstone("1"), "undeliverable_delete", "on_delete: ignore")
		r = newRig(t, `tables: [{mode: upsert, on_delete: ignore, `+entry+`}]`, keyed)
		r.expect(tombstone("1"))
	}
}

func TestDeleteFindsItsTable(t *testing.T) {
	r := newRig(t, `tables: [{name_from: headers.table, allow: '[tu]', mode: upsert, from: value.data, create: true}]`, keyed)
	r.expect(tombstone("1").header("table", "t"), "delete t: id=1")
	r.expect(tombstone("1").header("table", "u"))
	r.expectDDL()
}

func TestSoftDelete(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: upsert, on_delete: {set: {gone: 'true', at: offset}}}]`, "t(id int8 key, v text, gone bool, at int8)")
	r.expect(tombstone("1"), "soft-delete t: id=1 gone=true at=40")
	r.expect(value(`{"id":1}`), "t: id=1 gone=DEFAULT at=DEFAULT")
	r.expect(value(`{"id":1,"gone":true}`), "t: id=1 gone=true at=DEFAULT")
}

func TestTombstoneVersion(t *testing.T) {
	const versioned = "t(id int8 key, n int8)"
	for columns, want := range map[string]string{
		`{}`:                            "delete t: id=1",
		`{n: 'coalesce(value.seq, 1)'}`: "delete t: id=1",
		`{n: int(headers.seq)}`:         "delete t: id=1",
		`{n: offset}`:                   "delete t: id=1 n=40",
	} {
		newRig(t, `tables: [{name: t, mode: upsert, version: n, columns: `+columns+`}]`, versioned).expect(tombstone("1"), want)
	}
}
