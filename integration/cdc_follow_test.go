package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

const (
	connectChanges = "format: {value: connect-json, envelope: debezium}\n"
	createsT       = connectChanges + "tables: [{name: t, create: true}]"
)

// A sourceTable is one version of a table that Debezium captures.
type sourceTable struct {
	schema string
	// fields are each a name, a type of Connect's, and perhaps more members of its schema.
	fields  []string
	keyless bool
}

func tableOf(fields ...string) sourceTable {
	return sourceTable{schema: "public", fields: append([]string{"id int32"}, fields...)}
}

// sourceLSN orders changes as they are made, whenever they are sent.
var sourceLSN atomic.Int64

// change returns a record for a partition. before and after are each the values of a row, in JSON and joined by |, or "".
func (s sourceTable) change(partition int32, op, before, after string) broker.Record {
	var fields []string
	for _, field := range s.fields {
		words := append(strings.SplitN(field, " ", 3), `"optional":true`)
		fields = append(fields, fmt.Sprintf(`{"field":%q,"type":%q,%s}`, words[0], words[1], words[2]))
	}
	row := func(values string) string {
		if values == "" {
			return "null"
		}
		members := strings.Split(values, "|")
		for i := range members {
			members[i] = fmt.Sprintf("%q:%s", strings.Fields(s.fields[i])[0], members[i])
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	op, marker, _ := strings.Cut(op, " ")
	record := broker.Record{Partition: partition, Value: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[
		{"field":"before","type":"struct","fields":[%s]},{"field":"after","type":"struct","fields":[%[1]s]}]},
		"payload":{"before":%s,"after":%s,"op":%q,"source":{"connector":"postgresql","schema":%q,"table":"t","lsn":%d,"snapshot":%q}}}`,
		strings.Join(fields, ","), row(before), row(after), op, s.schema, sourceLSN.Add(1), marker)}
	if id, _, _ := strings.Cut(after+before, "|"); !s.keyless {
		record.Key = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s]},"payload":%s}`, fields[0], row(id))
	}
	return record
}

func (s sourceTable) insert(partition int32, values string) broker.Record {
	return s.change(partition, "c", "", values)
}

// drainEach applies records one at a time, so that a partition is behind exactly where the test wants it.
func drainEach(env *harness.Env, topic *broker.Topic, config string, records ...broker.Record) (log string) {
	for _, record := range records {
		topic.Produce(record)
		log += env.Drain(config).Log()
	}
	return log
}

var alterInMessage = regexp.MustCompile("`(ALTER TABLE [^`]*)`")

// heldFor runs until a hold, and returns its text and the statements that it offers.
func heldFor(env *harness.Env, config, reason string) (detail string, remedies []string) {
	defer env.Run(config).Term()
	detail = awaitHold(env, reason)
	for _, match := range alterInMessage.FindAllStringSubmatch(detail, -1) {
		remedies = append(remedies, match[1])
	}
	return detail, remedies
}

func TestMirrorFollowsNewColumnsAndWiderTypes(t *testing.T) {
	t.Parallel()
	const price = `price bytes "name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"default":"MDk="`
	old := tableOf("n int32", "ratio float")
	wide := tableOf("n int64", "ratio double", `tierName string "default":"it's \\"`, price, "note string")
	for name, order := range map[string][]int{"created before": {0, 2, 1}, "created after": {2, 0, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			records := []broker.Record{old.insert(0, "1|1|0.1"), old.insert(0, "2|2|0.1"), wide.insert(1, `3|5000000000|0.123456789012|null|"AQ=="|"x"`)}
			log := drainEach(env, env.Topic(2), createsT, records[order[0]], records[order[1]], records[order[2]])
			env.DB.Expect(`SELECT id, n, ratio, "tierName", price, note FROM t ORDER BY id`,
				`1|1|0.10000000149011612|it's \|123.45|NULL`, `2|2|0.10000000149011612|it's \|123.45|NULL`, "3|5000000000|0.123456789012|NULL|0.01|x")
			expectWords(t, log, "CREATE TABLE")
			if order[0] == 0 {
				expectWords(t, log, "TYPE bigint", "ADD COLUMN")
			}
			if status := printedBy(env, 0, createsT, "status"); strings.Contains(status, "the source has") {
				t.Errorf("the mirror is equal, and the status is:\n%s", status)
			}
		})
	}
}

