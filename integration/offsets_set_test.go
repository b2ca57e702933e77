package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// positionJSON gives offsets to a topic's first partitions.
func positionJSON(topic *broker.Topic, next ...int) string {
	parts := make([]string, len(next))
	for partition, offset := range next {
		parts[partition] = fmt.Sprintf(`"%d":%d`, partition, offset)
	}
	return fmt.Sprintf(`{%q:{%s}}`, topic.Name, strings.Join(parts, ","))
}

func databaseNow(env *harness.Env) string { return env.DB.Text(`SELECT to_json(now()) #>> '{}'`) }

const storedOffsetsSQL = `SELECT string_agg("offset"::text, ' ' ORDER BY topic, partition) FROM kafka_offsets`

// newHourlyLog has 1 to 5 in one partition and 6 to 10 in another, each from 01:00 to 05:00.
func newHourlyLog(t *testing.T) (*harness.Env, *broker.Topic) {
	env, topic := newLog(t, 2, "retention.ms=-1")
	records := append(numbered(0, 1, 5), numbered(1, 6, 10)...)
	for i := range records {
		records[i].Timestamp = time.Date(2026, 1, 1, 1+i%5, 0, 0, 0, time.UTC)
	}
	topic.Produce(records...)
	return env, topic
}

func TestEveryKindOfPosition(t *testing.T) {
	t.Parallel()
	_, topic := newHourlyLog(t)
	topic.DeleteRecords(0, 1)
	for name, c := range map[string]struct{ position, offsets, before, after string }{
		"earliest":    {"earliest", "1 0", "0", "9"},
		"latest":      {"latest", "5 5", "9", "0"},
		"a time":      {"2026-01-01T04:30:00+02:00", "2 2", "3", "6"},
		"a late time": {"2026-06-01T00:00:00Z", "5 5", "9", "0"},
		"offsets":     {positionJSON(topic, 3, 1), "3 1", "3", "6"},
		"the ends":    {positionJSON(topic, -2, -1), "1 5", "5", "4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withLog(harness.New(t))
			env.Topics = []string{topic.Name}
			env.Run(intoL, "--until", c.position).ExpectExit(0)
			env.DB.Expect(storedOffsetsSQL, c.offsets)
			env.DB.Expect(`SELECT count(*) FROM l`, c.before)

			env.DB.Exec(`DELETE FROM kafka_offsets`)
			env.Drain(fmt.Sprintf("%s\nkafka: {start: '%s'}", intoL, c.position))
			env.DB.Expect(`SELECT sum(applied) FROM kafka_offsets`, c.after)
			env.DB.Expect(`SELECT count(*), count(DISTINCT n) FROM l`, "9|9")

			printedBy(env, 0, intoL, "offsets", "set", "--to", c.position, "--allow-duplicates", "--execute")
			env.DB.Expect(storedOffsetsSQL, c.offsets)
		})
	}
}

func TestSetUnderARunningServiceReplaysTheRangeAskedFor(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(append(numbered(0, 1, 100), numbered(1, 101, 200)...)...)
	env.Run(intoL)
	awaitOnce(env, 200)

	set := []string{"offsets", "set", "--to", positionJSON(topic, 60)}
	expectWords(t, printedBy(env, 1, intoL, append(set, "--execute")...), "reads 40 again", "l is written in mode insert", "--allow-duplicates")
	expectWords(t, printedBy(env, 0, intoL, append(set, "--allow-duplicates")...), "reads 40 again", "Add --execute")
	env.DB.Expect(`SELECT count(*) FROM kafka_offset_history WHERE event = 'move'`, "0")

	plan := reportOf[admin.MovePlan](t, env, 0, intoL, append(set, "--allow-duplicates", "--execute")...)
	if !plan.Executed || len(plan.Moves) != 1 || plan.Moves[0].Distance() != -40 {
		t.Errorf("the plan is %+v", plan)
	}
	topic.Produce(append(numbered(0, 201, 210), numbered(1, 211, 220)...)...)
	env.DB.Await(storedOffsetsSQL, "110 110")
	env.DB.Expect(`SELECT times, count(*), min(n), max(n) FROM (SELECT n, count(*) AS times FROM l GROUP BY n) seen GROUP BY 1 ORDER BY 1`,
		"1|180|1|220", "2|40|61|100")
}

func TestSetDecidesUnderTheRowsLocks(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 10)...)
	env.Run(intoL, "--until", positionJSON(topic, 2)).ExpectExit(0)
	commit := holdLocks(t, env, `UPDATE kafka_offsets SET "offset" = 8`)
	set := env.Command(intoL, "offsets", "set", "--to", positionJSON(topic, 5), "--execute")
	env.DB.Await(lockWaitsSQL, "1")
	commit()
	expectWords(t, set.ExpectExit(1).Stdout(), "reads 3 again")
	env.DB.Expect(storedOffsetsSQL, "8")
}

