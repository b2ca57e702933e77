package integration

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestAKillAtEachStepOfIsolating(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	// The statement whose number is in gate waits there to be killed. Only writing can try a CHECK on a generated column.
	env.DB.Exec(`CREATE TABLE l (n bigint, twice bigint GENERATED ALWAYS AS (2 * n) STORED CHECK (twice > 0));
		CREATE SEQUENCE steps; CREATE TABLE gate AS SELECT 0 AS step;
		CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('steps') = (SELECT step FROM gate) THEN PERFORM pg_sleep(600); END IF; RETURN NULL; END $$;
		CREATE TRIGGER wait BEFORE INSERT ON l EXECUTE FUNCTION wait()`)
	env.Topic(1).Send(`{"n":1}`, `{"n":-1}`, `{"n":2}`)
	const state = `SELECT (SELECT array_agg(n ORDER BY n) FROM l), (SELECT array_agg("offset") FROM kafka_dead_letters), "offset", applied, rejected FROM kafka_offsets`
	const done = "{1,2}|{1}|3|2|1"
	env.Drain(intoL)
	env.DB.Expect(state, done)

	steps := env.DB.Int(`SELECT last_value FROM steps`)
	if steps < 4 {
		t.Fatalf("isolating took only %d statements", steps)
	}
	for step := int64(1); step <= steps; step++ {
		env.DB.Exec(fmt.Sprintf(`TRUNCATE l, kafka_offsets, kafka_dead_letters; ALTER SEQUENCE steps RESTART; UPDATE gate SET step = %d`, step))
		victim := env.Run(intoL)
		env.DB.Await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')
			OR EXISTS (SELECT FROM kafka_offsets WHERE "offset" = 3)`, "t")
		victim.Kill()
		env.DB.Exec(`UPDATE gate SET step = 0`)
		env.Drain(intoL)
		env.DB.Expect(state, done)
	}
}

func TestTheOperatorsFaultsHoldAndEndByThemselves(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ fault, remedy, reason, detail string }{
		"a full disk": {
			`CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
			CREATE TRIGGER full_disk BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION full_disk()`,
			`DROP TRIGGER full_disk ON l`, "database", "free some space",
		},
		"no INSERT":                   {`REVOKE INSERT ON l FROM {role}`, `GRANT INSERT ON l TO {role}`, "database", "GRANT"},
		"no right at all":             {`REVOKE ALL ON l FROM {role}`, `GRANT INSERT ON l TO {role}`, "database", "GRANT"},
		"a renamed table":             {`ALTER TABLE l RENAME TO m`, `ALTER TABLE m RENAME TO l`, "setup", "no table l"},
		"a table that turns unlogged": {`ALTER TABLE l SET UNLOGGED`, `ALTER TABLE l SET LOGGED`, "setup", "SET LOGGED"},
		"no dead letters":             {`ALTER TABLE kafka_dead_letters ADD CONSTRAINT never CHECK (false)`, `ALTER TABLE kafka_dead_letters DROP CONSTRAINT never`, "database", "kafka_dead_letters"},
		"a sequence that has run out": {
			`CREATE SEQUENCE s MAXVALUE 2; SELECT setval('s', 2); GRANT ALL ON s TO {role}; ALTER TABLE l ADD id int; ALTER TABLE l ALTER id SET DEFAULT nextval('s')`,
			`ALTER SEQUENCE s NO MAXVALUE`, "database", "maximum value",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, topic := newLog(t, 1)
			role := asRole(t, env)
			lockstep := startIdle(env, topic, intoL)
			env.DB.Exec(strings.ReplaceAll(c.fault, "{role}", role))
			topic.Send(`{"n":2}`, `{"n":"bad"}`, `{"n":3}`)
			expectWords(t, awaitHold(env, c.reason), c.detail)
			lockstep.AwaitLog("partition held", topic.Name+"/0", c.detail)
			env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")

			env.DB.Exec(strings.ReplaceAll(c.remedy, "{role}", role))
			awaitOnce(env, 3)
			env.DB.Expect(`SELECT "offset", rejected, hold_reason FROM kafka_offsets`, "4|1|NULL")
			lockstep.AwaitLog("hold ended")
		})
	}
}

func TestAMissingTablePartitionHoldsOnlyWhoMeetsIt(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint) PARTITION BY RANGE (n); CREATE TABLE low PARTITION OF l FOR VALUES FROM (0) TO (1000)`)
	topic := env.Topic(3)
	topic.Produce(slices.Concat(numbered(0, 1, 300), numbered(1, 901, 1100), numbered(2, 301, 600))...)
	env.Run(intoL + "\nworkers: 1")
	expectWords(t, awaitHold(env, "database"), "no partition", "create the table's partition")
	topic.Produce(numbered(0, 601, 900)...)
	awaitOnce(env, 999)
	env.DB.Exec(`CREATE TABLE high PARTITION OF l DEFAULT`)
	awaitOnce(env, 1100)
	env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")
}

