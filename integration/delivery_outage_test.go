package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// intoLText is in every statement that writes l.
const intoLText = `"public"."l"`

func TestALostCommitReplyIsNotRepeated(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	between := throughProxy(t, env)
	lockstep := startIdle(env, topic, intoL)
	lost := between.DropCommitReply(intoLText)
	topic.Produce(numbered(0, 2, 100)...)
	lost.Await()
	lockstep.AwaitLog("writing to Postgres")
	topic.Produce(numbered(0, 101, 200)...)
	awaitOnce(env, 200)
	env.DB.Expect(`SELECT "offset", applied FROM kafka_offsets`, "200|200")
}

func TestACommitThatComesAfterTheReconnectCountsOnce(t *testing.T) {
	t.Parallel()
	for name, waitFor := range map[string]string{
		"while the claim waits":   `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' UNION SELECT count(*) > 1 FROM l ORDER BY 1 DESC LIMIT 1`,
		"after the claim is done": `SELECT count(*) > 1 FROM l`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, topic := newLog(t, 1)
			between := throughProxy(t, env)
			startIdle(env, topic, intoL)
			late := between.DelayCommit(intoLText)
			topic.Produce(numbered(0, 2, 100)...)
			late.CutClient()
			env.DB.Await(waitFor, "t")
			late.Release()
			topic.Produce(numbered(0, 101, 200)...)
			awaitOnce(env, 200)
		})
	}
}

func TestTheFirstTransactionFailsOnALogThatStartsLate(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(1)
	// A sequence does not roll back, so only the first and the fifth statement fail.
	env.DB.Exec(`CREATE TABLE l (n bigint, arrival serial); CREATE SEQUENCE tries;
		CREATE FUNCTION flake() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('tries') IN (1, 5) THEN RAISE serialization_failure; END IF; RETURN NULL; END $$;
		CREATE TRIGGER flake AFTER INSERT ON l EXECUTE FUNCTION flake()`)
	topic.Produce(numbered(0, -99, 1000)...)
	topic.DeleteRecords(0, 100)
	env.Drain(intoL + "\nbatch: {max_records: 70}")
	awaitOnce(env, 1000)
	env.DB.Expect(`SELECT count(*) FROM (SELECT n, rank() OVER (ORDER BY arrival) FROM l) ranked WHERE n <> rank`, "0")
	env.DB.Expect(`SELECT last_value > 5 FROM tries`, "t")
}

func TestASilentNetworkIsGivenUp(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	between := throughProxy(t, env)
	lockstep := startIdle(env, topic, intoL)
	paused := between.PauseCopy()
	topic.Produce(numbered(0, 2, 20000)...)
	paused.Await()
	stall := between.StallOpen()
	lockstep.AwaitLog("did not finish a transaction in time")
	awaitOnce(env, 20000)
	stall.Remove()
	paused.Release()
	topic.Produce(numbered(0, 20001, 20010)...)
	awaitOnce(env, 20010)
}

func TestPostgresGoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	server, db := postgres.Dedicated(t, postgres.Options{})
	env := withLog(harness.On(t, db, broker.Shared(t)))
	topic := env.Topic(2)

	server.Stop()
	lockstep := env.Run(intoL)
	lockstep.AwaitLog("waiting to start", "postgres.url")
	topic.Produce(numbered(0, 1, 10)...)
	expectNoError(t, server.Start())
	awaitOnce(env, 10)
	expectNoError(t, server.Snapshot())

	server.Crash()
	topic.Produce(numbered(1, 11, 20)...)
	expectNoError(t, server.Start())
	awaitOnce(env, 20)

	// Sessions keep the setting that they began with, as they keep a demoted primary.
	readOnly := func(value string) {
		admin := postgres.Connect(t, db.URL+"&default_transaction_read_only=off")
		admin.Exec(`ALTER DATABASE postgres SET default_transaction_read_only = ` + value)
	}
	readOnly("on")
	demoted := databaseNow(env)
	// A session that is starting has read the setting before it shows.
	endEarlierSessions := func() {
		db.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE application_name LIKE 'lockstep%' AND backend_start < $1::text::timestamptz`, demoted)
	}
	endEarlierSessions()
	topic.Produce(numbered(0, 21, 30)...)
	harness.Await(t, func() error {
		endEarlierSessions()
		return mentionsEach(lockstep.Log(), "read-only transaction")
	})
	readOnly("off")
	awaitOnce(env, 30)

	// No new record comes, so idle partitions must notice by themselves.
	expectNoError(t, server.Restore())
	lockstep.AwaitLog("moved back")
	awaitOnce(env, 30)
	db.Expect(`SELECT sum(applied) FROM kafka_offsets`, "30")
}

func TestAnOffsetMovedByHandIsFollowed(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD CONSTRAINT small CHECK (n < 3)`)
	topic.Produce(numbered(0, 1, 4)...)
	env.Run(intoL)
	env.DB.Await(`SELECT "offset" FROM kafka_dead_letters ORDER BY 1`, "2", "3")
	// A letter of an earlier topic of this name is another record's.
	env.DB.Exec(`INSERT INTO kafka_dead_letters (consumer_group, topic, partition, "offset", topic_id, leader_epoch, headers, code, reason)
			SELECT consumer_group, topic, partition, "offset", 'older', leader_epoch, headers, 'older', reason FROM kafka_dead_letters WHERE "offset" = 2;
		ALTER TABLE l DROP CONSTRAINT small, ADD CHECK (n < 4);
		UPDATE kafka_offsets SET "offset" = 2`)
	awaitOnce(env, 3)
	env.DB.Await(`SELECT "offset" FROM kafka_offsets`, "4")
	env.DB.Expect(`SELECT "offset", code FROM kafka_dead_letters ORDER BY 1`, "2|older", "3|check_violation")
}

func TestEverythingWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 4)
	env.DB.Exec(`ALTER TABLE l ADD CHECK (n > 0); CREATE TABLE latest (k int PRIMARY KEY, n int); CREATE TABLE totals (k int PRIMARY KEY, n bigint CHECK (n > 0))`)
	env.DatabaseURL = pgbouncer.New(t, env.DB.URL)
	const config = `
tables:
  - {name: l}
  - {name: latest, mode: upsert, columns: {k: partition}}
  - {name: totals, mode: aggregate, columns: {k: value.n % 50}, aggregate: {n: sum}}`
	first := env.Run(config)
	for partition := range int32(4) {
		topic.Produce(numbered(partition, int(partition)*250+1, int(partition)*250+250)...)
	}
	topic.Send(`{"n":-1}`, `{`)
	awaitOnce(env, 1000)
	first.Kill()
	topic.Produce(numbered(0, 1001, 1100)...)
	env.Drain(config)
	awaitOnce(env, 1100)
	env.DB.Expect(`SELECT (SELECT array_agg(n ORDER BY k) FROM latest), (SELECT sum(n) FROM totals), (SELECT count(*) FROM kafka_dead_letters)`, "{1100,500,750,1000}|605550|2")
	for _, command := range [][]string{{"status"}, {"check"}, {"offsets", "show"}, {"dead-letters", "list"}, {"migrate", "version"}} {
		env.Command(config, command...).ExpectExit(0)
	}
}

func TestBatchesShrinkToFitAStatementTimeout(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	// As a short statement_timeout does, on any machine.
	env.DB.Exec(`CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT count(*) FROM added) > 100 THEN RAISE query_canceled; END IF; RETURN NULL; END $$;
		CREATE TRIGGER slow AFTER INSERT ON l REFERENCING NEW TABLE added EXECUTE FUNCTION slow()`)
	topic.Produce(numbered(0, 1, 600)...)
	env.Drain(intoL)
	awaitOnce(env, 600)
}
