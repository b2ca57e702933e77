package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/registry"
)

const (
	// debeziumJSON makes dead letters of bad records, so that a test can read why.
	debeziumJSON = "format: {envelope: debezium}\nerrors: {on_bad_record: dead_letter}\n"
	toastMarker  = `"__debezium_unavailable_value"`
)

func debeziumEnvelope(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"table":"t","lsn":700,"txId":9},"op":%q}`, before, after, op)
}

// debeziumChange returns a change to the row with an id, in JSON without schemas.
func debeziumChange(id int, op, before, after string) broker.Record {
	return recordOf(fmt.Sprintf(`{"id":%d} => %s`, id, debeziumEnvelope(op, before, after)))
}

func debeziumTombstone(id int) broker.Record { return recordOf(fmt.Sprintf(`{"id":%d} => NULL`, id)) }

// debeziumKeyChange returns the delete, the tombstone and the create that give a
// row another id, and leave its large value v alone.
func debeziumKeyChange(from, to int) []broker.Record {
	records := []broker.Record{
		debeziumChange(from, "d", fmt.Sprintf(`{"id":%d,"v":null}`, from), "null"),
		debeziumTombstone(from),
		debeziumChange(to, "c", "null", fmt.Sprintf(`{"id":%d,"v":%s}`, to, toastMarker)),
	}
	records[0].Headers = []kafka.Header{{Key: "__debezium.newkey", Value: records[2].Key}}
	records[1].Headers = records[0].Headers
	records[2].Headers = []kafka.Header{{Key: "__debezium.oldkey", Value: records[0].Key}}
	return records
}

func TestDebeziumMarkersKeepStoredValues(t *testing.T) {
	markerNumbers := strings.ReplaceAll(fmt.Sprint([]byte(strings.Trim(toastMarker, `"`))), " ", ",")
	update := func(id int) broker.Record {
		return debeziumChange(id, "u", "null", fmt.Sprintf(
			`{"id":%d,"n":2,"v":%s,"j":%[2]s,"b":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==","words":[%[2]s],"ints":%s}`, id, toastMarker, markerNumbers))
	}
	mappingCase{
		ddl: `CREATE TABLE t (id bigint PRIMARY KEY, n int, v text NOT NULL, j jsonb, b bytea, words text[], ints int[]);
			INSERT INTO t VALUES (1, 1, 'old', '[1]', '\x01', '{a}', '{1}')`,
		config: debeziumJSON + `tables: [{name: t, types: {j: json, b: base64}}]`,
		records: []broker.Record{
			update(1),
			debeziumChange(2, "c", "null", `{"id":2,"n":1,"v":"new","j":"[2]","b":"Ag==","words":["b"],"ints":[2]}`),
			update(2),
			update(3),
		},
		want:     map[string][]string{`TABLE t ORDER BY id`: {`1|2|old|[1]|\x01|{a}|{1}`, `2|2|new|[2]|\x02|{b}|{2}`}},
		rejected: map[int]string{3: "REPLICA IDENTITY FULL"},
	}.run(t)
}

func TestDebeziumKeyChanges(t *testing.T) {
	records := []broker.Record{
		debeziumChange(11, "u", `{"id":1,"v":"a"}`, `{"id":11,"v":"a2"}`),
		debeziumChange(12, "u", `{"id":2,"v":null}`, `{"id":12,"v":`+toastMarker+`}`),
		debeziumChange(4, "u", "null", `{"id":4,"v":"d"}`),
	}
	records = append(records, debeziumKeyChange(3, 13)...)
	records = append(records, debeziumKeyChange(4, 14)...)
	records = append(records, debeziumKeyChange(14, 24)...)
	mappingCase{
		ddl:     `CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')`,
		config:  debeziumJSON + `tables: [{name: t}]`,
		records: records,
		want:    map[string][]string{`TABLE t ORDER BY id`: {"11|a2", "12|b", "13|c", "24|d"}},
	}.run(t)
}

func TestDebeziumKeyChangeAcrossPartitions(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')`)
	topic := env.Topic(2)
	const config = "format: {envelope: debezium}\ntables: [{name: t}]"
	first, second := debeziumKeyChange(1, 11), debeziumKeyChange(2, 12)
	first[2].Partition, second[2].Partition = 1, 1

	// The delete is applied by one process, and the create by the next.
	topic.Produce(first[:2]...)
	env.Drain(config)
	env.DB.Expect(`TABLE t`, "2|b")
	topic.Produce(first[2], second[2])
	env.Run(config)
	env.DB.Await(`SELECT v FROM t WHERE id = 11`, "a")

	// This create came before its delete.
	topic.Produce(second[:2]...)
	env.DB.Await(`TABLE t ORDER BY id`, "11|a", "12|b")
}

