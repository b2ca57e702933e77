package integration

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/registry"
)

func writtenByInit(t *testing.T, env *harness.Env, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(env.Dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func startInit(env *harness.Env, topic string, flags ...string) *harness.Process {
	return env.Start(append([]string{"init", "--brokers", env.Brokers, "--topic", topic, "--table", "t"}, flags...)...)
}

// followInit creates the proposed table, and runs the proposed file, both as they stand.
func followInit(t *testing.T, env *harness.Env) {
	t.Helper()
	env.DB.Exec(writtenByInit(t, env, "lockstep.sql"))
	env.Vars = append(env.Vars, "DATABASE_URL="+env.DB.URL, "LOCKSTEP_HTTP_LISTEN=")
	env.Start("run", "--until", "latest").ExpectExit(0)
	env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")
}

func TestInitProposesWhatWorksAsItStands(t *testing.T) {
	t.Parallel()
	const (
		connectKey = `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":1}}`
		connectRow = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},{"field":"bornOn","type":"int32","name":"io.debezium.time.Date"}]`
	)
	for name, c := range map[string]struct {
		records, flags []string
		columns        string
		rows           []string
	}{
		"nested camelCase JSON": {
			records: []string{
				`{"rideID":1,"startedAt":"2026-01-01T10:00:00+02:00","user":{"homeAddress":{"zipCode":"01"}},"fare":12,"from":null,"xmin":true,"a \"b\"":[1]}`,
				`{"rideID":2,"fare":9.5,"promoCode":"X"}`,
			},
			columns: `ride_id int8, started_at timestamptz, user jsonb, fare numeric, from text, xmin_ bool, a "b" jsonb, promo_code text`,
			rows:    []string{`1|2026-01-01 08:00:00+00|{"homeAddress": {"zipCode": "01"}}|12|NULL|t|[1]|NULL`, "2|NULL|NULL|9.5|NULL|NULL|NULL|X"},
		},
		"a key and tombstones": {
			records: []string{`{"userId":1} => {"userId":1,"n":1}`, `{"userId":2} => {"userId":2,"n":2}`, `{"userId":2} => {"userId":2,"n":3}`, `{"userId":1} => NULL`},
			flags:   []string{"--key", "userId"}, columns: "user_id int8, n int8", rows: []string{"2|3"},
		},
		"Debezium": {
			records: []string{
				`{"id":1} => {"op":"c","after":{"name":"a","id":1},"source":{}}`, `{"id":2} => {"op":"r","after":{"name":"b","id":2},"source":{}}`,
				`{"id":1} => {"op":"d","before":{"name":null,"id":1},"source":{}}`, `{"id":1} => NULL`,
			},
			columns: "id int8, name text", rows: []string{"2|b"},
		},
		"Debezium without a key": {
			records: []string{`{"op":"c","after":{"id":1},"source":{}}`, `{"op":"u","after":{"id":1},"source":{}}`},
			columns: "id int8", rows: []string{"1", "1"},
		},
		"Debezium in Connect's JSON": {
			records: []string{connectKey + ` => {"schema":{"type":"struct","fields":[{"field":"after",` + connectRow + `},{"field":"op","type":"string"},` +
				`{"field":"source","type":"struct","fields":[]}]},"payload":{"after":{"id":1,"bornOn":19675},"op":"c","source":{}}}`},
			columns: "id int4, born_on date", rows: []string{"1|2023-11-14"},
		},
		"fields that clash": {records: []string{`{"aB":1,"a_b":2}`}, columns: "value jsonb", rows: []string{`{"aB": 1, "a_b": 2}`}},
		"text":              {records: []string{`a,b`, `7`}, columns: "value text", rows: []string{"7", "a,b"}},
		"bytes":             {records: []string{"\x02\xff"}, columns: "value bytea", rows: []string{`\x02ff`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			topic := env.Topic(1)
			topic.Produce(recordsOf(c.records...)...)
			startInit(env, topic.Name, c.flags...).ExpectExit(0)
			followInit(t, env)
			env.DB.Expect(`SELECT string_agg(column_name || ' ' || udt_name, ', ' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = 't'`, c.columns)
			env.DB.Expect(`TABLE t ORDER BY 1`, c.rows...)
		})
	}
}

func TestInitUsesTheRegistryAndWritesNoPassword(t *testing.T) {
	t.Parallel()
	const password = "s3cr3t"
	server := registry.New(t, registry.Options{Authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))})
	schema := server.Add(t, "t", registry.Avro, `{"type":"record","name":"T","fields":[{"name":"itemCount","type":"int"}]}`)
	env := harness.New(t)
	topic := env.Topic(1)
	topic.Produce(framedRecord(schema, "\x0e"))
	expectWords(t, startInit(env, topic.Name).ExpectExit(2).Log(), "--registry", "framing")

	printed := startInit(env, topic.Name, "--registry", strings.Replace(server.URL, "//", "//me:"+password+"@", 1), "-X", "sasl.password="+password).ExpectExit(0).Stdout()
	expectWords(t, printed, "export REGISTRY_PASSWORD=", "export KAFKA_SASL_PASSWORD=", "-f lockstep.sql", "lockstep check")
	if all := printed + writtenByInit(t, env, "lockstep.yaml"); strings.Contains(all, password) {
		t.Errorf("the password is in:\n%s", all)
	}
	env.Vars = []string{"REGISTRY_PASSWORD=" + password, "KAFKA_SASL_PASSWORD=" + password}
	followInit(t, env)
	env.DB.Expect(`SELECT item_count, pg_typeof(item_count) FROM t`, "7|integer")
}

func TestInitOverwritesNothingUnaskedAndSamplesBothEnds(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(2)
	expectWords(t, startInit(env, topic.Name).ExpectExit(1).Log(), "no values to learn from")
	expectWords(t, startInit(env, topic.Name+"s").ExpectExit(2).Log(), "has no topic", "did you mean")
	topic.Send(`{"first":1}`)
	topic.Produce(numbered(0, 1, 100)...)
	topic.Produce(broker.Values(0, `{"last":1}`)...)

	env.WriteFile("lockstep.sql", "mine")
	expectWords(t, startInit(env, topic.Name).ExpectExit(2).Log(), "lockstep.sql exists", "--force")
	expectWords(t, startInit(env, topic.Name, "--dry-run", "--count", "4").ExpectExit(0).Stdout(), `"first" bigint`, `"last" bigint`)
	if _, err := os.Stat(filepath.Join(env.Dir, "lockstep.yaml")); err == nil || writtenByInit(t, env, "lockstep.sql") != "mine" {
		t.Error("a file was written")
	}
	startInit(env, topic.Name, "--force").ExpectExit(0)
	expectWords(t, writtenByInit(t, env, "lockstep.sql"), "CREATE TABLE")
}

// Each case's later record comes after the proposal, with a field that the samples lack.
func TestInitFindsTheRowsAndSurvivesANewField(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		records, flags, says []string
		later                string
		rows                 []string
	}{
		"arrays of events": {
			records: []string{`[{"id":1},{"id":2}]`, `[]`, `{"id":3}`}, later: `[{"id":4,"new":"x"}]`,
			rows: []string{"1|NULL", "2|NULL", "3|NULL", "4|x"},
		},
		"arrays with a key and tombstones": {
			records: []string{`a => [{"id":1},{"id":1}]`, `a => NULL`}, flags: []string{"--key", "id"}, later: `[{"id":2,"new":"x"}]`,
			says: []string{"each: value\n"}, rows: []string{"1|NULL", "2|x"},
		},
		"lines of JSON": {
			records: []string{"{\"id\":1}\r\n{\"id\":2}\n", `{"id":3}`, `{"id":4}`}, later: `{"id":5,"new":"x"}`,
			rows: []string{"1|NULL", "2|NULL", "3|NULL", "4|NULL", "5|x"},
		},
		"JSON inside a string": {records: []string{`"{\"id\":1}"`}, later: `"{\"id\":2,\"new\":\"x\"}"`, rows: []string{"1|NULL", "2|x"}},
		"JSON inside a field": {
			records: []string{`{"body":"{\"id\":1}"}`}, flags: []string{"--key", "body.id"}, later: `{"body":"{\"id\":1,\"n\":2}","new":"x"}`,
			rows: []string{`{"n": 2, "id": 1}|1|x`},
		},
		"a nested key": {
			records: []string{`a => {"data":{"object":{"id":"a"}}}`, `b => {"data":{"object":{"id":"b"}}}`, `b => NULL`},
			flags:   []string{"--key", "data.object.id"}, later: `a => {"data":{"object":{"id":"a","n":2}},"new":"x"}`,
			rows: []string{`{"object": {"n": 2, "id": "a"}}|a|x`},
		},
		"times with no zone": {
			records: []string{`{"at":"2026-01-01 10:00:00","zoned":"2026-01-01T10:00:00+02:00"}`}, later: `{"new":"x"}`,
			says: []string{"read as UTC: at."}, rows: []string{"2026-01-01 10:00:00+00|2026-01-01 08:00:00+00|NULL", "NULL|NULL|x"},
		},
		"flattened Debezium": {
			records: []string{
				`{"id":1} => {"id":1,"n":1,"__deleted":"false"}`, `{"id":2} => {"id":2,"n":2,"__deleted":"false"}`,
				`{"id":1} => {"id":1,"n":null,"__deleted":"true"}`,
			},
			later: `{"id":2} => {"id":2,"n":3,"new":"x","__deleted":"false"}`, says: []string{"delete_when"}, rows: []string{"2|3|x"},
		},
		"AWS DMS": {
			records: []string{
				`{"metadata":{"record-type":"control","operation":"create-table","table-name":"a"}}`,
				`1 => {"data":{"id":1},"metadata":{"operation":"load","partition-key-type":"primary-key","table-name":"a"}}`,
				`1 => {"data":{"id":1},"metadata":{"operation":"delete","partition-key-type":"primary-key","table-name":"a"}}`,
				`3 => {"data":{"id":3},"metadata":{"operation":"insert","partition-key-type":"primary-key","table-name":"b"}}`,
			},
			later: `2 => {"data":{"id":2,"new":"x"},"metadata":{"operation":"insert","table-name":"a"}}`, says: []string{"delete_when"}, rows: []string{"2|x"},
		},
		"AWS DMS with no key": {
			records: []string{`{"data":{"id":1},"metadata":{"operation":"delete"}}`}, later: `{"data":{"id":2,"new":"x"},"metadata":{"operation":"insert"}}`,
			says: []string{"--key", "delete_when"}, rows: []string{"1|delete|NULL", "2|insert|x"},
		},
		"AWS Glue's framing": {records: []string{"\x03\x000123456789abcdef"}, later: "\x01", says: []string{"AWS Glue"}, rows: []string{`\x01`, `\x030030313233343536373839616263646566`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			topic := env.Topic(1)
			topic.Produce(recordsOf(c.records...)...)
			expectWords(t, startInit(env, topic.Name, c.flags...).ExpectExit(0).Stdout(), c.says...)
			topic.Produce(recordOf(c.later))
			followInit(t, env)
			env.DB.Expect(`TABLE t ORDER BY 1`, c.rows...)
		})
	}
}
