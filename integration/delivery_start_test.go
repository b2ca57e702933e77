package integration

import (
	"slices"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestEightInstancesStartOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 4)
	env.DB.Exec(`CREATE TABLE schema_migrations AS SELECT 42 AS version, true AS dirty`)
	topic.Produce(numbered(0, 1, 500)...)
	var instances []*harness.Process
	for range 8 {
		instances = append(instances, env.Run(intoL))
	}
	for _, instance := range instances {
		instance.AwaitLog(`"started"`)
	}
	topic.Produce(numbered(3, 501, 1000)...)
	awaitOnce(env, 1000)
	// The newest ends up with everything, and no one takes it back.
	env.DB.Await(`SELECT count(*) FROM kafka_offsets WHERE owner = (SELECT owner FROM lockstep_leases ORDER BY started_at DESC LIMIT 1)`, "4")
	env.DB.Expect(`TABLE schema_migrations`, "42|t")
}

func TestAKillInAMigrationLeavesNothingHalfDone(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 3)...)
	between := throughProxy(t, env)
	uncommitted := between.DelayCommit("CREATE TABLE kafka_offsets")
	first := env.Run(intoL)
	uncommitted.Await()
	first.Kill()
	between.Cut()
	env.DB.Expect(`SELECT to_regclass('kafka_offsets'), to_regclass('lockstep_migrations')`, "NULL|NULL")
	env.Drain(intoL)
	awaitOnce(env, 3)
}

func TestAFirstStartIntoAFilledTableMustSayWhere(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`INSERT INTO l VALUES (1)`)
	topic.Produce(numbered(0, 2, 3)...)
	env.Run(intoL).ExpectExit(exitSetup).AwaitLog("kafka.start", "already has rows")
	env.Run(`tables: [{name_from: "'l'", allow: '[a-z]'}]`).ExpectExit(exitSetup).AwaitLog("kafka.start", "public.l already has rows")
	env.DB.Expect(`SELECT count(*) FROM kafka_offsets`, "0")
	env.Drain(intoL + "\nkafka: {start: earliest}")
	awaitOnce(env, 3)
}