func TestDebeziumDeletes(t *testing.T) {
	mappingCase{
		ddl:    `CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')`,
		config: debeziumJSON + `tables: [{name: t, where: value.v != ""}]`,
		records: []broker.Record{
			debeziumChange(1, "d", `{"id":1,"v":""}`, "null"),
			debeziumTombstone(1),
			recordOf(`NULL => NULL`),
			recordOf(`{"id":2} => `),
			recordOf(`{"op":"m","message":{"prefix":"audit"}}`),
			debeziumTombstone(3),
		},
		want:     map[string][]string{`TABLE t`: {"2|b"}},
		rejected: map[int]string{3: "zero bytes"},
	}.run(t)
}

func TestDebeziumSoftDeleteKeepsTheRowWhole(t *testing.T) {
	mappingCase{
		ddl:    `CREATE TABLE t (id bigint PRIMARY KEY, v text NOT NULL, deleted boolean NOT NULL DEFAULT false, deleted_lsn bigint)`,
		config: debeziumJSON + `tables: [{name: t, on_delete: {set: {deleted: "true", deleted_lsn: source.lsn}}}]`,
		records: []broker.Record{
			debeziumChange(1, "c", "null", `{"id":1,"v":"a"}`),
			debeziumChange(1, "d", `{"id":1,"v":""}`, "null"),
			debeziumTombstone(1),
			debeziumChange(2, "c", "null", `{"id":2,"v":"b"}`),
			debeziumChange(2, "d", `{"id":2,"v":""}`, "null"),
			debeziumChange(2, "c", "null", `{"id":2,"v":"again"}`),
		},
		want: map[string][]string{`TABLE t ORDER BY id`: {"1|a|t|700", "2|again|f|NULL"}},
	}.run(t)
}

func TestDebeziumDeleteObeysOnlyARealVersion(t *testing.T) {
	mappingCase{
		ddl:    `CREATE TABLE t (id bigint PRIMARY KEY, v text, n int); INSERT INTO t VALUES (1, 'a', 5), (2, 'b', 5)`,
		config: debeziumJSON + `tables: [{name: t, version: n}]`,
		records: []broker.Record{
			debeziumChange(1, "d", `{"id":1,"v":"old","n":4}`, "null"),
			debeziumTombstone(1),
			debeziumChange(2, "d", `{"id":2,"v":null,"n":0}`, "null"),
		},
		want:     map[string][]string{`TABLE t`: {"1|a|5"}},
		rejected: map[int]string{0: "replica_identity"},
	}.run(t)
}

func TestDebeziumHistoryBesideAMirror(t *testing.T) {
	mappingCase{
		ddl: `CREATE TABLE t (id bigint PRIMARY KEY, v text); CREATE TABLE history (at bigint, op text, id bigint, v text)`,
		config: debeziumJSON + `
tables:
  - {name: t, on_truncate: truncate}
  - {name: history, mode: insert, on_truncate: skip, columns: {at: offset, op: op}}`,
		records: []broker.Record{
			debeziumChange(1, "r", "null", `{"id":1,"v":"a"}`),
			debeziumChange(1, "u", `{"id":1,"v":"a"}`, `{"id":1,"v":`+toastMarker+`}`),
			debeziumChange(1, "d", `{"id":1,"v":"a"}`, "null"),
			debeziumTombstone(1),
			debeziumChange(2, "c", "null", `{"id":2,"v":"b"}`),
			recordOf(debeziumEnvelope("t", "null", "null")),
			debeziumChange(3, "c", "null", `{"id":3,"v":"c"}`),
			debeziumChange(3, "u", "null", `{"id":3,"v":`+toastMarker+`}`),
		},
		want: map[string][]string{
			`TABLE t`:                   {"3|c"},
			`TABLE history ORDER BY at`: {"0|r|1|a", "1|u|1|a", "2|d|1|a", "4|c|2|b", "6|c|3|c"},
		},
		rejected: map[int]string{7: "REPLICA IDENTITY FULL"},
	}.run(t)
}

