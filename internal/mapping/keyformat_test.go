package mapping_test

import "testing"

func TestKeyWithASchemaNamesItsFormat(t *testing.T) {
	wrapped := connect(structOf("id int64", "n int64"), `{"id":1,"n":2}`)
	row := value(connect(structOf("v string"), `{"v":"x"}`))
	for entry, table := range map[string]string{
		`{name: t, mode: upsert}`:               "t(id int8 key, v text)",
		`{name: t, mode: upsert, key: [id, n]}`: "t(id int8 key, n int8 key, v text)",
		`{name: t, columns: {id: key.id}}`:      "t(id int8, v text)",
		`{name: t, mode: upsert, create: true}`: "other(id int8)",
	} {
		r := newRig(t, "format: {value: connect-json}\ntables: ["+entry+"]", table)
		r.holds(row.key(wrapped), "set format.key to connect-json")
		r.holds(row.key("\x00\x00\x00\x00\x01\x02"), "set format.key to registry")
	}
	r := newRig(t, `tables: [{name: t, columns: {id: key.payload.id}}]`, "t(id int8)")
	r.expect(value(`{}`).key(wrapped), "t: id=1")
	r = newRig(t, "format: {key: json}\ntables: [{name: t, mode: upsert}]", "t(id int8 key)")
	r.rejects(tombstone(wrapped), "missing_key", "format.key: connect-json")
}
