package mapping_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/internal/mapping"
)

const (
	undeclared = "unknown_replica_identity"
	versioned  = "t(id int8 key, v text, n int8)"
	rekeyed    = "t(id int8, n int8 key)"
)

func deleteOf(before string) input { return change("d", before, "null") }

// identities returns an entry's rig under auto, default and full.
func identities(t *testing.T, entry string, tables ...string) (auto, keyOnly, full *rig) {
	under := func(identity string) *rig {
		return newRig(t, debezium+`tables: [{`+entry+`, replica_identity: `+identity+`}]`, tables...)
	}
	return under("auto"), under("default"), under("full")
}

func TestVersionOfADelete(t *testing.T) {
	auto, keyOnly, full := identities(t, `name: t, version: n`, versioned)
	for _, before := range []string{`{"id":1,"v":"x","n":3}`, `{"id":1,"v":null,"n":3}`} {
		auto.rejects(deleteOf(before), undeclared, "the version", "replica_identity")
		keyOnly.expect(deleteOf(before), "delete t: id=1")
		full.expect(deleteOf(before), "delete t: id=1 n=3")
	}
	auto.expect(deleteOf(`{"id":1,"v":"new","n":null}`), "delete t: id=1")
	auto.expect(deleteOf(`{"id":0,"v":"","n":0}`).key(`{"id":0}`), "delete t: id=0")
	full.expect(deleteOf(`{"id":1,"v":null,"n":0}`), "delete t: id=1 n=0")
	full.expect(deleteOf(`{"id":1,"v":null,"n":null}`), "delete t: id=1")

	auto, _, _ = identities(t, `name: t, version: n, columns: {n: source.lsn}`, versioned)
	auto.expect(deleteOf(`{"id":1,"v":"new","n":3}`), "delete t: id=1 n=500")
}

func TestVersionZeroOfAWholeRowIsNoPlaceholder(t *testing.T) {
	auto, keyOnly, full := identities(t, `name: t, version: n`, versioned)
	stale := deleteOf(`{"id":1,"v":"old","n":0}`)
	auto.rejects(stale, undeclared, "the version")
	keyOnly.expect(stale, "delete t: id=1")
	full.expect(stale, "delete t: id=1 n=0")
	auto.expect(deleteOf(`{"id":1,"v":null,"n":0}`).key("1"), "delete t: id=1")

	r := newRig(t, "format: {value: connect-json, key: json, envelope: debezium}\ntables: [{name: t, version: n}]", versioned)
	deletion := func(v string) input {
		row := structOf("id int64", `v "type":"string","default":"new"`, "n int64")
		return value(connect(structOf("before "+row, "op string"), `{"op":"d","before":{"id":1,"v":"`+v+`","n":0}}`)).key(`{"id":1}`)
	}
	r.expect(deletion("new"), "delete t: id=1")
	r.rejects(deletion("old"), undeclared, "the version")
}

func TestKeyOutsideTheKafkaKey(t *testing.T) {
	auto, keyOnly, full := identities(t, `name: t, key: [n]`, rekeyed)
	for _, n := range []string{"0", "4"} {
		before := `{"id":1,"n":` + n + `}`
		auto.rejects(deleteOf(before), undeclared, "the table's key")
		auto.rejects(deleteOf(before).key(`1`), undeclared)
		keyOnly.rejects(deleteOf(before), "missing_key", "key column n")
		full.expect(deleteOf(before), "delete t: n="+n)

		update := change("u", before, `{"id":1,"n":5}`)
		auto.rejects(update, undeclared, "the table's key")
		keyOnly.expect(update, "t: id=1 n=5")
		full.expect(update, "delete t: n="+n, "t: id=1 n=5")
	}
	auto.expect(change("u", `{"id":1,"n":5}`, `{"id":1,"n":5}`), "t: id=1 n=5")
	auto.expect(change("u", `{"id":1,"n":null}`, `{"id":1,"n":5}`), "t: id=1 n=5")

	keyless := deleteOf(`{"id":1,"n":0}`)
	keyless.Key = nil
	auto.expect(keyless, "delete t: n=0")
}

