package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/mapping"
)

// structOf returns a Connect schema. Each field is a name and either a type or
// the members of its schema.
func structOf(fields ...string) string {
	for i, field := range fields {
		name, schema, _ := strings.Cut(field, " ")
		if !strings.HasPrefix(schema, `"`) {
			schema = fmt.Sprintf(`"type":%q`, schema)
		}
		fields[i] = fmt.Sprintf(`{"field":%q,"optional":true,%s}`, name, schema)
	}
	return `"type":"struct","fields":[` + strings.Join(fields, ",") + `]`
}

func connect(schema, payload string) string {
	return `{"schema":{` + schema + `},"payload":` + payload + `}`
}

const connectJSON = "format: {value: connect-json, key: connect-json}\n"

func TestCreateTypes(t *testing.T) {
	r := newRig(t, connectJSON+`tables: [{name: t, create: true, exclude: [secret], types: {seen: epoch_millis}}]`)
	_, err := r.rows(value(connect(structOf(
		"orderId int64", "small int16", "ratio double", "ok boolean", "blob bytes", "secret string", "seen int64",
		`total "type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`,
		`at "type":"int64","name":"io.debezium.time.MicroTimestamp"`,
		`zoned "type":"string","name":"io.debezium.time.ZonedTimestamp"`,
		`doc "type":"string","name":"io.debezium.data.Json"`,
		`tags "type":"array","items":{"type":"string"}`,
		`lines "type":"array","items":{`+structOf("n int32")+`}`,
		"address "+structOf("city string"),
	), `{}`)))
	must(t, err)
	r.expectDDL("create t(order_id bigint, small smallint, ratio double precision, ok boolean, blob bytea, seen timestamptz, " +
		"total numeric, at timestamp, zoned timestamptz, doc jsonb, tags text[], lines jsonb, address jsonb)")
}

func TestCreateKey(t *testing.T) {
	in := value(connect(structOf("orderId int64", "v string"), `{"orderId":1,"v":"x"}`))
	key := connect(structOf("tenant string", "orderId int64"), `{"tenant":"a","orderId":1}`)
	for entry, want := range map[string]string{
		`mode: insert`:           "create t(order_id bigint, v text)",
		`mode: upsert`:           "create t(order_id bigint not null, v text, tenant text not null) key tenant, order_id",
		`mode: upsert, key: [v]`: "create t(order_id bigint, v text not null) key v",
		`mode: upsert, columns: {id: value.orderId}`: "create t(v text, id bigint not null, tenant text not null) key tenant, id",
	} {
		r := newRig(t, connectJSON+`tables: [{name: t, create: true, `+entry+`}]`)
		_, err := r.rows(in.key(key))
		must(t, err)
		r.expectDDL(want)
	}
}

func TestCreateUnderTheEnvelope(t *testing.T) {
	r := newRig(t, `
format: {value: connect-json, envelope: debezium}
tables:
  - {name_from: topic, allow: events, create: true, on_delete: {set: {gone: 'true'}}, unknown_fields: {into: extra}}
  - {name: history, mode: insert, create: true, columns: {op: op, lsn: source.lsn, at: offset, was: before.v, v: size(value.v)}}`)
	row := structOf("id int32", "v string")
	envelope := structOf("before "+row, "after "+row, "source "+structOf("lsn int64"), "op string")
	r.expect(value(connect(envelope, `{"after":{"id":1,"v":"x"},"source":{"lsn":5},"op":"c"}`)).key(connect(structOf("id int32"), `{"id":1}`)),
		"events: id=1 v=x gone=DEFAULT", "history: id=1 v=1 at=40 lsn=5 op=c")
	r.expectDDL("create events(id integer not null, v text, gone boolean, extra jsonb) key id",
		"create history(id integer, v numeric, at bigint, lsn bigint, op text, was text)")
}

func TestCreateHoldsRatherThanGuess(t *testing.T) {
	newRig(t, `tables: [{name: t, create: true}]`).holds(value(`{"id":1}`), "table t does not exist", "no schema", "lockstep init")

	plain := value(connect(structOf("id int64", `items "type":"array","items":{`+structOf("n int32")+`}`), `{"id":1,"items":[{"n":1}]}`))
	for entry, cause := range map[string]string{
		`mode: upsert`:                        "set key",
		`mode: upsert, key: [other]`:          "key column other",
		`mode: upsert, key: [id], version: n`: "version",
		`mode: upsert, each: value.items`:     "each",
		`columns: {n: value.missing + 1}`:     "column n gives null",
	} {
		r := newRig(t, connectJSON+`tables: [{name: t, create: true, `+entry+`}]`)
		r.holds(plain, cause)
		r.expectDDL()
	}

	r := newRig(t, connectJSON+`tables: [{name: t, create: true}]`)
	r.holds(value(connect(structOf("userId int64", "user_id int64"), `{}`)), "two fields", "user_id")
	r.holds(value(connect(structOf(strings.Repeat("a", 64)+" int64"), `{}`)), "63 bytes")
	r.holds(value(connect(`"type":"string"`, `"x"`)), "no fields")
	r.expectDDL()
}

func TestColumnName(t *testing.T) {
	for field, want := range map[string]string{
		"userId": "user_id", "UserID": "user_id", "HTTPServer": "http_server", "line2Total": "line2_total",
		"already_snake": "already_snake", "ALL_CAPS": "all_caps", "Größe": "größe", "a.b": "a.b", "ctid": "ctid_",
	} {
		if got, err := mapping.ColumnName(field); got != want || err != nil {
			t.Errorf("ColumnName(%q) = %q, %v; want %q", field, got, err, want)
		}
	}
}

func TestProposer(t *testing.T) {
	var proposer mapping.Proposer
	add := func(text string) error {
		sample, err := json.Parse(text)
		must(t, err)
		return proposer.Add(sample, nil)
	}
	must(t, add(`{"orderId":1,"price":1,"big":1,"at":"2026-01-01","day":"2026-01-01","zip":"20260101","mixed":1,"never":null,"late":null}`))
	must(t, add(`{"order_id":2,"price":1.0,"big":99999999999999999999,"at":"2026-01-01T10:00:00Z","mixed":"a","late":true,
		"ref":"b68a35a7-17ad-35b3-af2a-ae46edb4545a","tags":["a"]}`))
	must(t, add(`{"mixed":2}`))
	var got []string
	for _, column := range proposer.Columns() {
		got = append(got, column.Name+" "+column.Type)
	}
	const want = "order_id bigint, price numeric, big numeric, at timestamptz, day date, zip text, mixed jsonb, never text, late boolean, ref uuid, tags jsonb"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q\nwant %q", strings.Join(got, ", "), want)
	}
	for _, bad := range []string{`[1]`, `{"aB":1,"a_b":2}`, `{"":1}`} {
		if add(bad) == nil {
			t.Errorf("the sample %s was taken", bad)
		}
	}
}