func TestSetKeepsToItsPartitionsAndItsPipeline(t *testing.T) {
	t.Parallel()
	env, topic := newHourlyLog(t)
	env.DB.Exec(`CREATE TABLE t (n bigint PRIMARY KEY)`)
	const upsert = `tables: [{name: t, mode: upsert}]`
	set := func(code int, config string, args ...string) string {
		return printedBy(env, code, config, append([]string{"offsets", "set", "--execute", "--to"}, args...)...)
	}
	expectWords(t, set(2, upsert, "latest", "--partition", "0"), "no offset for "+topic.Name+"/1", positionJSON(topic, 5, -2))
	expectWords(t, set(2, upsert, positionJSON(topic, 6, 0)), "runs from 0 to 5")
	expectWords(t, set(2, upsert, positionJSON(topic, 0, 0, 0)), "does not read")
	expectWords(t, set(2, upsert, "latest", "--topic", "other"), "--topic other picks none")
	expectWords(t, printedBy(env, 0, upsert, "offsets", "show"), "no stored offsets")
	env.DB.Expect(`SELECT to_regclass('kafka_offsets')`, "NULL")

	set(0, upsert, positionJSON(topic, 4, 4))
	env.Drain(upsert)
	env.DB.Expect(`TABLE t ORDER BY n`, "5", "10")
	set(0, upsert, positionJSON(topic, 1, 2), "--topic", topic.Name, "--partition", "1")
	env.DB.Expect(storedOffsetsSQL, "5 2")

	expectWords(t, set(2, intoL, "latest"), "another pipeline")
	env.DB.Exec(`UPDATE lockstep_groups SET go_code = true`)
	expectWords(t, set(1, upsert, "earliest"), "Go code")
	env.DB.Expect(storedOffsetsSQL, "5 2")
}

func TestASecondGroupReplaysATimeRange(t *testing.T) {
	t.Parallel()
	env, _ := newHourlyLog(t)
	env.Run(intoL)
	awaitOnce(env, 10)
	env.DB.Exec(`CREATE TABLE replayed (LIKE l)`)
	env.Group = broker.UniqueName("replay")
	env.Run("tables: [{name: replayed}]\nkafka: {start: 2026-01-01T02:00:00Z}", "--until", "2026-01-01T04:00:00Z").ExpectExit(0)
	env.DB.Expect(`TABLE replayed ORDER BY n`, "2", "3", "7", "8")
	awaitOnce(env, 10)
}

func TestOffsetsAreShownExportedAndPruned(t *testing.T) {
	t.Parallel()
	env, topic := newHourlyLog(t)
	beforeStart := databaseNow(env)
	env.Run(intoL, "--until", positionJSON(topic, 2, 3)).ExpectExit(0)
	between := databaseNow(env)
	printedBy(env, 0, intoL, "offsets", "set", "--to", positionJSON(topic, 3), "--execute")
	env.Drain(intoL)

	if states := reportOf[[]offsets.State](t, env, 0, intoL, "offsets", "show"); len(states) != 2 || states[0].Offset != 5 || states[0].Applied != 4 {
		t.Errorf("the offsets are %+v", states)
	}
	expectWords(t, printedBy(env, 0, intoL, "offsets", "export"), positionJSON(topic, 5, 5))
	expectWords(t, printedBy(env, 0, intoL, "offsets", "export", "--at", between), positionJSON(topic, 2, 3))
	expectWords(t, printedBy(env, 1, intoL, "offsets", "export", "--at", beforeStart), "no offsets")
	expectWords(t, printedBy(env, 0, intoL, "offsets", "history", "--since", between), "2 to 3", "offsets set by")
	events := reportOf[[]offsetstore.Event](t, env, 0, intoL, "offsets", "history", "--partition", "1", "--until", between, "--limit", "1")
	if len(events) != 1 || events[0].Number != 1 || events[0].Offset != 3 {
		t.Errorf("the history is %+v", events)
	}

	env.DB.Exec(`UPDATE kafka_offset_history SET at = at - interval '15 days'`)
	env.Run(intoL)
	env.DB.Await(`SELECT event, count(*) FROM kafka_offset_history WHERE at < now() - interval '1 day' AND "offset" < 5 GROUP BY 1 ORDER BY 1`, "move|1", "start|2")
	env.DB.Await(`SELECT count(*) FROM kafka_offset_history WHERE at > now() - interval '1 day' AND event = 'takeover'`, "2")
}

