package integration

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

const fateCountsSQL = `SELECT sum(applied), sum(skipped), sum(rejected), (SELECT count(*) FROM kafka_dead_letters) FROM kafka_offsets`

func retryLetters(env *harness.Env, code int, config string, args ...string) string {
	return printedBy(env, code, config, append([]string{"dead-letters", "retry"}, args...)...)
}

func TestAFloodHoldsUntilTheTableIsMendedAndRetryAppliesTheRest(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 10)...)
	service := env.Run(intoL)
	awaitOnce(env, 10)
	env.DB.Exec(`ALTER TABLE l ADD w int NOT NULL DEFAULT 0; ALTER TABLE l ALTER w DROP DEFAULT`)
	topic.Produce(numbered(0, 11, 300)...)
	awaitHold(env, "max_bad")
	env.DB.Expect(fateCountsSQL, "10|0|100|100")

	env.DB.Exec(`ALTER TABLE l DROP w`)
	env.DB.Await(fateCountsSQL, "200|0|100|100")
	// Two at once apply each record once.
	other := env.Command(intoL, "dead-letters", "retry", "--code", "not_null_violation")
	retryLetters(env, 0, intoL, "--all")
	other.ExpectExit(0)
	env.DB.Expect(fateCountsSQL, "300|0|0|0")

	// The owner reads its row again, and finds that the counts have changed.
	env.DB.Exec(`ALTER TABLE l ADD w int`)
	topic.Produce(numbered(0, 301, 310)...)
	awaitOnce(env, 310)
	if code := service.Term(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
}

func TestResolveRejectsThroughAnOffsetAndNoFurther(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	const config = intoL + "\nerrors: {on_bad_record: hold}"
	resolve := func(code int, args ...string) string {
		return printedBy(env, code, config, append([]string{"resolve", "--topic", topic.Name, "--partition", "0"}, args...)...)
	}
	topic.Send(`{"n":1}`, `bad`, `{"n":2}`, `bad`, `bad`, `{"n":3}`)
	env.Run(config)
	expectWords(t, awaitHold(env, "bad_record"), "--reject-through 1")
	expectWords(t, resolve(2), "--reject-through")
	expectWords(t, resolve(1, "--accept-loss", "--execute"), "not held for data_loss")
	expectWords(t, resolve(1, "--reject-through", "0", "--execute"), "stands at offset 1")
	expectWords(t, resolve(0, "--reject-through", "3"), "bad_record", "records 1 to 3", "Add --execute")
	env.DB.Expect(`SELECT "offset", reject_through, accept_loss FROM kafka_offsets`, "1|NULL|f")

	resolve(0, "--reject-through", "3", "--execute")
	env.DB.Await(`SELECT "offset", hold_reason FROM kafka_offsets`, "4|bad_record")
	expectWords(t, resolve(0, "--reject-through", "999", "--execute", "--json"), `"reject_through": 5`, `"executed": true`)
	awaitOnce(env, 3)
	topic.Send(`bad`)
	env.DB.Await(`SELECT "offset", hold_reason FROM kafka_offsets`, "6|bad_record")
	env.DB.Expect(`SELECT "offset" FROM kafka_dead_letters ORDER BY 1`, "1", "3", "4")
}

func TestResolveAcceptsOneLoss(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	accept := []string{"resolve", "--topic", topic.Name, "--partition", "0", "--accept-loss", "--execute"}
	expectWords(t, printedBy(env, 1, intoL, accept...), "has no partition")
	topic.Produce(numbered(0, 1, 5)...)
	env.Drain(intoL)
	topic.Produce(append(numbered(0, 101, 105), numbered(0, 6, 10)...)...)
	topic.DeleteRecords(0, 10)
	service := env.Run(intoL)
	awaitHold(env, "data_loss")
	printedBy(env, 0, intoL, accept...)
	awaitOnce(env, 10)
	env.DB.Expect(`SELECT previous_offset, "offset" FROM kafka_offset_history WHERE event = 'gap'`, "5|10")

	service.Term()
	topic.Produce(numbered(0, 11, 12)...)
	topic.DeleteRecords(0, 16)
	env.Run(intoL, "--until", "latest").ExpectExit(3)
	printedBy(env, 0, intoL, accept...)
	env.Drain(intoL)
	env.DB.Expect(`SELECT n FROM l WHERE n > 10`, "12")
}