func TestMirrorTellsOfDroppedAndUnfilledColumns(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(2)
	const stamp = `at int64 "name":"io.debezium.time.MicroTimestamp","default":0`
	first, second, third := tableOf("note string"), tableOf(), tableOf(stamp)
	late := first.insert(1, `2|"late"`)
	drainEach(env, topic, createsT, first.insert(0, `1|"a"`), second.insert(0, "3"), third.insert(0, "4|1000000"), late)
	env.DB.Expect(`TABLE t ORDER BY id`, "1|a|NULL", "2|late|NULL", "3|NULL|NULL", "4|NULL|1970-01-01 00:00:01")
	expectWords(t, printedBy(env, 0, createsT, "status"), "public.t: the source has dropped note", "has added at", "Only a new snapshot")

	env.DB.Exec(`ALTER TABLE t DROP note`)
	drainEach(env, topic, createsT, third.change(0, "r", "", "1|0"), late)
	env.DB.Expect(`SELECT * FROM t WHERE id = 1`, "1|1970-01-01 00:00:00")
	drainEach(env, topic, createsT, third.change(0, "r", "", "2|0"))
	if status := printedBy(env, 0, createsT, "status"); strings.Contains(status, "the source has") {
		t.Errorf("after both remedies the status is:\n%s", status)
	}

	drainEach(env, topic, createsT, tableOf(stamp, "note int32").insert(0, "5|0|7"))
	env.DB.Expect(`SELECT note + 1 FROM t WHERE id = 5`, "8")
}

func TestMirrorHoldsAtWhatCouldBeARename(t *testing.T) {
	t.Parallel()
	for remedy, want := range [][]string{{"1|a|1", "2|late|2", "3|c|3"}, {"1|a|1|new", "2|late|2|new", "3|NULL|3|c"}} {
		t.Run(fmt.Sprint("remedy ", remedy), func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			topic := env.Topic(2)
			before, after := tableOf("name string", "n int32"), tableOf(`title string "default":"new"`, "n int32")
			drainEach(env, topic, createsT, before.insert(0, `1|"a"|1`))
			late := before.insert(1, `2|"late"|2`)
			topic.Produce(after.insert(0, `3|"c"|3`))
			_, remedies := heldFor(env, createsT, "setup")
			env.DB.Exec(remedies[remedy])
			env.Drain(createsT)
			drainEach(env, topic, createsT, late)
			env.DB.Expect(`TABLE t ORDER BY id`, want...)
			if status := printedBy(env, 0, createsT, "status"); strings.Contains(status, "has dropped name") != (remedy == 1) {
				t.Errorf("the status is:\n%s", status)
			}
		})
	}
}

func TestMirrorMadeAfterARenameHoldsAtTheFormerName(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(2)
	late := tableOf("name string").insert(1, `1|"a"`)
	drainEach(env, topic, createsT, tableOf("title string").insert(0, `2|"b"`))
	topic.Produce(late)
	detail, _ := heldFor(env, createsT, "setup")
	setting := regexp.MustCompile("`(columns: [^`]*)`").FindStringSubmatch(detail)[1]
	env.Drain(connectChanges + "tables: [{name: t, create: true, " + setting + "}]")
	env.DB.Expect(`TABLE t ORDER BY id`, "1|a", "2|b")
}

func TestMirrorHoldsAtATypeThatIsNotWider(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(1)
	drainEach(env, topic, createsT, tableOf("n double").insert(0, "1|1.4"))
	topic.Produce(tableOf("n int32").insert(0, "2|2"))
	_, remedies := heldFor(env, createsT, "setup")
	env.DB.Exec(remedies[0])
	env.Drain(createsT)
	env.DB.Expect(`TABLE t ORDER BY id`, "1|1", "2|2")
}

func TestOnlyACreatedTableTakesNewColumnsByDefault(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ ddl, config string }{
		"the user's table": {`CREATE TABLE t (id int PRIMARY KEY)`, createsT},
		"told to reject":   {`SELECT`, connectChanges + "tables: [{name: t, create: true, unknown_fields: reject}]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(c.ddl)
			env.Topic(1).Produce(tableOf().insert(0, "1"), tableOf("n int32").insert(0, "2|2"))
			detail, _ := heldFor(env, c.config, "bad_record")
			expectWords(t, detail, "unknown_field")
			env.DB.Expect(`TABLE t`, "1")
		})
	}
}

func TestVanishedTableIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic, source := env.Topic(1), tableOf("n int32")
	topic.Produce(source.insert(0, "1|1"), source.insert(0, "2|2"))
	lockstep := env.Run(createsT)
	env.DB.Await(`SELECT count(*) FROM t`, "2")
	env.DB.Exec(`DROP TABLE t`)
	topic.Produce(source.change(0, "u", "", "1|5"))
	expectWords(t, awaitHold(env, "setup"), "lockstep rebuild --table t")
	lockstep.Term()
	env.Run(createsT).AwaitLog("lockstep rebuild --table t")
	env.DB.Expect(`SELECT to_regclass('t'), "offset" FROM kafka_offsets`, "NULL|2")
}

func TestTwoSourceTablesShareNoTargetByAccident(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	public, hr := tableOf("name string"), tableOf("name string")
	hr.schema = "hr"
	const entry = connectChanges + "tables: [{name_from: source.table, allow: t, create: true"
	drainEach(env, env.Topic(1), entry+"}]", public.insert(0, `1|"a"`))
	env.Topic(1).Produce(hr.insert(0, `2|"b"`))
	detail, _ := heldFor(env, entry+"}]", "setup")
	expectWords(t, detail, "public.t", "hr.t", "name_from")
	env.Drain(entry + ", key: [id]}]")
	env.DB.Expect(`TABLE t ORDER BY id`, "1|a", "2|b")
}

func TestKeylessTableIsMirroredRowByRow(t *testing.T) {
	t.Parallel()
	for name, ddl := range map[string]string{
		"created": `SELECT`,
		"partitioned": `CREATE TABLE t (id int, body json) PARTITION BY LIST (id);
			CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(ddl)
			topic, source := env.Topic(1), tableOf(`body string "name":"io.debezium.data.Json"`)
			source.keyless = true
			topic.Produce(source.change(0, "r first", "", `1|"[1]"`), source.insert(0, `1|"[1]"`),
				source.insert(0, "2|null"), source.insert(0, "2|null"), source.insert(0, "2|null"),
				source.change(0, "d", `1|"[1]"`, ""), broker.Record{}, source.change(0, "u", "2|null", `3|"[3]"`))
			env.Drain(createsT)
			env.DB.Expect(`TABLE t ORDER BY id`, "1|[1]", "2|NULL", "2|NULL", "3|[3]")

			topic.Produce(source.change(0, "r first_in_data_collection", "", `1|"[1]"`), source.change(0, "r last", "", "2|null"))
			detail, _ := heldFor(env, createsT, "setup")
			expectWords(t, detail, "a new snapshot", "on_truncate to truncate")
			env.Drain(connectChanges + "tables: [{name: t, create: true, on_truncate: truncate}]")
			env.DB.Expect(`TABLE t ORDER BY id`, "1|[1]", "2|NULL")
		})
	}
}

func TestKeylessDeleteWaitsForItsRow(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic, source := env.Topic(2), tableOf()
	source.keyless = true
	drainEach(env, topic, createsT, source.insert(0, "1"))
	inserted := source.insert(0, "2")
	topic.Produce(source.change(1, "d", "2", ""))
	env.Run(createsT)
	awaitHold(env, "foreign_key_wait")
	topic.Produce(inserted)
	env.DB.Await(`SELECT sum("offset") FROM kafka_offsets`, "3")
	env.DB.Expect(`TABLE t`, "1")
}

func TestKeyedSourceNeedsAKeyedTable(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int)`)
	env.Topic(1).Produce(tableOf().insert(0, "1"))
	detail, _ := heldFor(env, createsT, "setup")
	expectWords(t, detail, "no primary key")
}

