package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/internal/replay"
)

const (
	threeModes = `tables:
  - {name: log}
  - {name: latest, mode: upsert}
  - {name: totals, mode: aggregate, fields: none, unknown_fields: ignore, columns: {k: value.k, v: value.v}, aggregate: {n: count, v: sum}}`
	threeTables = `
		CREATE TABLE log (k int, v int, note text);
		CREATE TABLE latest (k int PRIMARY KEY, v int, note text);
		CREATE TABLE totals (k int PRIMARY KEY, v bigint, n bigint)`
	allRows = `SELECT (SELECT array_agg(t ORDER BY k, v)::text FROM log t),
		(SELECT array_agg(t ORDER BY k)::text FROM latest t), (SELECT array_agg(t ORDER BY k)::text FROM totals t)`
)

func keyed(values ...string) (records []broker.Record) {
	for _, value := range values {
		key, _, _ := strings.Cut(value, ",")
		records = append(records, broker.Record{Key: []byte(strings.TrimPrefix(key, `{"k":`)), Value: []byte(value)})
	}
	return records
}

// awaitCompaction waits until a topic has lost its first record.
func awaitCompaction(t *testing.T, topic *broker.Topic) {
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": topic.Brokers, "group.id": broker.UniqueName("reader")})
	expectNoError(t, err)
	defer consumer.Close()
	harness.Await(t, func() error {
		topic.Produce(keyed(`{"k":9,"v":9}`)...) // Only a segment that has been rolled is compacted.
		expectNoError(t, consumer.Assign([]kafka.TopicPartition{{Topic: &topic.Name}}))
		message, err := consumer.ReadMessage(daemon.Patience)
		if err == nil && message.TopicPartition.Offset == 0 {
			return fmt.Errorf("%s still has its first record", topic.Name)
		}
		return err
	})
}

// verified runs verify, and returns the report of each table by its bare name.
func verified(t *testing.T, env *harness.Env, code int, config string) map[string]replay.Table {
	t.Helper()
	tables := map[string]replay.Table{}
	for _, table := range reportOf[replay.Report](t, env, code, config, "verify").Tables {
		tables[strings.TrimPrefix(table.Name, "public.")] = table
	}
	return tables
}

func rebuilt(env *harness.Env, config, table string, flags ...string) string {
	return printedBy(env, 0, config, append([]string{"rebuild", "--execute", "--table", table}, flags...)...)
}

func expectCounts(t *testing.T, table replay.Table, verdict replay.Verdict, want [4]int64) {
	t.Helper()
	if table.Verdict != verdict || countsOf(table) != want {
		t.Errorf("want %s with %v missing, extra, doubled and different, got %+v", verdict, want, table)
	}
}

func TestWhereKafkaLacksRecordsNothingIsRemovedOrLowered(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"deleted", "compacted"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(threeTables)
			topic := env.Topic(1, map[string][]string{"compacted": {"cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0"}}[name]...)
			topic.Produce(keyed(`{"k":1,"v":10,"note":"old"}`, `{"k":2,"v":20}`, `{"k":3,"v":30}`)...)
			env.Drain(threeModes)
			topic.Produce(keyed(`{"k":1,"v":-1}`, `{"k":2,"v":2}`, `{"k":4,"v":4}`)...)
			env.Drain(threeModes)
			if name == "deleted" {
				topic.DeleteRecords(0, 3)
			} else {
				awaitCompaction(t, topic)
			}
			before := env.DB.Text(allRows)
			for name, table := range verified(t, env, exitPartial, threeModes) {
				expectCounts(t, table, replay.Partial, [4]int64{})
				expectWords(t, fmt.Sprint(table.Unchecked), "since Kafka")
				expectWords(t, rebuilt(env, threeModes, name, "--delete-extra"), "not known to be right")
			}
			env.DB.Expect(allRows, before)

			// What the remaining records determine is still found, and mended.
			env.DB.Exec(`DELETE FROM log WHERE v = 2; UPDATE latest SET v = 0 WHERE k = 1; DELETE FROM totals WHERE k = 4`)
			tables := verified(t, env, exitDiffers, threeModes)
			expectCounts(t, tables["log"], replay.Differs, [4]int64{1, 0, 0, 0})
			expectCounts(t, tables["latest"], replay.Differs, [4]int64{0, 0, 0, 1})
			expectCounts(t, tables["totals"], replay.Differs, [4]int64{1, 0, 0, 0})
			for name := range tables {
				rebuilt(env, threeModes, name, "--delete-extra")
			}
			env.DB.Expect(allRows, before)
		})
	}
}