func TestDeadLettersAreListedShownAndDiscarded(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	letters := func(code int, args ...string) string {
		return printedBy(env, code, intoL, append([]string{"dead-letters"}, args...)...)
	}
	expectWords(t, letters(0, "list"), "no dead letters")
	const value = "\x1b[2J\x00\xff"
	topic.Produce(broker.Record{Key: []byte{}, Value: []byte(value), Headers: []kafka.Header{{Key: "a\x1b", Value: []byte("\u009b")}, {Key: "b"}}})
	topic.Send(`{`, `{"n":"\u001b[2J"}`)
	env.Drain(intoL)
	topic.Produce(broker.Values(1, `{`)...)
	env.Drain(intoL)

	type listing struct {
		Counts  []deadletter.Count
		Letters []deadletter.Summary `json:"dead_letters"`
	}
	found := reportOf[listing](t, env, 0, intoL, "dead-letters", "list", "--topic", topic.Name, "--partition", "0", "--code", "invalid_json", "--limit", "1")
	if !slices.Equal(found.Counts, []deadletter.Count{{Code: "invalid_json", Count: 2}}) || len(found.Letters) != 1 || found.Letters[0].Offset != 1 {
		t.Errorf("the list is %+v", found)
	}
	printed := letters(0, "list") + letters(0, "show", "1") + letters(0, "show", "1", "--json") + letters(0, "show", "3")
	expectWords(t, printed, "3 invalid_json", `\x1b[2J\x00\xff`, `a\x1b: \u009b`, "b: (null)", `"base64": "G1sySgD/"`, `"text": ""`, `"value": null`)
	if strings.ContainsAny(printed, "\x1b\x00\u009b") {
		t.Errorf("control characters in %q", printed)
	}
	if raw := letters(0, "show", "1", "--raw"); raw != value {
		t.Errorf("the raw value is %q", raw)
	}

	env.DB.Exec(`UPDATE kafka_dead_letters SET rejected_at = now() - interval '31 days' WHERE id < 3`)
	expectWords(t, letters(0, "list", "--newer-than", "1d"), "1 invalid_json")
	expectWords(t, letters(2, "discard", "--execute"), "say which")
	expectWords(t, letters(2, "discard", "--older-than", "0s", "--execute"), "above 0")
	expectWords(t, letters(1, "discard", "1", "99", "--execute"), "no such dead letter as 99")
	expectWords(t, letters(0, "discard", "--older-than", "30d"), "delete 2 invalid_json", "Add --execute")
	ours := env.Group
	env.Group = "another"
	letters(1, "show", "1")
	letters(0, "discard", "--all", "--execute")
	env.DB.Expect(fateCountsSQL, "0|0|4|4")

	env.Group = ours
	letters(0, "discard", "--older-than", "30d", "--execute")
	letters(0, "discard", "4", "--execute")
	env.DB.Expect(`SELECT id FROM kafka_dead_letters`, "3")
}

