package mapping_test

import "testing"

const keyed = "t(id int8 key, v text)"

func TestKeyComesFromKafka(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: upsert}]`, keyed)
	r.expect(value(`{"v":"x"}`).key("9007199254740993"), "t: id=9007199254740993 v=x")
	r.expect(value(`{"id":1}`).key("2"), "t: id=1")
	r.rejects(value(`{"id":null}`).key("2"), "missing_key", "null")
	r.rejects(value(`{"v":"x"}`), "missing_key", "Kafka key is null")

	r = newRig(t, `tables: [{name: t, mode: update}]`, "t(tenant_id text key, id int8 key, v text)")
	r.expect(value(`{"id":1}`).key(`{"tenantId":"a","id":2}`), "t: tenant_id=a id=1")
	r.rejects(value(`{"id":1}`).key(`{"id":2}`), "missing_key", "tenant_id")
	r.rejects(value(`{"id":1}`).key(`{"tenantId":"a","TenantId":"b"}`), "ambiguous_field")
	r.rejects(value(`{"id":1}`).key(`7`), "missing_key", "several columns")
	r.rejects(value(`{"id":1}`).key(`a:7`), "invalid_json", "the Kafka key")
}

func TestUnusedKeyIsNotDecoded(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: upsert}, {name: t, where: 'false', columns: {v: key}}]`, keyed)
	r.expect(value(`{"id":1}`).key("\xff\x00"), "t: id=1")
}

func TestAutoKeyDoesNotGuess(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: upsert}]`, "t(id text key)")
	for _, key := range []string{`{"id":"secret"}`, `"secret"`, "\x00\x00\x00\x00\x07secret"} {
		r.holds(tombstone(key), "format.key")
	}
	r.holds(tombstone("x").header("__key_schema_id", "\x01"), "format.key")
	r.expect(tombstone("{a}"), "delete t: id={a}")

	r = newRig(t, `{format: {key: text}, tables: [{name: t, mode: upsert}]}`, "t(id text key)")
	r.expect(tombstone(`{"id":1}`), `delete t: id={"id":1}`)

	r = newRig(t, `{format: {key: json}, tables: [{name: t, mode: upsert}]}`, "t(id text key)")
	r.expect(tombstone(`{"ID":"a"}`), "delete t: id=a")
	r.expect(tombstone(`"a"`), "delete t: id=a")
	r.rejects(tombstone(`{"other":"a"}`), "missing_key")
	r.rejects(tombstone(`null`), "missing_key")
}

func TestKeyInColumns(t *testing.T) {
	for _, c := range []struct{ name, format, columns, table, key, want string }{
		{"field of the key", "auto", `{id: key.orderId}`, keyed, `{"orderId":7}`, "id=7"},
		{"whole key", "auto", `{id: key}`, keyed, `7`, "id=7"},
		{"renamed, text key", "auto", `{id: value.orderId}`, keyed, `7`, "id=7"},
		{"renamed, however it is spelled", "auto", `{id: "(value . orderId) // the number"}`, keyed, `7`, "id=7"},
		{"renamed, as in the value", "json", `{id: value.orderId}`, keyed, `{"id":1,"orderId":7}`, "id=7"},
		{"renamed, as the column", "json", `{id: value.order.number}`, keyed, `{"id":7}`, "id=7"},
		{"computed from the same fields", "json", `{id: value.n + 1}`, keyed, `{"n":6}`, "id=7"},
		{"beside the topic", "auto", `{v: topic}`, "t(id int8 key, v text key)", `7`, "id=7 v=events"},
		{"computed, text key", "auto", `{id: value.n + 1}`, keyed, `6`, ""},
		{"computed from other fields", "json", `{id: 'coalesce(value.n, 0)'}`, keyed, `{"id":6}`, ""},
		{"missing from the key", "auto", `{id: key.orderId}`, keyed, `{"id":7}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, `{format: {key: `+c.format+`}, tables: [{name: t, mode: upsert, columns: `+c.columns+`}]}`, c.table)
			if c.want == "" {
				r.rejects(tombstone(c.key), "missing_key", "key column id")
			} else {
				r.expect(tombstone(c.key), "delete t: "+c.want)
			}
		})
	}
}

func TestElementsDoNotShareTheKafkaKey(t *testing.T) {
	r := newRig(t, `tables: [{name: t, mode: upsert, each: value}]`, keyed)
	r.rejects(value(`[{"v":"a"},{"v":"b"}]`).key("1"), "missing_key", "element")

	const lines = "t(id int8 key, line int8 key)"
	r = newRig(t, `tables: [{name: t, mode: upsert, each: value, columns: {line: index}}]`, lines)
	r.expect(value(`[{},{}]`).key("7"), "t: id=7 line=0", "t: id=7 line=1")
	r = newRig(t, `tables: [{name: t, mode: upsert, each: value, columns: {id: key}}]`, lines)
	r.expect(value(`[{"line":1}]`).key("7"), "t: id=7 line=1")
	r.rejects(value(`[{}]`).key("7"), "missing_key", "key column line")
}