func TestRenamedKeyIsNotTheKafkaKeysNamesake(t *testing.T) {
	auto, keyOnly, full := identities(t, `name: t, columns: {id: value.n}`, "t(id int8 key)")
	deletion := deleteOf(`{"id":1,"n":4}`)
	auto.rejects(deletion, undeclared)
	keyOnly.rejects(deletion, "missing_key", "renames")
	full.expect(deletion, "delete t: id=4")
	full.expect(tombstone(`{"id":1}`))
}

func TestAMirrorNeedsNoIdentity(t *testing.T) {
	auto, _, _ := identities(t, `name: t`, versioned)
	for _, key := range []string{`{"id":1}`, `1`, `Struct{id=1}`, `{"schema":{},"payload":{"id":1}}`} {
		auto.expect(deleteOf(`{"id":1,"v":"new","n":0}`).key(key), "delete t: id=1")
	}
}

func TestTableOutsideTheKafkaKey(t *testing.T) {
	auto, keyOnly, full := identities(t, `name_from: '"t" + string(value.n)', allow: 't\d'`, "t1(id int8 key, n int8)")
	deletion := deleteOf(`{"id":1,"n":1}`)
	auto.rejects(deletion, undeclared, "name_from")
	keyOnly.rejects(deletion, "undeliverable_delete")
	full.expect(deletion, "delete t1: id=1")

	moved := change("u", `{"id":2,"n":1}`, `{"id":1,"n":1}`)
	auto.rejects(moved, undeclared, "name_from")
	full.expect(moved, "delete t1: id=2", "t1: id=1 n=1")
	auto.expect(change("u", `{"id":1,"n":0}`, `{"id":1,"n":1}`), "t1: id=1 n=1")
}

func TestSoftDeleteThatReadsTheRow(t *testing.T) {
	auto, keyOnly, full := identities(t, `name: t, on_delete: {set: {v: value.v}}`, versioned)
	deletion := deleteOf(`{"id":1,"v":"new"}`)
	auto.rejects(deletion, undeclared, "on_delete.set.v")
	keyOnly.expect(deletion, "soft-delete t: id=1")
	full.expect(deletion, "soft-delete t: id=1 v=new")
}

func TestConnectSchemaShowsARealValue(t *testing.T) {
	deletion := func(n, value string) input {
		in := deleteOf("null").key(connect(structOf("id int64"), `{"id":1}`))
		in.Value = []byte(connect(structOf("before "+structOf("id int64", "v string", "n "+n), "op string"),
			`{"op":"d","before":{"id":1,"v":null,"n":`+value+`}}`))
		return in
	}
	r := newRig(t, "format: {value: connect-json, envelope: debezium}\ntables: [{name: t, version: n}]", versioned)
	r.expect(deletion(`int64`, `3`), "delete t: id=1 n=3")
	r.expect(deletion(`"type":"int64","default":0`, `3`), "delete t: id=1 n=3")
	r.expect(deletion(`int64`, `0`), "delete t: id=1")
	r.rejects(deletion(`"type":"int64","default":3`, `3`), undeclared)
	r.rejects(deletion(`string`, `"0.00"`), undeclared)
}

func TestAvroSchemaShowsARealValue(t *testing.T) {
	withVersion := func(n string) *rig {
		path := filepath.Join(t.TempDir(), "value.avsc")
		must(t, os.WriteFile(path, []byte(`{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},
			{"name":"before","type":{"type":"record","name":"Value","fields":[{"name":"id","type":"long"},{"name":"n","type":[`+n+`,"null"]}]}}]}`), 0o600))
		return newRig(t, "format: {value: avro, key: json, schema_file: '"+path+"', envelope: debezium}\ntables: [{name: t, version: n}]", versioned)
	}
	// The op, the id, the union's branch, and n.
	deletion := value(string(binary.AppendVarint([]byte("\x02d\x02\x00"), 3))).key(`{"id":1}`)
	withVersion(`"long"`).expect(deletion, "delete t: id=1 n=3")
	withVersion(`{"type":"long","connect.default":0}`).expect(deletion, "delete t: id=1 n=3")
	withVersion(`{"type":"long","connect.default":3}`).rejects(deletion, undeclared)
}

func TestReplicaIdentityNeedsDebezium(t *testing.T) {
	_, err := mapping.Compile(configure(t, `tables: [{name: t, mode: upsert, replica_identity: full}]`))
	if err == nil {
		t.Fatal("it was accepted")
	}
	mentions(t, err.Error(), "tables.0.replica_identity", "format.envelope")
}
