package mapping_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

const (
	debezium = "format: {envelope: debezium}\n"
	marker   = `"__debezium_unavailable_value"`
)

// change returns a Debezium record, whose key is {"id":1} unless that is replaced.
func change(op, before, after string) input { return changeAt(500, op, before, after) }

func changeAt(lsn int, op, before, after string) input {
	return value(fmt.Sprintf(`{"before":%s,"after":%s,"source":{"table":"t","lsn":%d,"txId":9},"op":%q,"ts_ms":1}`, before, after, lsn, op)).key(`{"id":1}`)
}

func TestDebeziumOperations(t *testing.T) {
	r := newRig(t, debezium+`tables: [{name: t}]`, keyed)
	for _, op := range []string{"r", "c", "u"} {
		r.expect(change(op, "null", `{"id":1,"v":"x"}`), "t: id=1 v=x")
	}
	r.expect(change("u", `{"id":1,"v":"x"}`, `{"id":1,"v":"y"}`), "t: id=1 v=y")
	r.expect(change("d", `{"id":1,"v":"x"}`, "null"), "delete t: id=1")
	r.expect(change("d", "null", "null"), "delete t: id=1")
	r.expect(tombstone(`{"id":1}`), "delete t: id=1")
	r.expect(value("null").key(`{"id":1}`), "delete t: id=1")
	r.expect(value(`{"op":"m","message":{"prefix":"p"}}`))
	r.rejects(change("c", "null", "null"), "invalid_envelope", "after")
	r.rejects(change("x", "null", "null"), "invalid_envelope", `"x"`)
	r.rejects(value(`{"id":1}`), "invalid_envelope", "format.envelope")
	r.holds(value(`{"schema":{},"payload":{"op":"c","after":{"id":1}}}`), "connect-json")
}

func TestDebeziumHistory(t *testing.T) {
	r := newRig(t, debezium+`tables: [{name: h, mode: insert, columns: {op: op, lsn: source.lsn, was: before.v}}]`,
		"h(id int8, v text, op text, lsn int8, was text)")
	r.expect(change("c", "null", `{"id":1,"v":"x"}`), "h: id=1 v=x op=c lsn=500")
	r.expect(change("u", `{"id":2,"v":"x"}`, `{"id":1,"v":`+marker+`}`), "h: id=1 v=x op=u lsn=500 was=x")
	r.expect(change("d", `{"id":1,"v":null}`, "null"), "h: id=1 v=NULL op=d lsn=500 was=NULL")
	r.expect(tombstone(`{"id":1}`))
	r.rejects(change("u", "null", `{"id":1,"v":`+marker+`}`), relation.UnavailableValue, "column v", "REPLICA IDENTITY FULL")
	r.rejects(change("u", `{"id":1,"v":""}`, `{"id":1,"v":`+marker+`}`), relation.UnavailableValue)
	r.rejects(change("u", `{"id":1,"v":`+marker+`}`, `{"id":1,"v":"x"}`), relation.UnavailableValue, "column was")
}

func TestUnavailableValues(t *testing.T) {
	update := change("u", "null", `{"id":1,"v":`+marker+`}`)
	r := newRig(t, debezium+`tables: [{name: t, absent: default}]`, "t(id int8 key, v text, b bytea, a text[])")
	r.expect(change("u", "null", `{"id":1,"v":`+marker+`,"b":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==","a":[`+marker+`]}`),
		"t: id=1 v=UNAVAILABLE b=UNAVAILABLE a=UNAVAILABLE")
	r.rejects(change("u", "null", `{"id":`+marker+`}`), relation.UnavailableValue, "key column id")

	r = newRig(t, debezium+`tables: [{name: t, columns: {w: value.v}}]`, "t(id int8 key, w text)")
	r.expect(update, "t: id=1 w=UNAVAILABLE")

	for entry, code := range map[string]string{
		`columns: {w: size(value.v)}`: "expression",
		`where: value.v != "x"`:       "expression",
		`columns: {w: value}`:         relation.UnavailableValue,
		`columns: {w: '[value]'}`:     relation.UnavailableValue,
		`unknown_fields: {into: w}`:   relation.UnavailableValue,
		`unknown_fields: add_column`:  relation.UnavailableValue,
		`from: value.v`:               relation.UnavailableValue,
		`each: value.v, key: [id]`:    relation.UnavailableValue,
		`mode: aggregate, where: op == "u", aggregate: {w: last}, columns: {w: value.v}`: relation.UnavailableValue,
	} {
		r = newRig(t, debezium+`tables: [{name: t, `+entry+`}]`, "t(id int8 key, w jsonb)")
		r.rejects(update, code, "REPLICA IDENTITY FULL")
	}

	r = newRig(t, debezium+`tables: [{name: t, unknown_fields: {into: w}}]`, "t(id int8 key, w jsonb)")
	r.expect(change("u", `{"id":1,"v":"big"}`, `{"id":1,"v":`+marker+`}`), `t: id=1 w={"v":"big"}`)
}