func TestDebeziumTimesIntoColumnsOfNumbers(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY, a int, b int, c bigint, d bigint, e bigint, f bigint, g bigint)`)
	var fields []string
	for i, name := range []string{"Date", "Time", "MicroTime", "Timestamp", "MicroTimestamp", "NanoTimestamp", "MicroDuration"} {
		fields = append(fields, fmt.Sprintf(`%c int64 "name":"io.debezium.time.%s"`, 'a'+i, name))
	}
	rows := []string{"1|19675|3600123|3600123456|1700000000123|1700000000123456|1700000000123456789|86400000001",
		"2|-1|0|0|-1|9223372036854775807|-1|-1"}
	env.Topic(1).Produce(tableOf(fields...).insert(0, rows[0]), tableOf(fields...).insert(0, rows[1]))
	env.Drain(connectChanges + "tables: [{name: t}]")
	env.DB.Expect(`TABLE t ORDER BY id`, rows...)
}

func TestDebeziumGeometriesAndObjectsThatDoNotFit(t *testing.T) {
	const (
		plain    = `"AQEAAAAAAAAAAADwPwAAAAAAAABA"`
		extended = `"AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA=="`
		bigEnd   = `"AAAAAAE/8AAAAAAAAEAAAAAAAAAA"`
	)
	insert := func(id int, fields string) broker.Record {
		return debeziumChange(id, "c", "null", fmt.Sprintf(`{"id":%d,%s}`, id, fields))
	}
	mappingCase{
		ddl: `CREATE EXTENSION postgis;
			CREATE TABLE t (id int PRIMARY KEY, shape geometry, place geography(Point, 4326), at timestamp)`,
		config: debeziumJSON + `tables: [{name: t}]`,
		records: []broker.Record{
			insert(1, `"shape":{"wkb":`+plain+`,"srid":null},"place":{"wkb":`+plain+`,"srid":4326}`),
			insert(2, `"shape":{"wkb":`+bigEnd+`,"srid":3857},"place":{"wkb":`+extended+`,"srid":4326}`),
			insert(3, `"shape":{"wkb":"AQ==","srid":null}`),
			insert(4, `"at":{"year":2026,"month":1,"day":2}`),
		},
		want: map[string][]string{
			`SELECT ST_AsEWKT(shape), ST_AsEWKT(place) FROM t ORDER BY id`: {"POINT(1 2)|SRID=4326;POINT(1 2)",
				"SRID=3857;POINT(1 2)|SRID=4326;POINT(1 2)"},
		},
		rejected: map[int]string{2: "wkb and srid", 3: "time.precision.mode"},
	}.run(t)
}

func TestMongoDBHoldPointsToARecipeThatWorks(t *testing.T) {
	t.Parallel()
	change := func(id, op, after string) broker.Record {
		return recordOf(fmt.Sprintf(`{"schema":null,"payload":{"id":%q}} => {"schema":null,"payload":`+
			`{"before":null,"after":%s,"op":%q,"source":{"connector":"mongodb"}}}`, id, after, op))
	}
	const first, second = `{"$oid": "a1"}`, "2"
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE documents (id text PRIMARY KEY, body jsonb)`)
	deletion := change(second, "d", "null")
	env.Topic(1).Produce(change(first, "r", `"{\"n\": 1}"`), change(second, "c", `"{}"`),
		change(first, "u", `"{\"n\": {\"$numberLong\": \"2\"}}"`), deletion, broker.Record{Key: deletion.Key})
	detail, _ := heldFor(env, connectChanges+"tables: [{name: documents}]", "setup")
	expectWords(t, detail, "docs/debezium.md, under MongoDB")

	manual, err := os.ReadFile("../docs/debezium.md")
	if err != nil {
		t.Fatal(err)
	}
	env.Drain(string(regexp.MustCompile("(?s)## MongoDB.*?```yaml(.*?)```").FindSubmatch(manual)[1]))
	env.DB.Expect(`TABLE documents`, first+`|{"n": {"$numberLong": "2"}}`)
}

func TestInsertsAfterATruncateInOneBatchStay(t *testing.T) {
	mappingCase{
		ddl:    `CREATE TABLE t (id bigint)`,
		config: debeziumJSON + `tables: [{name: t, mode: insert, on_truncate: truncate}]`,
		records: []broker.Record{
			debeziumChange(1, "c", "null", `{"id":1}`), recordOf(debeziumEnvelope("t", "null", "null")),
			debeziumChange(2, "c", "null", `{"id":2}`),
		},
		want: map[string][]string{`TABLE t`: {"2"}},
	}.run(t)
}

func TestInfinitiesAsStrings(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	source := tableOf(`day string "name":"io.debezium.time.IsoDate"`, `at string "name":"io.debezium.time.IsoTimestamp"`)
	env.Topic(1).Produce(source.insert(0, `1|"+5877611-06-21Z"|"+292278994-08-16T23:00:00Z"`),
		source.insert(0, `2|"-5877611-06-22Z"|"-292275055-05-16T23:00:00Z"`))
	env.Drain(createsT)
	env.DB.Expect(`TABLE t ORDER BY id`, "1|infinity|infinity", "2|-infinity|-infinity")
}
