package integration

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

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
	expectWords(t, plan, "public.t go back", "t_email_key", "rebuild", "cascades", "rows that are gone")
	if strings.Contains(plan, "plain") {
		t.Errorf("the plan warns of a table that nothing can go wrong in:\n%s", plan)
	}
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
