package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	samples "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/test"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/integration/harness/registry/confluent"
)

// runFormat runs a case whose table is t in the modes that write by COPY and by
// statement. entry holds more settings of the table.
func runFormat(t *testing.T, format, entry string, c mappingCase) {
	for _, mode := range []string{"insert", "upsert"} {
		c.config = fmt.Sprintf("format: %s\ntables: [{name: t, mode: %s, %s}]", format, mode, entry)
		t.Run(mode, c.run)
	}
}

func registryFormat(server *registry.Server) string {
	return fmt.Sprintf("{value: registry, registry: {url: %q}}", server.URL)
}

func framedRecord(schema registry.Schema, body string) broker.Record {
	return broker.Record{Value: schema.Frame([]byte(body))}
}

func TestConnectLogicalTypesLand(t *testing.T) {
	named := func(base, name string) string { return `"type":"` + base + `","name":"io.debezium.` + name + `"` }
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	variableDecimal := named("struct", "data.VariableScaleDecimal") + `,"fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`
	micros, zoned, text := named("int64", "time.MicroTimestamp"), named("string", "time.ZonedTimestamp"), `"type":"string"`
	const rejected = "rejected"

	c := mappingCase{
		ddl: `CREATE TABLE t (id int PRIMARY KEY, n numeric, ts timestamp, tz timestamptz, tzs timestamptz[], d date,
			span interval, clock time, bits bit(16), doc jsonb, v text DEFAULT 'column')`,
		want: map[string][]string{}, rejected: map[int]string{},
	}
	for id, field := range []struct{ column, schema, payload, want string }{
		{"n", decimal, `"/w=="`, "-0.01"},
		{"n", decimal, `"AP8="`, "2.55"},
		{"n", decimal, `"AQAAAAAAAAAAAAAAAAAAAAA="`, "3402823669209384634633746074317682114.56"},
		{"n", variableDecimal, `{"scale":3,"value":"MDk="}`, "12.345"},
		{"n", text, `"NAN"`, "NaN"},
		{"ts", micros, `1700000000012345`, "2023-11-14 22:13:20.012345"},
		{"ts", micros, `-1`, "1969-12-31 23:59:59.999999"},
		{"ts", micros, `9223372036825200000`, "infinity"},
		{"ts", micros, `-9223372036854775808`, "-infinity"},
		{"tz", zoned, `"infinity"`, "infinity"},
		{"tz", zoned, `"now"`, rejected},
		{"tzs", `"type":"array","items":{` + zoned + `}`, `["-infinity","2023-11-14T22:13:20Z"]`, `{-infinity,"2023-11-14 22:13:20+00"}`},
		{"tzs", `"type":"array","items":{` + zoned + `}`, `["01/02/03"]`, rejected},
		{"d", named("int32", "time.Date"), `19675`, "2023-11-14"},
		{"d", named("int32", "time.Date"), `2146033979`, "infinity"},
		{"d", named("string", "time.IsoDate"), `"2023-11-14Z"`, "2023-11-14"},
		{"d", text, `"0000-00-00"`, rejected},
		{"span", named("int64", "time.MicroDuration"), `2500001`, "00:00:02.500001"},
		{"span", named("int64", "time.MicroDuration"), `-7`, "-00:00:00.000007"},
		{"span", named("string", "time.Interval"), `"P0Y1M2DT3H4M5.5S"`, "1 mon 2 days 03:04:05.5"},
		{"clock", named("int64", "time.MicroTime"), `86400000000`, "24:00:00"},
		{"bits", named("bytes", "data.Bits") + `,"parameters":{"length":"16"}`, `"A4A="`, "1000000000000011"},
		{"doc", text, `"hello"`, `"hello"`},
		{"doc", text, `"123"`, `"123"`},
		{"doc", named("string", "data.Json"), `"{\"a\":1}"`, `{"a": 1}`},
		{"doc", named("string", "data.Json"), `"null"`, "null"},
		{"doc", `"type":"array","items":{` + decimal + `}`, `["MDk="]`, "[123.45]"},
		{"v", text + `,"optional":true,"default":"schema"`, `null`, "NULL"},
	} {
		c.records = append(c.records, recordOf(fmt.Sprintf(
			`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":%q,%s}]},"payload":{"id":%d,%[1]q:%[4]s}}`,
			field.column, field.schema, id, field.payload)))
		query := fmt.Sprintf("SELECT %s FROM t WHERE id = %d", field.column, id)
		if c.want[query] = []string{field.want}; field.want == rejected {
			c.want[query], c.rejected[id] = nil, "column "+field.column
		}
	}
	runFormat(t, "{value: connect-json}", "", c)
}