func TestSetMovesAGroupToAnotherCluster(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 5)...)
	env.Drain(intoL)

	env.Brokers = broker.Dedicated(t, broker.Options{}).Addr
	broker.NewNamedTopic(t, env.Brokers, topic.Name, 1).Produce(numbered(0, 4, 12)...)
	env.Run(intoL)
	expectWords(t, awaitHold(env, "other_cluster"), "offsets set")
	expectWords(t, printedBy(env, 0, intoL, "offsets", "set", "--to", positionJSON(topic, 2), "--execute"), "another log")
	awaitOnce(env, 12)
}

func TestGoingBackWarnsWhereOldValuesCouldFail(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`
		CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE);
		CREATE TABLE parent (id int PRIMARY KEY, email text);
		CREATE TABLE child (id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE, email text);
		CREATE TABLE plain (id int PRIMARY KEY, email text)`)
	env.Topic(1).Send(`{"id":1,"email":"a"}`, `{"id":1,"email":"b"}`, `{"id":2,"email":"a"}`)
	const config = `tables: [{name: t, mode: upsert}, {name: parent, mode: upsert}, {name_from: "'child'", allow: child, mode: upsert}, {name: plain, mode: upsert}]`
	env.Drain(config)

	plan := printedBy(env, 0, config, "offsets", "set", "--to", "earliest")
	expectWords(t, plan, "public.t go back", "t_email_key", "lockstep rebuild --table public.t`", "cascades", "rows that are gone")
	if strings.Contains(plan, "plain") {
		t.Errorf("the plan warns of a table that nothing can go wrong in:\n%s", plan)
	}
	env.DB.Exec(`UPDATE t SET email = 'wrong' WHERE id = 1`)
	printedBy(env, 0, config, "rebuild", "--table", "public.t", "--execute")
	env.DB.Expect(`TABLE t ORDER BY id`, "1|b", "2|a")
	env.DB.Exec(`TRUNCATE t, parent, child`)
	if plan := printedBy(env, 0, config, "offsets", "set", "--to", "earliest"); strings.Contains(plan, "Warning") {
		t.Errorf("the plan warns of empty tables:\n%s", plan)
	}
}

func TestPositionsBeforeTheOldestRecordAreWarnedOf(t *testing.T) {
	t.Parallel()
	env, topic := newHourlyLog(t)
	env.Drain(intoL)
	topic.DeleteRecords(0, 3)
	const early = "2026-01-01T02:00:00Z"
	expectWords(t, printedBy(env, 0, intoL, "offsets", "set", "--to", early, "--allow-duplicates"), "Kafka has deleted", topic.Name+"/0. Keep")

	env.Group += "_copy"
	expectWords(t, env.Drain(intoL+"\nkafka: {start: "+early+"}").Log(), "before the oldest record left in "+topic.Name+"/0,")
}

func TestAMoveOntoMirroredRecordsNeedsAllowDuplicates(t *testing.T) {
	t.Parallel()
	env, _ := newHourlyLog(t)
	env.Drain(intoL)
	env.DB.Exec(`UPDATE kafka_offsets SET cluster_id = 'former'`)
	expectWords(t, printedBy(env, 1, intoL, "offsets", "set", "--to", "earliest", "--execute"), "may be copies", "--allow-duplicates")
	printedBy(env, 0, intoL, "offsets", "set", "--to", "2026-01-01T05:00:01Z", "--execute")
	env.Drain(intoL)
	awaitOnce(env, 10)
}

func TestACheckpointCannotVouchForTheRecordsAfterIt(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 5)...)
	// As a query under Trigger.RealTime leaves it, stopped in a batch that has written 4 and 5.
	writeCheckpoint(t, env.Dir, 0, positionJSON(topic, 3))
	env.DB.Exec(`INSERT INTO l SELECT generate_series(1, 5); CREATE TABLE t (n int PRIMARY KEY)`)
	expectWords(t, importOffsets(env, 1, intoL, "--from-checkpoint", "."), "Trigger.RealTime", "--allow-duplicates")
	printedBy(env, 0, `tables: [{name: t, mode: upsert}]`, "offsets", "import", "--from-checkpoint", ".")

	writeCheckpoint(t, env.Dir, 1, positionJSON(topic, 3), positionJSON(topic, 5))
	importOffsets(env, 0, intoL, "--from-checkpoint", ".")
	topic.Produce(numbered(0, 6, 7)...)
	env.Drain(intoL)
	awaitOnce(env, 7)
}