func TestRowsOfAnotherSourceStayUnlessTheReplayIsDeclaredWhole(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(threeTables + `; INSERT INTO log VALUES (9, 9); INSERT INTO latest VALUES (9, 9), (1, 0); INSERT INTO totals VALUES (1, 100, 5)`)
	config := "kafka: {start: earliest}\n" + threeModes
	env.Topic(1).Send(`{"k":1,"v":1}`, `{"k":2,"v":2}`)
	env.Drain(config)
	before := env.DB.Text(allRows)
	for name, table := range verified(t, env, exitPartial, config) {
		expectWords(t, fmt.Sprint(table.Unchecked), "it had rows before")
		rebuilt(env, config, name)
	}
	env.DB.Expect(allRows, before)
	for _, name := range []string{"log", "latest", "totals"} {
		expectWords(t, rebuilt(env, config, name, "--delete-extra"), "Done.")
	}
	env.DB.Expect(allRows, `{"(1,1,)","(2,2,)"}|{"(1,1,)","(2,2,)"}|{"(1,1,1)","(2,2,1)"}`)
	verified(t, env, 0, config)
}

func TestTheHistoryExplainsWhatAReplayWouldDoOtherwise(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DatabaseURL = pgbouncer.New(t, env.DB.URL)
	env.DB.Exec(threeTables + `; ALTER TABLE log ADD CONSTRAINT small CHECK (v < 100)`)
	topic := env.Topic(1)
	topic.Send(`{"k":1,"v":100}`, `{"k":2,"v":200}`, `{"k":3,"v":"three"}`, `{"k":3,"v":4}`, `{"k":5,"v":5}`)
	env.Drain(threeModes)
	topic.Send(`{"k":6,"v":6}`)
	env.DB.Exec(`ALTER TABLE log DROP CONSTRAINT small`)
	for _, command := range [][]string{
		{"offsets", "set", "--to", "latest", "--execute"},
		{"dead-letters", "discard", "2", "--execute"},
		{"dead-letters", "retry", "3", "--overwrite-newer", "--value", env.WriteFile("fixed.json", `{"k":3,"v":3}`)},
	} {
		env.Command(threeModes, command...).ExpectExit(0)
	}
	const state = `SELECT (SELECT array_agg(o)::text FROM kafka_offsets o), (SELECT array_agg(d)::text FROM kafka_dead_letters d)`
	rows, own := env.DB.Text(allRows), env.DB.Text(state)
	tables := verified(t, env, exitPartial, threeModes)
	env.DB.Expect(state, own)
	expectCounts(t, tables["log"], replay.Equal, [4]int64{})
	expectCounts(t, tables["totals"], replay.Equal, [4]int64{})
	expectWords(t, fmt.Sprint(tables["totals"].Notes), "dead letters are left out: 1", "discarded are left out: 1", "their retry: 1", "skipped are left out: 1")
	expectWords(t, fmt.Sprint(tables["latest"].Unconfirmed, tables["latest"].Unchecked), "{1 [(3)]}", "late retry")

	env.DB.Exec(`TRUNCATE log, totals; UPDATE latest SET v = 0 WHERE k = 5`)
	for name := range tables {
		rebuilt(env, threeModes, name)
	}
	env.DB.Expect(allRows, rows)

	// Once the corrected value is erased, what it wrote is still not taken for a fault.
	env.Command(threeModes, "dead-letters", "discard", "--containing", `"v":3`, "--execute").ExpectExit(0)
	env.DB.Expect(`SELECT count(*), count(value) FROM kafka_offset_history WHERE event = 'retry'`, "1|0")
	expectWords(t, rebuilt(env, threeModes, "totals"), "a corrected value, which is not kept")
	env.DB.Expect(allRows, rows)
}

func TestRowsThatSeveralPartitionsWroteAreNotCalledWrong(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(threeTables)
	topic := env.Topic(2)
	topic.Produce(append(broker.Values(0, `{"k":1,"v":1}`, `{"k":2,"v":2}`), broker.Values(1, `{"k":1,"v":11}`)...)...)
	env.Drain(threeModes)
	// Neither order gives these, so that the replay's does not matter.
	env.DB.Exec(`UPDATE latest SET v = 0; UPDATE totals SET v = 0 WHERE k = 1`)
	tables := verified(t, env, exitDiffers, threeModes)
	if got := fmt.Sprint(tables["latest"].Different, tables["latest"].Unconfirmed, tables["totals"].Different); got != "{1 [(2)]} {1 [(1)]} {1 [(1)]}" {
		t.Errorf("got %s", got)
	}

	// Once Kafka has lost records, any row's last one may be among them, whatever the flags.
	topic.Produce(broker.Values(1, `{"k":2,"v":22}`, `{"k":1,"v":11}`)...)
	env.Drain(threeModes)
	topic.DeleteRecords(1, 2)
	rebuilt(env, threeModes, "latest", "--delete-extra")
	env.DB.Expect(`SELECT v FROM latest ORDER BY k`, "11", "22")
}