func TestValuesWithoutASchemaAreNeverGuessed(t *testing.T) {
	c := mappingCase{
		ddl:      `CREATE TABLE t (id int PRIMARY KEY, n numeric(9,2), ts timestamp)`,
		records:  recordsOf(`{"id":1,"n":"1234"}`, `{"id":2,"ts":1700000000012345}`),
		want:     map[string][]string{`TABLE t`: {"1|1234.00|NULL"}},
		rejected: map[int]string{1: "types"},
	}
	t.Run("plain", func(t *testing.T) { runFormat(t, "{value: json}", "", c) })
	c.want, c.rejected = map[string][]string{`TABLE t ORDER BY id`: {"1|-26588.24|NULL", "2|NULL|2023-11-14 22:13:20.012345"}}, nil
	t.Run("with types", func(t *testing.T) { runFormat(t, "{value: json}", "types: {n: decimal, ts: epoch_micros}", c) })
}

func TestCSVRowsLand(t *testing.T) {
	runFormat(t, "{value: csv, csv: {columns: [id, v]}}", "", mappingCase{
		ddl:      `CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT 'column')`,
		records:  recordsOf("\ufeffid,v\r\n", `1,`, `2,""`, "3,\"a\r\nb\"\r\n", `4;x`),
		want:     map[string][]string{`TABLE t ORDER BY id`: {"1|NULL", "2|", "3|a\r\nb"}},
		rejected: map[int]string{0: "header line", 4: "format.csv.delimiter"},
	})
}

func TestAvroUnionsLandUnwrapped(t *testing.T) {
	const fields = `{"name":"total","type":["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}]},
		{"name":"at","type":[{"type":"long","logicalType":"timestamp-micros"},"null"]}`
	path := filepath.Join(t.TempDir(), "t.avsc")
	schema := `{"type":"record","name":"T","fields":[{"name":"id","type":"int"},` + fields + `,
		{"name":"doc","type":{"type":"record","name":"Doc","fields":[` + fields + `]}}]}`
	if err := os.WriteFile(path, []byte(schema), 0o600); err != nil {
		t.Fatal(err)
	}
	const values, nulls = "\x02\x04\x30\x39" + "\x00\x02", "\x00" + "\x02"
	runFormat(t, fmt.Sprintf("{value: avro, schema_file: %q}", path), "", mappingCase{
		ddl:     `CREATE TABLE t (id int PRIMARY KEY, total numeric, at timestamptz, doc jsonb)`,
		records: recordsOf("\x02"+values+nulls, "\x04"+nulls+values, "\x06"+values),
		want: map[string][]string{`TABLE t ORDER BY id`: {
			`1|123.45|1970-01-01 00:00:00.000001+00|{"at": null, "total": null}`,
			`2|NULL|NULL|{"at": "1970-01-01T00:00:00.000001Z", "total": 123.45}`,
		}},
		rejected: map[int]string{2: "this schema"},
	})
}

func TestProtobufMessagesLand(t *testing.T) {
	server := registry.New(t, registry.Options{})
	schema := server.Add(t, "t", registry.Protobuf, `syntax = "proto3";
		message First { int32 id = 1; int32 qty = 2; optional int32 opt = 3; }
		message Second { message Nested { int32 qty = 1; int32 id = 2; } }`)
	t.Run("indexes and presence", func(t *testing.T) {
		runFormat(t, registryFormat(server), "", mappingCase{
			ddl: `CREATE TABLE t (id int PRIMARY KEY, qty int DEFAULT 9, opt int DEFAULT 9)`,
			records: []broker.Record{
				framedRecord(schema, "\x00"+"\x08\x01"),
				framedRecord(schema, "\x02\x00"+"\x08\x02\x10\x05\x18\x00"),
				framedRecord(schema, "\x04\x02\x00"+"\x08\x07\x10\x03"),
				framedRecord(schema, "\x02\x0a"+"\x08\x04"),
				framedRecord(schema, "\x00"+"\x08\x05\x20\x01"),
			},
			want:     map[string][]string{`TABLE t ORDER BY id`: {"1|0|NULL", "2|5|0", "3|7|9"}},
			rejected: map[int]string{3: "message indexes", 4: "unknown_protobuf_fields"},
		})
	})
	t.Run("zero overwrites", mappingCase{
		ddl:     `CREATE TABLE t (id int PRIMARY KEY, qty int, opt int)`,
		config:  "format: " + registryFormat(server) + "\ntables: [{name: t, mode: upsert}]",
		records: []broker.Record{framedRecord(schema, "\x00\x08\x01\x10\x05\x18\x05"), framedRecord(schema, "\x00\x08\x01")},
		want:    map[string][]string{`TABLE t`: {"1|0|NULL"}},
	}.run)
}

