package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestFlattenedMarkerKeepsTheStoredValue(t *testing.T) {
	mappingCase{
		ddl:      `CREATE TABLE t (id bigint PRIMARY KEY, body text, n int)`,
		config:   `tables: [{name: t, mode: upsert}]`,
		records:  recordsOf(`{"id":1,"body":"long","n":1}`, `{"id":1,"body":`+toastMarker+`,"n":2}`, `{"id":2,"body":`+toastMarker+`}`),
		want:     map[string][]string{`TABLE t`: {"1|long|2"}},
		rejected: map[int]string{2: "REPLICA IDENTITY FULL"},
	}.run(t)
}

func TestFlaggedDeleteRemovesItsRowOrIsRejected(t *testing.T) {
	mappingCase{
		ddl: `CREATE TABLE t (id bigint PRIMARY KEY, v text); CREATE TABLE unread (LIKE t INCLUDING ALL)`,
		config: `
tables:
  - {name: t, mode: upsert, where: value.id < 10, delete_when: value.__deleted == "true"}
  - {name: unread, mode: upsert, otherwise: true, exclude: [__deleted]}`,
		records: recordsOf(
			`{"id":1,"v":"a","__deleted":"false"}`, `{"id":1,"v":null,"__deleted":"true"}`,
			`{"id":2,"v":null,"__deleted":"true"}`, `{"id":2,"v":"b","__deleted":"false"}`,
			`{"id":10,"v":"c","__deleted":"false"}`, `{"id":10,"v":null,"__deleted":"true"}`),
		want:     map[string][]string{`TABLE t`: {"2|b"}, `TABLE unread`: {"10|c"}},
		rejected: map[int]string{5: "delete_when"},
	}.run(t)
}

func TestAggregateRejectsDebeziumsUpdatesAndDeletes(t *testing.T) {
	mappingCase{
		ddl:    `CREATE TABLE t (status text PRIMARY KEY, n int, amount int)`,
		config: debeziumJSON + `tables: [{name: t, mode: aggregate, aggregate: {n: count, amount: sum}}]`,
		records: []broker.Record{
			debeziumChange(1, "c", "null", `{"id":1,"status":"new","amount":10}`),
			debeziumChange(1, "u", "null", `{"id":1,"status":"paid","amount":15}`),
			debeziumChange(1, "d", `{"id":1,"status":"paid","amount":15}`, "null"),
		},
		want:     map[string][]string{`TABLE t`: {"new|1|10"}},
		rejected: map[int]string{1: "roll-ups", 2: "roll-ups"},
	}.run(t)
}

func TestHoldOfAnAggregateNamesItsRemedy(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id bigint PRIMARY KEY, n int)`)
	env.Topic(1).Produce(debeziumChange(1, "u", "null", `{"id":1}`))
	env.Run("format: {envelope: debezium}\ntables: [{name: t, mode: aggregate, aggregate: {n: count}}]", "--until", "latest").
		ExpectExit(3).AwaitLog("roll-ups")
}

func TestStaleDeleteOfVersionZeroKeepsTheRow(t *testing.T) {
	mappingCase{
		ddl:      `CREATE TABLE t (id bigint PRIMARY KEY, v text, n int); INSERT INTO t VALUES (1, 'new', 5)`,
		config:   debeziumJSON + `tables: [{name: t, version: n}]`,
		records:  []broker.Record{debeziumChange(1, "d", `{"id":1,"v":"old","n":0}`, "null"), debeziumTombstone(1)},
		want:     map[string][]string{`TABLE t`: {"1|new|5"}},
		rejected: map[int]string{0: "replica_identity"},
	}.run(t)
}

func TestWiderSourceKeyHoldsUntilTheTableHasIt(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id bigint PRIMARY KEY, region text)`)
	env.Topic(1).Produce(
		debeziumChange(1, "c", "null", `{"id":1,"region":"eu"}`),
		recordOf(`{"id":1,"region":"us"} => `+debeziumEnvelope("c", "null", `{"id":1,"region":"us"}`)))
	const config = debeziumJSON + `tables: [{name: t}]`
	env.Run(config, "--until", "latest").ExpectExit(3).AwaitLog("region", "primary key")
	env.DB.Expect(`TABLE t`, "1|eu")

	env.DB.Exec(`ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, region)`)
	env.Drain(config)
	env.DB.Expect(`TABLE t ORDER BY region`, "1|eu", "1|us")
}

func TestWriteThatShowsTombstonesWouldMissBindsWhatComesLater(t *testing.T) {
	const config = `tables: [{name: t, mode: upsert}]`
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id text PRIMARY KEY)`)
	topic := env.Topic(2)
	topic.Produce(recordsOf(`user:a1 => {"id":"a1"}`, `user:a2 => {"id":"a2"}`)...)
	env.Drain(config)

	tombstone := recordOf(`user:a2 => NULL`)
	tombstone.Partition = 1
	topic.Produce(tombstone)
	expectWords(t, env.Command(config, "preview").ExpectExit(0).Stdout(), "earlier write")
	env.Run(config, "--until", "latest").ExpectExit(3).AwaitLog("earlier write", "on_delete: ignore")
	env.DB.Expect(`SELECT sum("offset") FROM kafka_offsets`, "2")

	env.Drain(`tables: [{name: t, mode: upsert, columns: {id: 'key.split(":")[1]'}}]`)
	env.DB.Expect(`TABLE t`, "a1")
}

func TestRetriedWriteShowsThatARetriedTombstoneWouldMiss(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id text PRIMARY KEY)`)
	env.Topic(1).Produce(recordsOf(`user:a2 => {"id":"a2"}`, `user:a2 => NULL`)...)
	env.Drain("errors: {on_unmatched: reject}\ntables: [{name: t, mode: upsert, where: topic == ''}]")

	retry := func(id string) *harness.Process {
		return env.Command(`tables: [{name: t, mode: upsert}]`, "dead-letters", "retry", id, "--overwrite-newer")
	}
	retry("1").ExpectExit(0)
	retry("2").ExpectExit(1).AwaitLog("earlier write")
	env.DB.Expect(`SELECT id, (SELECT count(*) FROM kafka_dead_letters) FROM t`, "a2|1")
}

func TestTombstoneAfterAGapDeletesDespiteVersion(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id bigint PRIMARY KEY, n int)`)
	topic := env.Topic(1)
	topic.Produce(debeziumChange(1, "c", "null", `{"id":1,"n":5}`), debeziumChange(2, "c", "null", `{"id":2,"n":5}`), debeziumTombstone(2))
	// An aborted record leaves the gap that compaction would.
	topic.Begin(debeziumChange(1, "d", `{"id":1,"n":5}`, "null")).Abort()
	topic.Produce(debeziumTombstone(1))
	env.Drain(debeziumJSON + `tables: [{name: t, version: n}]`)
	env.DB.Expect(`TABLE t`, "2|5")
}