func TestRetryKeepsOrderReasonsAndCounts(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD CONSTRAINT never CHECK (n > 100), ADD arrival serial`)
	topic.Produce(numbered(0, 1, 5)...)
	env.Drain(intoL)
	env.DB.Exec(`UPDATE kafka_dead_letters SET id = DEFAULT WHERE "offset" = 0`)

	env.DB.Exec(`ALTER TABLE l DROP CONSTRAINT never, ADD CONSTRAINT not_four CHECK (n <> 4)`)
	const config = `tables: [{name: l, where: value.n != 3}]`
	if report := reportOf[admin.RetryReport](t, env, 1, config, "dead-letters", "retry", "--all"); report.Applied != 3 || report.Skipped != 1 || report.Failed != 1 {
		t.Errorf("the report is %+v", report)
	}
	env.DB.Expect(`SELECT n FROM l ORDER BY arrival`, "1", "2", "5")
	env.DB.Expect(fateCountsSQL, "3|1|1|1")

	expectWords(t, retryLetters(env, 2, config, "--all", "--value", env.WriteFile("value", `{}`)), "one dead letter")
	expectWords(t, retryLetters(env, 1, config, "4", "--value", env.WriteFile("value", `{`)), "invalid_json")
	env.DB.Expect(`SELECT code, reason LIKE '%not_four%', encode(value, 'escape') FROM kafka_dead_letters`, `check_violation|t|{"n":4}`)

	fixed := env.WriteFile("value", `{"n":40}`)
	env.DB.Exec(`UPDATE kafka_offsets SET "offset" = 3`)
	expectWords(t, retryLetters(env, 1, config, "4", "--value", fixed), "applied twice")
	env.DB.Exec(`UPDATE kafka_offsets SET "offset" = 5`)
	expectWords(t, retryLetters(env, 1, config+"\nkafka: {topics: [other]}", "4"), "does not read")
	retryLetters(env, 0, config, "4", "--value", fixed)
	env.DB.Expect(`SELECT n FROM l ORDER BY arrival`, "1", "2", "5", "40")
	env.DB.Expect(fateCountsSQL, "4|1|0|0")
}

func TestRetryMapsAgainWhenTheTableChanges(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD CONSTRAINT never CHECK (n < 0)`)
	topic.Send(`{"n":42}`)
	env.Drain(intoL)
	// The row's lock stops the retry after it has mapped the record.
	commit := holdLocks(t, env, `SELECT FROM kafka_offsets FOR UPDATE`)
	retry := env.Command(intoL, "dead-letters", "retry", "1")
	env.DB.Await(lockWaitsSQL, "1")
	env.DB.Exec(`ALTER TABLE l DROP CONSTRAINT never, ALTER n TYPE float8`)
	commit()
	retry.ExpectExit(0)
	env.DB.Expect(`TABLE l`, "42")
}

func TestRetryOverwritesNewerRowsOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ entry, want string }{
		"upsert":  {"mode: upsert", "1"},
		"last":    {"mode: aggregate, aggregate: {v: last}", "1"},
		"version": {"mode: upsert, version: v", "2"},
		"sum":     {"mode: aggregate, aggregate: {v: sum}", "3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY, v int CONSTRAINT not_one CHECK (v <> 1))`)
			config, args := "tables: [{name: t, "+c.entry+"}]", []string{"1"}
			topic := env.Topic(1)
			for _, value := range []string{`{"id":1,"v":1}`, `{"id":1,"v":2}`} {
				topic.Send(value)
				env.Drain(config)
			}
			env.DB.Exec(`ALTER TABLE t DROP CONSTRAINT not_one`)
			if c.want == "1" {
				expectWords(t, retryLetters(env, 1, config, args...), "--overwrite-newer")
				env.DB.Expect(`SELECT v FROM t`, "2")
				args = append(args, "--overwrite-newer")
			}
			retryLetters(env, 0, config, args...)
			env.DB.Expect(`SELECT v FROM t`, c.want)
		})
	}
}

func TestOnlyTheProgramWithTheHookRetriesItsDeadLetters(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE TABLE hooked (o bigint); ALTER TABLE l ADD CONSTRAINT never CHECK (n < 0)`)
	topic.Send(`{"n":1}`)
	pipeline, err := etl.New(env.DB.Pool, etl.Config{
		Group: env.Group, Kafka: etl.Kafka{Brokers: strings.Split(env.Brokers, ","), Topics: env.Topics},
		Tables: []etl.Table{{Name: "l"}}, Until: source.Latest(),
		Hook: func(ctx context.Context, tx etl.Tx, records []record.Record) error {
			_, err := tx.Exec(ctx, `INSERT INTO hooked VALUES ($1)`, records[0].Offset)
			return err
		},
	})
	if err == nil {
		err = pipeline.Run(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	env.DB.Exec(`ALTER TABLE l DROP CONSTRAINT never`)
	expectWords(t, retryLetters(env, 2, intoL, "--all"), "Go transform or hook")
	if report, err := pipeline.RetryDeadLetters(t.Context(), deadletter.Filter{}, etl.RetryOptions{}); err != nil || report.Applied != 1 {
		t.Fatalf("%+v, %v", report, err)
	}
	env.DB.Expect(`SELECT n, o FROM l, hooked`, "1|0")
}