func TestUpdateOfTheKey(t *testing.T) {
	r := newRig(t, debezium+`tables: [{name: t, where: value.id < 100}]`, keyed)
	r.expect(change("u", `{"id":2,"v":"x"}`, `{"id":1,"v":"x"}`), "delete t: id=2", "t: id=1 v=x")
	r.expect(change("u", `{"id":0,"v":null}`, `{"id":1,"v":`+marker+`}`), "delete t: id=0 (moved)", "t: id=1 v=UNAVAILABLE (moved)")
	r.expect(change("u", `{"id":1,"v":null}`, `{"id":1,"v":`+marker+`}`), "t: id=1 v=UNAVAILABLE")
	r.expect(change("u", `{"id":2,"v":"x"}`, `{"id":100,"v":"x"}`), "delete t: id=2")
}

func TestHalvesOfAKeyChangeShareTheirMove(t *testing.T) {
	r := newRig(t, debezium+`tables: [{name: t}]`, keyed)
	move := func(in input) string {
		rows, err := r.rows(in)
		must(t, err)
		return rows[0].Move
	}
	seen := map[string]bool{"": true}
	for _, c := range []struct {
		lsn, from, to int
		header        string
	}{
		{500, 1, 2, `{"id":%d}`},
		{501, 1, 2, `{"id":%d}`},
		{501, 2, 1, `{"id":%d}`},
		{501, 1, 3, `{"schema":{},"payload":{"id":%d}}`},
		{502, 1, 2, `Struct{id=%d}`},
	} {
		left := move(changeAt(c.lsn, "d", fmt.Sprintf(`{"id":%d,"v":null}`, c.from), "null").header("__debezium.newkey", fmt.Sprintf(c.header, c.to)))
		arrived := move(changeAt(c.lsn, "c", "null", fmt.Sprintf(`{"id":%d,"v":%s}`, c.to, marker)).header("__debezium.oldkey", fmt.Sprintf(c.header, c.from)))
		if left != arrived || seen[left] {
			t.Errorf("%v: moves %q and %q, want one new text", c, left, arrived)
		}
		seen[left] = true
	}
	r.expect(tombstone(`{"id":1}`).header("__debezium.newkey", `{"id":2}`))
}

func TestMoveOutlastsDifferentConverters(t *testing.T) {
	r := newRig(t, "format: {value: connect-json, envelope: debezium}\ntables: [{name: t}]", "t(id int8 key, code text key, day date key)")
	row := structOf("id int64", "code string", `day "type":"int32","name":"io.debezium.time.Date"`)
	envelope := structOf("before "+row, "after "+row, "op string")
	move := func(op, side, image, header, other string) string {
		rows, err := r.rows(value(connect(envelope, fmt.Sprintf(`{"op":%q,%q:%s}`, op, side, image))).header(header, other))
		must(t, err)
		return rows[0].Move
	}
	const old, moved, other = `{"id":1,"code":"a","day":5}`, `{"day":6,"code":"b","id":2}`, `{"day":6,"code":"c","id":2}`
	left := move("d", "before", old, "__debezium.newkey", moved)
	if left != move("c", "after", moved, "__debezium.oldkey", old) || left == move("c", "after", other, "__debezium.oldkey", old) {
		t.Error("the move does not name exactly its own two halves")
	}
}

func TestOutbox(t *testing.T) {
	r := newRig(t, "format: {value: connect-json, envelope: debezium}\ntables: [{name: t, from: value.payload}]", keyed)
	row := structOf(`payload "type":"string","name":"io.debezium.data.Json"`)
	envelope := structOf("before "+row, "after "+row, "op string")
	r.expect(value(connect(envelope, `{"op":"c","after":{"payload":"{\"id\":1,\"v\":\"x\"}"}}`)), "t: id=1 v=x")
	r.expect(value(connect(envelope, `{"op":"d","before":{"payload":"{\"id\":1}"}}`)), "delete t: id=1")
}

func TestExcludeCoversBefore(t *testing.T) {
	r := newRig(t, debezium+`tables: [{name: h, mode: insert, fields: none, exclude: [v], columns: {old: before, new: value}}]`, "h(old jsonb, new jsonb)")
	r.expect(change("u", `{"id":1,"v":"x"}`, `{"id":1,"v":"y"}`), `h: old={"id":1} new={"id":1}`)
	r.expect(change("c", "null", `{"id":1,"v":"y"}`), `h: old=NULL new={"id":1}`)
}