func TestDeadLettersAreStoredByteForByte(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	ugly := []byte("a\x00\xff\xfe")
	records := []broker.Record{
		{Key: ugly, Value: ugly, Headers: []kafka.Header{{Key: "\xff", Value: ugly}, {Key: "null"}, {Key: "empty", Value: []byte{}}}},
		{Key: []byte{}, Value: []byte{}},
		{Value: []byte(`{"n":"\u0000 in the reason"}`)},
		{Value: []byte(`{"\u0000":1}`)},
		{Value: slices.Concat([]byte(`{"n":"`), bytes.Repeat([]byte("é"), 4<<20), []byte(`"}`))},
	}
	topic.Produce(append(records, numbered(0, 1, 1)...)...)
	env.Drain(intoL)
	awaitOnce(env, 1)
	for offset, record := range records {
		same := env.DB.Text(`SELECT key IS NOT DISTINCT FROM $2, value = $3, length(reason) BETWEEN 1 AND 4001 FROM kafka_dead_letters WHERE "offset" = $1`, offset, record.Key, record.Value)
		if same != "t|t|t" {
			t.Errorf("record %d: key, value and reason match: %s", offset, same)
		}
	}
	env.DB.Expect(`SELECT headers = ARRAY['\xff', '\x6100fffe', 'null', NULL, 'empty', '']::bytea[] FROM kafka_dead_letters WHERE "offset" = 0`, "t")
}

func TestJSONAsItReallyComes(t *testing.T) {
	t.Parallel()
	mappingCase{
		ddl: `CREATE TABLE t (n numeric, doc jsonb)`, config: `tables: [{name: t, unknown_fields: ignore}]`,
		records: recordsOf(
			"\ufeff"+`{"n":1}`, `{"n":2}`+"\r\n", `{"n":3,"ignored":123456789012345678901234}`,
			`{"n":4,"n":5}`, `{"n":4} x`, `{"doc":"`+"\xff"+`"}`, `{"n":1e999999}`, `{"doc":`+strings.Repeat("[", 100000)+strings.Repeat("]", 100000)+`}`),
		want:     map[string][]string{`SELECT n FROM t ORDER BY 1`: {"1", "2", "3"}},
		rejected: map[int]string{3: "", 4: "", 5: "UTF-8", 6: "", 7: ""},
	}.run(t)
}

func TestTimesIgnoreEveryLocalZone(t *testing.T) {
	t.Parallel()
	for _, zones := range [][2]string{{"America/Los_Angeles", "Asia/Kolkata"}, {"Asia/Kolkata", "America/Los_Angeles"}} {
		env := harness.New(t)
		env.Vars = append(env.Vars, "TZ="+zones[0], "PGTZ="+zones[1])
		env.DB.Exec(`CREATE TABLE t (n int, d date, plain timestamp, zoned timestamptz, session text DEFAULT current_setting('TimeZone'))`)
		env.Topic(1).Send(
			`{"n":1,"d":"2023-11-05","plain":"2023-11-05T01:30:00","zoned":"2023-11-05T01:30:00"}`,
			`{"n":2,"d":"2023-11-05","plain":"2023-11-05 01:30:00-04","zoned":"2023-11-05 01:30:00-04"}`)
		env.Drain(`tables: [{name: t}]`)
		env.DB.Expect(`TABLE t ORDER BY n`,
			"1|2023-11-05|2023-11-05 01:30:00|2023-11-05 01:30:00+00|"+zones[1], "2|2023-11-05|2023-11-05 05:30:00|2023-11-05 05:30:00+00|"+zones[1])
	}
}