func TestAReplayHasNoEffectOutsideItsCopies(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`
		CREATE TABLE calls (n int);
		CREATE FUNCTION note() RETURNS int LANGUAGE sql AS 'INSERT INTO calls VALUES (1) RETURNING n';
		CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM note(); NEW.word := upper(NEW.word); RETURN NEW; END';
		CREATE TABLE l (id serial, made int DEFAULT note(), n int, word text);
		CREATE TRIGGER shout BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION shout();
		CREATE TABLE qualified (n int); CREATE TABLE called (n int)`)
	env.Topic(1).Send(`{"n":1,"word":"a"}`, `{"n":2,"word":"b"}`)
	const config = `tables:
  - {name: l}
  - {name: qualified, mode: sql, input: {n: int}, sql: INSERT INTO public.qualified SELECT n FROM batch}
  - {name: called, mode: sql, input: {n: int}, sql: INSERT INTO called SELECT note() FROM batch}`
	env.Drain(config)
	const state = `SELECT (SELECT count(*) FROM calls), (SELECT count(*) FROM qualified), (SELECT count(*) FROM called), last_value FROM l_id_seq`
	before := env.DB.Text(state)
	expectWords(t, printedBy(env, exitPartial, config, "verify"),
		"column word, since a trigger changes it", "its sql uses public.qualified", "its sql calls note")
	expectWords(t, printedBy(env, 1, config, "rebuild", "--table", "called", "--delete-extra", "--execute"), "cannot be replayed")
	env.DB.Expect(state, before)
}

func TestRowsOfATopicThatIsNoLongerReadStay(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(threeTables)
	former, present := broker.NewTopic(t, env.Brokers, 1), broker.NewTopic(t, env.Brokers, 1)
	former.Send(`{"k":1}`)
	present.Send(`{"k":2}`)
	const config = "kafka: {topics: [%s]}\ntables: [{name: log, topics: [%[1]s]}, {name: latest, mode: upsert, topics: [%s]}]"
	env.Drain(fmt.Sprintf(config, former.Name+", "+present.Name, present.Name))
	now := fmt.Sprintf(config, present.Name, present.Name)
	tables := verified(t, env, exitPartial, now)
	expectCounts(t, tables["log"], replay.Partial, [4]int64{})
	expectCounts(t, tables["latest"], replay.Equal, [4]int64{})
	expectWords(t, rebuilt(env, now, "log", "--delete-extra"), "gone from Kafka or from this configuration")
	env.DB.Expect(`SELECT k FROM log ORDER BY k`, "1", "2")
}

func TestATableThatOnlyMatchesAllowIsNotCalledWrong(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE ours (n int); CREATE TABLE empty (n int)`)
	const config = `tables: [{name_from: '"ours"', allow: ".+"}]`
	env.Topic(1).Send(`{"n":1}`)
	env.Drain(config)
	verified(t, env, 0, config)

	env.DB.Exec(`CREATE TABLE theirs (n int); INSERT INTO theirs VALUES (1)`)
	tables := verified(t, env, exitPartial, config)
	expectCounts(t, tables["ours"], replay.Equal, [4]int64{})
	expectWords(t, fmt.Sprint(tables["theirs"].Unchecked), "no record has reached it")

	env.DB.Exec(`INSERT INTO ours VALUES (2)`)
	expectCounts(t, verified(t, env, exitDiffers, config)["ours"], replay.Differs, [4]int64{0, 1, 0, 0})
}

func TestRowsFromBeforeAnAddedColumnAreNotCalledWrong(t *testing.T) {
	t.Parallel()
	for mode, key := range map[string]string{"insert": "", "upsert": "PRIMARY KEY"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE first (k int, x int, y int); CREATE TABLE grown (k int ` + key + `)`)
			config := `tables: [{name: first, where: value.k < 3}, {name_from: '"grown"', allow: ".+", unknown_fields: add_column, mode: ` + mode + `}]`
			drainEach(env, env.Topic(1), config,
				keyed(`{"k":1,"x":1,"y":1}`, `{"k":3,"x":3}`, `{"k":2,"x":2,"y":2}`, `{"k":4,"y":4,"z":4}`)...)
			env.DB.Expect(`SELECT k, x, y FROM grown ORDER BY k`, "1|NULL|NULL", "2|2|NULL", "3|3|NULL", "4|NULL|4")
			grown := verified(t, env, exitPartial, config)["grown"]
			expectWords(t, fmt.Sprint(grown.Unconfirmed, grown.Unchecked), "{2 ", "add_column")

			rebuilt(env, config, "grown", map[string][]string{"insert": {"--delete-extra"}}[mode]...)
			verified(t, env, 0, config)
			// No other table takes z, and only a NULL can be from before a column.
			env.DB.Exec(`UPDATE grown SET z = NULL; UPDATE grown SET x = 0 WHERE k = 3`)
			grown = verified(t, env, exitDiffers, config)["grown"]
			if grown.Unconfirmed.Count > 0 {
				t.Errorf("want no unconfirmed row, got %+v", grown)
			}
		})
	}
}