func TestTombstoneAfterADeleteDoesNoHarm(t *testing.T) {
	const wide = "t(id int8 key, n int8)"
	echo := tombstone(`{"id":1}`)
	for _, tables := range []string{
		`[{name: t, version: n}]`,
		`[{name: t, on_delete: {set: {n: source.lsn}}}]`,
		`[{name: t, on_delete: {set: {n: offset}}}]`,
		`[{name_from: source.table, allow: t}]`,
		`[{name: t, columns: {id: source.lsn}}]`,
		`[{name: t, where: source.table == "u"}]`,
		`[{name: t, where: op != "d" || source.lsn > 0}, {name: t, otherwise: true}]`,
	} {
		newRig(t, debezium+"on_unmatched: reject\ntables: "+tables, wide).expect(echo)
	}
	newRig(t, debezium+`tables: [{name: t, on_delete: {set: {n: '1'}}}]`, wide).expect(echo, "soft-delete t: id=1 n=1")
	newRig(t, debezium+`tables: [{name: t, where: value.n > 0}]`, wide).expect(echo, "delete t: id=1")
}

func TestDeleteObeysWhereOnTheSource(t *testing.T) {
	r := newRig(t, debezium+`
tables:
  - {name: t, where: 'value.v == "live" && source.table == "t"'}
  - {name: u, where: 'value.v == "live" && source.table == "u"'}`, keyed, "u(id int8 key)")
	r.expect(change("d", `{"id":1,"v":"dead"}`, "null"), "delete t: id=1")
}

func TestTruncate(t *testing.T) {
	truncate := value(`{"op":"t","source":{"table":"t"}}`)
	newRig(t, debezium+`tables: [{name: t}]`, keyed).holds(truncate, "table t", "on_truncate")
	newRig(t, debezium+`tables: [{name: t, where: source.table == "u"}]`, keyed).expect(truncate)
	newRig(t, debezium+`tables: [{name_from: value.v, allow: t, on_truncate: truncate}]`, keyed).holds(truncate, "name_from")
	newRig(t, debezium+`
tables:
  - {name_from: source.table, allow: t, on_truncate: truncate, where: value.v != "x"}
  - {name: h, mode: insert, on_truncate: skip}
  - {name: later, create: true, on_truncate: truncate}`, keyed).expect(truncate, "truncate t:")
}

func TestUnavailablePartIsNeverWrittenAsNull(t *testing.T) {
	const row = `{"id":1,"v":` + marker + `}`
	for _, column := range []string{"json", "jsonb", "text", "jsonb[]"} {
		for _, source := range []string{
			`value`, `before`, `[before]`, `{"a": value.v}`, `to_json(value)`, `to_json(before)`, `to_json(value.v)`, `before.map(name, before[name])`,
		} {
			r := newRig(t, debezium+`tables: [{name: t, fields: none, columns: {id: value.id, w: '`+source+`'}}]`, "t(id int8 key, w "+column+")")
			_, err := r.rows(change("u", row, row))
			if reject, ok := errors.AsType[*record.Reject](err); !ok || !strings.Contains(reject.Detail, "REPLICA IDENTITY FULL") {
				t.Errorf("%s into %s: got %#v, want it rejected as unavailable", source, column, err)
			}
		}
	}
}

func TestMarkerInAnArrayOfAnyType(t *testing.T) {
	numbers := strings.ReplaceAll(fmt.Sprint([]byte(strings.Trim(marker, `"`))), " ", ",")
	named := func(base, name string) string { return `"type":"` + base + `","name":"io.debezium.time.` + name + `"` }
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	for _, c := range []struct{ column, items, payload string }{
		{"int2", `"type":"int16"`, numbers},
		{"date", named("int32", "Date"), numbers},
		{"time", named("int32", "Time"), numbers},
		{"time", named("int64", "MicroTime"), numbers},
		{"time", named("int64", "NanoTime"), numbers},
		{"timestamp", named("int64", "Timestamp"), numbers},
		{"timestamp", named("int64", "MicroTimestamp"), numbers},
		{"timestamp", named("int64", "NanoTimestamp"), numbers},
		{"timestamp", named("int64", "MicroTimestamp"), "[" + marker + "]"},
		{"timestamptz", named("string", "ZonedTimestamp"), "[" + marker + "]"},
		{"date", named("string", "IsoDate"), "[" + marker + "]"},
		{"interval", named("int64", "MicroDuration"), numbers},
		{"numeric", decimal, numbers},
		{"numeric", decimal, `["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]`},
		{"float8", `"type":"double"`, numbers},
		{"float4", `"type":"float"`, strings.ReplaceAll(numbers, ",", ".0,")},
		{"bool", `"type":"boolean"`, "[" + marker + "]"},
		{"bool", `"type":"boolean"`, marker},
	} {
		r := newRig(t, "format: {value: connect-json, envelope: debezium}\ntables: [{name: t}]", "t(id int8 key, a "+c.column+"[])")
		envelope := structOf("after "+structOf("id int64", `a "type":"array","items":{`+c.items+`}`), "op string")
		r.expect(value(connect(envelope, `{"op":"u","after":{"id":1,"a":`+c.payload+`}}`)), "t: id=1 a=UNAVAILABLE")
	}
}
