package integration

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/registry"
)

// expectProgress sees three records of a partition land in l, each sent after the one before has.
func expectProgress(env *harness.Env, topic *broker.Topic, record func(n int) broker.Record, from int) {
	for n := from; n < from+3; n++ {
		topic.Produce(record(n))
		awaitOnce(env, n)
	}
}

func plainNumber(n int) broker.Record { return numbered(0, n, n)[0] }

func TestALockedTableStopsOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	env.DB.Exec(`CREATE TABLE locked (n bigint)`)
	const config = "workers: 1\ntables: [{name: l, where: partition == 0}, {name: locked, where: partition == 1}]"
	startIdle(env, topic, config)

	commit := holdLocks(t, env, `SET LOCAL application_name = 'the migration'; LOCK TABLE locked`)
	topic.Produce(append(numbered(1, 1, 50), plainNumber(2))...)
	awaitHold(env, "table_locked")
	expectProgress(env, topic, plainNumber, 3)
	status := env.Command(config, "status")
	status.Wait()
	expectWords(t, squeezed(status.Stdout()), "the migration", "AccessExclusiveLock on locked")

	commit()
	env.DB.Await(`SELECT count(*), count(DISTINCT n) FROM locked`, "50|50")
}

func TestManyHeldPartitionsLeaveTheOthersCommitting(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 101)
	env.DB.Exec(`ALTER TABLE l ADD CHECK (n > 0)`)
	var bad []broker.Record
	for partition := range int32(100) {
		bad = append(bad, numbered(partition+1, 0, 1)...)
	}
	topic.Produce(bad...)
	env.Run(intoL + "\nworkers: 1\nerrors: {on_bad_record: hold}")
	const held = `SELECT count(*) FROM kafka_offsets WHERE hold_reason = 'bad_record' AND "offset" = 0`
	env.DB.Await(held, "100")
	expectProgress(env, topic, plainNumber, 1)
	env.DB.Expect(held, "100")
}

func TestAHungRegistryStopsOnlyThePartitionsThatNeedIt(t *testing.T) {
	t.Parallel()
	server := registry.New(t, registry.Options{})
	env, topic := newLog(t, 2)
	const schema = `{"type":"record","name":"%s","fields":[{"name":"n","type":"long"}]}`
	known := server.Add(t, topic.Name+"-value", registry.Avro, fmt.Sprintf(schema, "Known"))
	unknown := server.Add(t, topic.Name+"-value", registry.Avro, fmt.Sprintf(schema, "Unknown"))
	inSchema := func(schema registry.Schema, n int) broker.Record { return framedRecord(schema, string(rune(2*n))) }
	topic.Produce(inSchema(known, 1))
	env.Run(intoL + "\nworkers: 1\nformat: " + registryFormat(server))
	awaitOnce(env, 1)

	server.Fail(registry.Hang)
	asked := server.Requests()
	waiting := inSchema(unknown, 5)
	waiting.Partition = 1
	topic.Produce(waiting)
	harness.Await(t, func() error {
		if server.Requests() == asked {
			return fmt.Errorf("the registry has had only its %d earlier requests", asked)
		}
		return nil
	})
	expectProgress(env, topic, func(n int) broker.Record { return inSchema(known, n) }, 2)
	server.Heal()
	awaitOnce(env, 5)
}

func TestBatchesStayLargeUnderASlowStatementTrigger(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(2); RETURN NULL; END $$;
		CREATE TRIGGER f AFTER INSERT ON l FOR EACH STATEMENT EXECUTE FUNCTION f()`)
	topic.Produce(numbered(0, 1, 12000)...)
	env.Drain(intoL)
	awaitOnce(env, 12000)
	// Batches that halved each time would never get past twice the first.
	if commits := env.DB.Int(`SELECT count(DISTINCT xmin::text) FROM l`); commits > 12 {
		t.Errorf("it took %d commits", commits)
	}
}

func TestADeadlockIsLoggedWithHowLongWorkersTakeTurns(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE SEQUENCE tries; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('tries') = 1 THEN RAISE deadlock_detected; END IF; RETURN new; END $$;
		CREATE TRIGGER f BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION f()`)
	startIdle(env, topic, intoL).AwaitLog("40P01", "take turns to write for the next 1m")
}