func TestConfluentSerializersLand(t *testing.T) {
	type Visit struct {
		ID                string
		IsActive          bool
		ExperimentsActive []string
		UpdatedAt         time.Time
	}
	at := time.Date(2023, 11, 14, 22, 13, 20, 12e6, time.UTC)
	server := registry.New(t, registry.Options{})
	producer := confluent.New(t, server.URL)
	c := mappingCase{ddl: `CREATE TABLE t (id text PRIMARY KEY, is_active bool, experiments_active text[], updated_at timestamptz)`}
	var rows []string
	for _, producer.InHeader = range []bool{false, true} {
		for _, serialize := range []func(id string) confluent.Message{
			func(id string) confluent.Message { return producer.Avro(&Visit{id, true, []string{"a", "é"}, at}) },
			func(id string) confluent.Message { return producer.JSON(&Visit{id, true, []string{"a", "é"}, at}) },
			func(string) confluent.Message {
				return producer.Protobuf(&samples.NestedMessage{IsActive: true, ExperimentsActive: []string{"a", "é"}, UpdatedAt: timestamppb.New(at)})
			},
		} {
			id := fmt.Sprint(len(rows))
			message := serialize(id)
			c.records = append(c.records, broker.Record{Key: []byte(id), Value: message.Value, Headers: message.Headers})
			rows = append(rows, id+"|t|{a,é}|2023-11-14 22:13:20.012+00")
		}
	}
	c.want = map[string][]string{`TABLE t ORDER BY id`: rows}
	runFormat(t, registryFormat(server), "columns: {id: key}, unknown_fields: ignore", c)
}

func TestSchemasEvolveInsideOneBatch(t *testing.T) {
	server := registry.New(t, registry.Options{})
	version := func(fields ...string) registry.Schema {
		return server.Add(t, "t", registry.Avro, `{"type":"record","name":"T","fields":[`+strings.Join(fields, ",")+`]}`)
	}
	const a, b = `{"name":"a","type":"string"}`, `{"name":"b","type":"string"}`
	first, second := version(`{"name":"id","type":"int"}`, a), version(b, `{"name":"id","type":"long"}`, a)
	runFormat(t, registryFormat(server), "", mappingCase{
		ddl: `CREATE TABLE t (id bigint PRIMARY KEY, a text, b text DEFAULT 'column')`,
		records: []broker.Record{
			framedRecord(first, "\x02\x02p"), framedRecord(second, "\x02q\x04\x02r"), framedRecord(first, "\x06\x02s"), framedRecord(second, "\x02t\x08\x02u"),
		},
		want: map[string][]string{`TABLE t ORDER BY id`: {"1|p|column", "2|r|q", "3|s|column", "4|u|t"}},
	})
}

func TestRegistryOutageIsWaitedOut(t *testing.T) {
	server := registry.New(t, registry.Options{})
	schema := server.Add(t, "t", registry.Avro, `{"type":"record","name":"T","fields":[{"name":"n","type":"int"}]}`)
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (n int)`)
	env.Topic(1).Produce(framedRecord(schema, "\x02"), recordOf("\x00\x00\x00\x00\x63\x04"), framedRecord(schema, "\x06"))

	// Each request meets the next fault.
	faults := make(chan registry.Fault, 4)
	faults <- registry.Drop
	faults <- registry.Answer(http.StatusServiceUnavailable, "")
	faults <- registry.Answer(http.StatusUnauthorized, `{"error_code":401}`)
	faults <- registry.Answer(http.StatusOK, "<html>")
	server.Fail(func(w http.ResponseWriter, r *http.Request) {
		fault := <-faults
		if len(faults) == 0 {
			server.Heal()
		}
		fault(w, r)
	})
	lockstep := env.Run("format: " + registryFormat(server) + "\ntables: [{name: t}]")
	lockstep.AwaitLog("401", "format.registry")
	env.DB.Await(`TABLE t`, "1", "3")
	env.DB.Await(`SELECT "offset", code FROM kafka_dead_letters`, "1|unknown_schema")
}

func TestARegistryThatHidesASubjectHoldsAndThenGivesTheTopicsOwnSchema(t *testing.T) {
	t.Parallel()
	const id, qty = `{"name":"id","type":"int"}`, `{"name":"qty","type":"int"}`
	server := registry.New(t, registry.Options{})
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int, qty int)`)
	topic := env.Topic(1)
	server.Add(t, "other", registry.Avro, `{"type":"record","name":"T","fields":[`+qty+`,`+id+`]}`)
	own := server.Add(t, ":.linked:"+topic.Name+"-value", registry.Avro, `{"type":"record","name":"T","fields":[`+id+`,`+qty+`]}`)
	topic.Produce(framedRecord(own, "\x02\x0e"))

	server.Fail(registry.Answer(http.StatusNotFound, `{"error_code":40403}`))
	env.Run("format: " + registryFormat(server) + "\ntables: [{name: t}]").AwaitLog("may read the subject " + topic.Name + "-value")
	server.Heal()
	env.DB.Await(`TABLE t`, "1|7")
	env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")
}