func TestColumnsChangeTypeWhileRunning(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (step int, a int, b int, c varchar(3))`)
	topic := env.Topic(1)
	env.Run(`tables: [{name: t}]`)
	for step, c := range []struct{ alter, fields, want string }{
		{`step TYPE int`, `"a":1,"b":1,"c":"abc"`, "1|1|abc"},
		{`a TYPE bigint`, `"a":5000000000`, "5000000000|NULL|NULL"},
		{`b TYPE real`, `"b":42`, "NULL|42|NULL"},
		{`c TYPE text`, `"c":"abcd"`, "NULL|NULL|abcd"},
	} {
		env.DB.Exec(`ALTER TABLE t ALTER ` + c.alter)
		// Enough for COPY, which takes four bytes as whatever the column now is.
		topic.Send(slices.Repeat([]string{fmt.Sprintf(`{"step":%d,%s}`, step, c.fields)}, 50)...)
		env.DB.Await(fmt.Sprintf(`SELECT a, b, c, count(*) FROM t WHERE step = %d GROUP BY 1, 2, 3`, step), c.want+"|50")
	}
}

func TestAChildWaitsForItsParent(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (parent int REFERENCES parent)`)
	parents, children := env.Topic(1), env.Topic(1)
	config := fmt.Sprintf("workers: 1\ntables: [{name: parent, topics: [%s]}, {name: child, topics: [%s]}]", parents.Name, children.Name)
	children.Send(`{"parent":1}`, `{"parent":null}`)
	patient := env.Run(config + "\nerrors: {foreign_key_wait: 1h}")
	awaitHold(env, "foreign_key_wait")
	parents.Send(`{"id":1}`)
	env.DB.Await(`TABLE child`, "1", "NULL")
	patient.Term()

	children.Send(`{"parent":2}`, `{"parent":1}`)
	env.Drain(config + "\nerrors: {foreign_key_wait: 300ms}")
	env.DB.Expect(`SELECT "offset", code, (SELECT count(*) FROM child) FROM kafka_dead_letters`, "2|foreign_key_violation|3")
}

func TestWorkersWriteTheSameRowsInOppositeOrders(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE latest (k int PRIMARY KEY, n int); CREATE TABLE totals (k int PRIMARY KEY, n int CHECK (n > 0))`)
	topic := env.Topic(2)
	var records []broker.Record
	for n := range 10000 {
		for partition, k := range []int{n % 500, 499 - n%500} {
			records = append(records, broker.Record{Partition: int32(partition), Value: fmt.Appendf(nil, `{"k":%d,"n":1}`, k)})
		}
	}
	topic.Produce(records...)
	for group, entry := range map[string]string{"upserts": `{name: latest, mode: upsert}`, "sums": `{name: totals, mode: aggregate, aggregate: {n: sum}}`} {
		log := env.Drain("group: " + group + "\nworkers: 2\nbatch: {max_records: 700}\ntables: [" + entry + "]").Log()
		if strings.Contains(log, "deadlock") {
			t.Errorf("%s deadlocked", group)
		}
	}
	env.DB.Expect(`SELECT (SELECT count(*) FROM latest), count(*), min(n), max(n), (SELECT sum(rejected) FROM kafka_offsets) FROM totals`, "500|500|40|40|0")
}

func TestRowSecurityThatHidesRowsIsRefused(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint PRIMARY KEY); ALTER TABLE l ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON l USING (n < 1000)`)
	asRole(t, env)
	env.Topic(1).Produce(numbered(0, 1, 100)...)
	env.Run(`tables: [{name: l, mode: upsert}]`).ExpectExit(exitSetup).AwaitLog("row security", "BYPASSRLS")
	env.Drain(intoL)
	awaitOnce(env, 100)
}