func TestAGroupBelongsToOnePipeline(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE TABLE scratch (n bigint)`)
	production := env.Run(intoL)
	topic.Produce(numbered(0, 1, 2)...)
	awaitOnce(env, 2)

	const copied = `tables: [{name: scratch}]`
	env.Run(copied).ExpectExit(exitSetup).AwaitLog("public.l", "public.scratch", "--adopt")
	topic.Produce(numbered(0, 3, 4)...)
	awaitOnce(env, 4)

	production.Term()
	topic.Produce(numbered(0, 5, 5)...)
	env.Run(copied, "--adopt", "--until", "latest").ExpectExit(0)
	env.DB.Expect(`TABLE scratch`, "5")
}

func TestTargetsThatCannotKeepThePromiseAreRefused(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Topic(1)
	env.DB.Exec(`
		CREATE UNLOGGED TABLE fleeting (id int);
		CREATE TABLE split (id int) PARTITION BY LIST (id); CREATE UNLOGGED TABLE part PARTITION OF split DEFAULT;
		CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far (id int) SERVER s;
		CREATE TABLE bare (id int); CREATE TABLE partial (id int); CREATE UNIQUE INDEX ON partial (id) WHERE id > 0`)
	refused := env.Run(`
tables:
  - {name: fleeting}
  - {name: split}
  - {name: far}
  - {name: bare, mode: upsert}
  - {name: bare, mode: upsert, key: [id]}
  - {name: partial, mode: upsert, key: [id]}
  - {name: bare, mode: sql, input: {id: int}, sql: COMMIT}
  - {name: kafka_offsets}`).ExpectExit(exitSetup)
	refused.AwaitLog("tables[0]", "ALTER TABLE fleeting SET LOGGED")
	refused.AwaitLog("tables[1]", "part is unlogged")
	refused.AwaitLog("tables[2]", "far is unlogged, temporary or foreign")
	refused.AwaitLog("tables[3]", "no primary key")
	refused.AwaitLog("tables[4]", "CREATE UNIQUE INDEX ON public.bare (id)")
	refused.AwaitLog("tables[5]", "CREATE UNIQUE INDEX ON public.partial (id)")
	refused.AwaitLog("tables[6]", "statement 1")
	refused.AwaitLog("tables[7]", "Lockstep's own")
}

func TestGroupsAndTopicsKeepApart(t *testing.T) {
	t.Parallel()
	env, first := newLog(t, 1)
	second := env.Topic(2)
	env.DB.Exec(`CREATE TABLE twin (n bigint)`)
	first.Produce(numbered(0, 1, 5)...)
	second.Produce(numbered(1, 6, 10)...)
	env.Drain(intoL)
	env.Drain("group: twin\ntables: [{name: twin}]")
	awaitOnce(env, 10)
	env.DB.Expect(`SELECT count(*), sum(n) FROM twin`, "10|55")

	const secondsRows = `SELECT * FROM kafka_offsets WHERE topic = $1 ORDER BY consumer_group, partition`
	before := env.DB.Rows(secondsRows, second.Name)
	env.Topics = []string{first.Name}
	first.Produce(numbered(0, 11, 12)...)
	second.Send(`{"n":0}`)
	env.Drain(intoL)
	awaitOnce(env, 12)
	if after := env.DB.Rows(secondsRows, second.Name); len(before) != 4 || !slices.Equal(before, after) {
		t.Errorf("the rows of a topic that is no longer read went from %q to %q", before, after)
	}
}

func TestNewPartitionsStartAtTheirBeginning(t *testing.T) {
	t.Parallel()
	for _, assignment := range []string{"direct", "group"} {
		t.Run(assignment, func(t *testing.T) {
			t.Parallel()
			env, topic := newLog(t, 1)
			config := intoL + "\nkafka: {start: latest, assignment: " + assignment + "}"
			topic.Send(`{"n":0}`)
			running := env.Run(config)
			running.AwaitLog(`"claimed"`)
			topic.Produce(numbered(0, 1, 2)...)
			topic.AddPartitions(2)
			topic.Produce(append(numbered(1, 3, 4), numbered(2, 5, 6)...)...)
			awaitOnce(env, 6)

			running.Term()
			topic.AddPartitions(1)
			topic.Produce(numbered(3, 7, 8)...)
			env.Drain(config)
			awaitOnce(env, 8)
		})
	}
}

func TestAPatternPicksUpNewTopics(t *testing.T) {
	t.Parallel()
	for _, assignment := range []string{"direct", "group"} {
		t.Run(assignment, func(t *testing.T) {
			t.Parallel()
			env := withLog(harness.New(t))
			prefix := broker.UniqueName("shop")
			env.Run(intoL + "\nkafka: {topic_pattern: '" + prefix + `\.\d', assignment: ` + assignment + "}").AwaitLog("no topic matches")
			broker.NewNamedTopic(t, env.Brokers, prefix+".1x", 1).Send(`{"n":0}`)
			broker.NewNamedTopic(t, env.Brokers, prefix+".1", 1).Produce(numbered(0, 1, 2)...)
			awaitOnce(env, 2)
			broker.NewNamedTopic(t, env.Brokers, prefix+".2", 2).Produce(numbered(1, 3, 4)...)
			awaitOnce(env, 4)
		})
	}
}

func TestFixedPartitionsAreAllThatIsRead(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 3)
	topic.Produce(slices.Concat(numbered(0, 1, 2), numbered(1, 0, 0), numbered(2, 3, 4))...)
	env.Drain(intoL + "\nkafka: {partitions: {" + topic.Name + ": [0, 2]}}")
	awaitOnce(env, 4)
}