func TestDebeziumHolds(t *testing.T) {
	truncate := debeziumEnvelope("t", "null", "null")
	for _, c := range []struct {
		name, entry, value, cause string
		partitions                int
	}{
		{"truncate", "", truncate, "on_truncate", 1},
		{"truncate on several partitions", "on_truncate: truncate}, {name: log, mode: insert, on_truncate: skip", truncate, "several partitions", 2},
		{"wrapper", "", `{"schema":{},"payload":` + truncate + `}`, "connect-json", 1},
		{"bad record", "", debeziumEnvelope("c", "null", `{"id":2,"w":1}`), "unknown_field", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE log (id bigint)`)
			env.Topic(c.partitions).Send(c.value)
			env.Run("format: {envelope: debezium}\ntables: [{name: t, "+c.entry+"}]", "--until", "latest").ExpectExit(3).AwaitLog(c.cause)
			env.DB.Expect(`TABLE t`, "1")
			env.DB.Expect(`SELECT sum("offset"), sum(rejected) FROM kafka_offsets`, "0|0")
		})
	}
}

func TestDebeziumMirrorsFortyTopics(t *testing.T) {
	const (
		tables    = 40
		keySchema = `{"type":"struct","fields":[{"field":"id","type":"int32"}]}`
		rowFields = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},
			{"field":"note%d","type":"string","optional":true},
			{"field":"unitPrice","type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
			{"field":"seenAt","type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp"}]`
	)
	env := harness.New(t)
	env.DB.Exec(`CREATE SCHEMA mirror`)
	server := broker.UniqueName("srv")
	for i := range tables {
		change := func(id int, op, side string) broker.Record {
			schema := fmt.Sprintf(`{"type":"struct","fields":[{"field":"before",%s},{"field":"after",%[1]s},{"field":"op","type":"string"}]}`, fmt.Sprintf(rowFields, i))
			row := fmt.Sprintf(`{"id":%d,"note%d":"%s","unitPrice":"MDk=","seenAt":1700000000012345}`, id, i, op)
			return recordOf(fmt.Sprintf(`{"schema":%s,"payload":{"id":%d}} => {"schema":%s,"payload":{"op":%q,%q:%s}}`, keySchema, id, schema, op, side, row))
		}
		topic := broker.NewNamedTopic(t, env.Brokers, fmt.Sprintf("%s.public.t%d", server, i), 1)
		env.Topics = append(env.Topics, topic.Name)
		deletion := change(2, "d", "before")
		topic.Produce(change(1, "r", "after"), change(2, "c", "after"), change(1, "u", "after"), deletion, broker.Record{Key: deletion.Key})
	}
	env.Drain(`
format: {value: connect-json, envelope: debezium}
tables: [{name_from: '"mirror." + topic.split(".")[2]', allow: 'mirror\.t\d+', create: true}]`)
	for i := range tables {
		env.DB.Expect(fmt.Sprintf(`SELECT id, note%d, "unitPrice", "seenAt" FROM mirror.t%[1]d`, i), "1|u|123.45|2023-11-14 22:13:20.012345")
	}
	env.DB.Expect(`SELECT pg_get_constraintdef(oid), count(*) FROM pg_constraint
		WHERE connamespace = 'mirror'::regnamespace AND contype = 'p' GROUP BY 1`, "PRIMARY KEY (id)|40")
}

func TestDebeziumInAvro(t *testing.T) {
	type row struct {
		ID   int64   `avro:"id"`
		V    *string `avro:"v"`
		Day  int32   `avro:"day"`
		Size int32   `avro:"size"`
	}
	type envelope struct {
		Before *row   `avro:"before"`
		After  *row   `avro:"after"`
		Op     string `avro:"op"`
	}
	const (
		keySchema   = `{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}`
		valueSchema = `{"type":"record","name":"Envelope","fields":[
			{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
				{"name":"id","type":"long"},{"name":"v","type":["null","string"]},
				{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}}%s]}]},
			{"name":"after","type":["null","Value"]},{"name":"op","type":"string"}]}`
	)
	server := registry.New(t, registry.Options{})
	encoder := func(subject, text string) func(datum any) []byte {
		registered, schema := server.Add(t, subject, registry.Avro, text), avro.MustParse(text)
		return func(datum any) []byte {
			body, err := schema.Encode(datum)
			if err != nil {
				t.Fatal(err)
			}
			return registered.Frame(body)
		}
	}
	key := encoder("t-key", keySchema)
	first := encoder("t-value", fmt.Sprintf(valueSchema, ""))
	evolved := encoder("t-value", fmt.Sprintf(valueSchema, `,{"name":"size","type":"int"}`))

	env := harness.New(t)
	env.Topic(1).Produce(
		broker.Record{Key: key(row{ID: 1}), Value: first(envelope{Op: "r", After: &row{ID: 1, V: new("large"), Day: 19675}})},
		broker.Record{Key: key(row{ID: 2}), Value: first(envelope{Op: "c", After: &row{ID: 2}})},
		broker.Record{Key: key(row{ID: 1}), Value: evolved(envelope{Op: "u", After: &row{ID: 1, V: new(strings.Trim(toastMarker, `"`)), Day: 19676, Size: 3}})},
		broker.Record{Key: key(row{ID: 2}), Value: evolved(envelope{Op: "d", Before: &row{ID: 2}})},
		broker.Record{Key: key(row{ID: 2})},
	)
	env.Drain(`
format: {value: registry, envelope: debezium, registry: {url: "` + server.URL + `"}}
tables: [{name: t, create: true, unknown_fields: add_column}]`)
	env.DB.Expect(`SELECT *, pg_typeof(size) FROM t`, "1|large|2023-11-15|3|integer")
}
