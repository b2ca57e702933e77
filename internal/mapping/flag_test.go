package mapping_test

import "testing"

const (
	unread     = "unread_change"
	whenFlag   = `mode: upsert, delete_when: value.__deleted == "true"`
	flaggedRow = `{"id":1,"v":null,"__deleted":"true"}`
)

func TestDeleteWhen(t *testing.T) {
	r := newRig(t, `tables: [{name: t, `+whenFlag+`}]`, keyed)
	r.expect(value(`{"id":1,"v":"x","__deleted":"false"}`), "t: id=1 v=x")
	r.expect(value(`{"id":1,"v":"x"}`), "t: id=1 v=x")
	r.expect(value(flaggedRow), "delete t: id=1")
	r.expect(value(`{"__deleted":"true"}`).key("1"), "delete t: id=1")
	r.expect(tombstone("1"), "delete t: id=1")
	r.rejects(value(`{"id":null,"__deleted":"true"}`), "missing_key")
	r.rejects(value(`{"id":1,"__deleted":true}`), "expression", "delete_when")

	newRig(t, `tables: [{name: t, on_delete: ignore, `+whenFlag+`}]`, keyed).expect(value(flaggedRow))
	newRig(t, `tables: [{name: t, on_delete: {set: {v: value.by}}, `+whenFlag+`}]`, keyed).
		expect(value(`{"id":1,"by":"me","__deleted":"true"}`), "soft-delete t: id=1 v=me")
	newRig(t, `tables: [{name: t, mode: update, from: value.data, delete_when: value.metadata.operation == "delete"}]`, keyed).
		expect(value(`{"data":{"id":2},"metadata":{"operation":"delete"}}`), "delete t: id=2")
	newRig(t, debezium+`tables: [{name: t, delete_when: value.gone}]`, keyed).
		expect(change("u", "null", `{"id":1,"v":`+marker+`,"gone":true}`), "delete t: id=1")
}

func TestDeleteWhenJudgesEachElement(t *testing.T) {
	const lines = "t(id int8 key, line int8 key, v text)"
	r := newRig(t, `tables: [{name: t, mode: upsert, each: value.items, delete_when: item.gone, columns: {id: value.id, v: value.v}}]`, lines)
	r.expect(value(`{"id":7,"v":"x","items":[{"line":1,"gone":true},{"line":2},{"line":3,"gone":true}]}`),
		"delete t: id=7 line=1", "t: id=7 line=2 v=x", "delete t: id=7 line=3")

	r = newRig(t, `tables: [{name: t, mode: upsert, each: value.data, delete_when: value.type == "DELETE"}]`, keyed)
	r.expect(value(`{"type":"DELETE","data":[{"id":1},{"id":2}]}`), "delete t: id=1", "delete t: id=2")
	r.rejects(value(`{"type":"DELETE","data":null}`), "undeliverable_delete")
}

func TestWhereRulesOutAFlaggedDeleteOnlyByWhatItFills(t *testing.T) {
	r := newRig(t, `
tables:
  - {name: t, where: value.kind == "t" && value.row.v == "live", from: value.row, `+whenFlag+`}
  - {name: u, where: value.kind == "u", from: value.row, `+whenFlag+`}`, keyed, "u(id int8 key)")
	for _, row := range []string{`{"id":1}`, `{"id":1,"v":null}`, `{"id":1,"v":""}`, `{"id":1,"v":"live"}`} {
		r.expect(value(`{"kind":"t","__deleted":"true","row":`+row+`}`), "delete t: id=1")
		r.expect(value(`{"kind":"u","__deleted":"true","row":`+row+`}`), "delete u: id=1")
	}
	r.expect(value(`{"kind":"t","__deleted":"false","row":{"id":1}}`))
}

func TestVersionOfAFlaggedDelete(t *testing.T) {
	under := func(identity string) *rig {
		return newRig(t, `tables: [{name: t, version: n, replica_identity: `+identity+`, `+whenFlag+`}]`, versioned)
	}
	deletion := func(fields string) input { return value(`{"id":1,` + fields + `,"__deleted":"true"}`) }
	under("auto").expect(deletion(`"n":3`), "delete t: id=1 n=3")
	under("auto").expect(deletion(`"v":null,"n":0`), "delete t: id=1")
	under("auto").rejects(deletion(`"v":"old","n":0`), undeclared, "replica_identity")
	under("full").expect(deletion(`"n":0`), "delete t: id=1 n=0")
	under("default").expect(deletion(`"n":1`), "delete t: id=1")

	newRig(t, `tables: [{name: t, mode: upsert, version: n, delete_when: value.gone}]`, versioned).
		expect(value(`{"id":1,"n":0,"gone":true}`), "delete t: id=1 n=0")
}

func TestDeleteThatNothingReadsIsRejected(t *testing.T) {
	const dms, canal = `{"data":{"id":2},"metadata":{"operation":"delete"}}`, `{"data":[{"id":2}],"type":"DELETE"}`
	for _, c := range []struct{ entry, value, condition string }{
		{`mode: upsert`, flaggedRow, `value.__deleted == "true"`},
		{`mode: upsert, exclude: [__deleted]`, flaggedRow, `value.__deleted == "true"`},
		{`mode: update, unknown_fields: ignore`, `{"id":1,"__deleted":true}`, `value.__deleted`},
		{`mode: upsert, fields: none, columns: {id: value.id}`, flaggedRow, `value.__deleted`},
		{`mode: upsert, exclude: [__deleted], columns: {v: value}`, flaggedRow, `value.__deleted`},
		{`mode: upsert, unknown_fields: ignore, from: value.row`, `{"row":` + flaggedRow + `}`, `value.row.__deleted`},
		{`mode: upsert, unknown_fields: ignore, each: value`, `[` + flaggedRow + `]`, `item.__deleted`},
		{`mode: insert, unknown_fields: ignore`, flaggedRow, `value.__deleted`},
		{`mode: aggregate, aggregate: {v: last}`, flaggedRow, `value.__deleted`},
		{`mode: upsert, from: value.data`, dms, `value.metadata.operation == "delete"`},
		{`mode: upsert, each: value.data`, canal, `value.type == "DELETE"`},
	} {
		newRig(t, `tables: [{name: t, `+c.entry+`}]`, keyed).rejects(value(c.value), unread, "delete_when: "+c.condition)
	}
	newRig(t, `tables: [{name: t, mode: upsert, exclude: [__deleted]}, {name: log}]`, keyed, "log(id int8, v text, deleted bool)").
		rejects(value(flaggedRow), unread, "table t")
}

func TestDeleteThatIsReadOrStoredPasses(t *testing.T) {
	newRig(t, `tables: [{name: t, mode: upsert}]`, "t(id int8 key, v text, deleted bool)").
		expect(value(flaggedRow), "t: id=1 v=NULL deleted=true")
	newRig(t, `tables: [{name: t, mode: upsert, unknown_fields: {into: rest}}]`, "t(id int8 key, v text, rest jsonb)").
		expect(value(flaggedRow), `t: id=1 v=NULL rest={"__deleted":"true"}`)
	newRig(t, `tables: [{name: t, mode: upsert, columns: {v: value.__deleted}}]`, keyed).expect(value(flaggedRow), "t: id=1 v=true")
	newRig(t, `tables: [{name: t, `+whenFlag+`}, {name: log}]`, keyed, "log(id int8, v text)").
		expect(value(flaggedRow), "delete t: id=1", "log: id=1 v=NULL")
}
