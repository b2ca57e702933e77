package mapping_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

const textKeyed = "t(id text key)"

func TestTombstoneHoldsOnceAWriteShowsThatItWouldMiss(t *testing.T) {
	for _, c := range []struct{ name, format, entry, table, key, value, row string }{
		{"an array", "auto", ``, textKeyed, `["a2"]`, `{"id":"a2"}`, "id=a2"},
		{"a prefix", "auto", `on_delete: {set: {v: '"gone"'}}`, "t(id text key, v text)", `user:a2`, `{"id":"a2"}`, "id=a2 v=DEFAULT"},
		{"quotes", "text", ``, textKeyed, `"a2"`, `{"id":"a2"}`, "id=a2"},
		{"another number", "auto", ``, keyed, `7`, `{"id":1}`, "id=1"},
		{"a renamed field", "json", `columns: {id: value.orderId}`, keyed, `{"id":7}`, `{"orderId":1}`, "id=1"},
		{"one of two columns", "auto", ``, "t(id int8 key, v text key)", `{"id":1,"v":"X"}`, `{"id":1,"v":"x"}`, "id=1 v=x"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, `{format: {key: `+c.format+`}, tables: [{name: t, mode: upsert, `+c.entry+`}]}`, c.table)
			r.expect(value(c.value).key(c.key), "t: "+c.row)
			r.expect(value(c.value).key(c.key), "t: "+c.row)
			r.holds(tombstone(c.key), "earlier write", "columns", "on_delete: ignore")
		})
	}
}

func TestSettingsEndTheDoubtOfATombstone(t *testing.T) {
	doubting := newRig(t, `{format: {key: json}, tables: [{name: t, `+whenFlag+`}]}`, textKeyed)
	doubting.expect(value(`{"id":"a2"}`).key(`["a2"]`), "t: id=a2")
	doubting.holds(value(`{"__deleted":"true"}`).key(`["a2"]`), "earlier write")
	doubting.expect(value(`{"id":"a2","__deleted":"true"}`).key(`["a2"]`), "delete t: id=a2")

	for entry, want := range map[string][]string{`columns: {id: 'key[0]'}`: {"delete t: id=a2"}, `on_delete: ignore`: nil} {
		r := newRig(t, `{format: {key: json}, tables: [{name: t, mode: upsert, `+entry+`}]}`, textKeyed)
		r.findings = doubting.findings
		r.expect(tombstone(`["a2"]`), want...)
	}
}

func TestTombstoneThatWritesBearOutDeletes(t *testing.T) {
	const uuid = "0b0e7a52-9c1d-4e0f-8a3b-5d6c7e8f9a0b"
	for _, c := range []struct{ table, key, value, id string }{
		{keyed, `7`, `{"id":7.0}`, "7"},
		{textKeyed, `7`, `{"id":7}`, "7"},
		{"t(id uuid key)", "0B0E7A52-9C1D-4E0F-8A3B-5D6C7E8F9A0B", `{"id":"` + uuid + `"}`, uuid},
		{textKeyed, `["a",2]`, `{}`, `["a",2]`},
	} {
		r := newRig(t, `tables: [{name: t, mode: upsert}]`, c.table)
		r.expect(value(c.value).key(c.key), "t: id="+c.id)
		r.expect(tombstone(c.key), "delete t: id="+c.id)
	}
}

func TestWrappedKeyIsDoubtedBeforeAnyWrite(t *testing.T) {
	for key, format := range map[string]string{`["a2"]`: "auto", `[2]`: "json", `Struct{id=a2}`: "text"} {
		newRig(t, `{format: {key: `+format+`}, tables: [{name: t, mode: upsert}]}`, textKeyed).holds(tombstone(key), "no write has shown")
	}
	newRig(t, `tables: [{name: t, mode: upsert}]`, textKeyed).expect(tombstone(`[a2]`), "delete t: id=[a2]")
}

func TestTombstoneAfterADeleteNeverTakesAnotherRow(t *testing.T) {
	r := newRig(t, debezium+`tables: [{name: t, replica_identity: full}]`, keyed)
	r.expect(change("c", "null", `{"id":1}`).key("7"), "t: id=1")
	r.expect(deleteOf(`{"id":1}`).key("7"), "delete t: id=1")
	r.expect(tombstone("7"))
}

func TestTombstoneStandsInForADeleteThatCompactionTook(t *testing.T) {
	for entry, want := range map[string]string{
		`version: n`:                           "delete t: id=1",
		`version: n, columns: {n: source.lsn}`: "delete t: id=1",
		`on_delete: {set: {n: offset}}`:        "soft-delete t: id=1 n=40",
	} {
		r := newRig(t, debezium+`tables: [{name: t, `+entry+`}]`, versioned)
		r.expect(tombstone(`{"id":1}`))
		r.gap = true
		r.expect(tombstone(`{"id":1}`), want)
	}
}

func TestKeysWhoseSchemaIsRefusedAreNotAskedForAgain(t *testing.T) {
	var requests atomic.Int32
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer registry.Close()
	r := newRig(t, `{format: {key: registry, registry: {url: "`+registry.URL+`"}}, tables: [{name: t, mode: upsert}]}`, keyed)
	write := value(`{"id":1}`).key("\x00\x00\x00\x00\x07\x02")
	r.expect(write, "t: id=1")
	asked := requests.Load()
	r.expect(write, "t: id=1")
	if asked == 0 || requests.Load() != asked {
		t.Errorf("%d requests for the first write, and %d for both", asked, requests.Load())
	}
}
