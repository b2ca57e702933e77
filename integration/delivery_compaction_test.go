package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

const (
	upsertT  = `tables: [{name: t, mode: upsert}]`
	idsOfSQL = `SELECT string_agg(id::text, ' ' ORDER BY id) FROM t`
)

// newCompacted returns a topic that is compacted at once, with the rows 1 and 2 of a table t.
func newCompacted(env *harness.Env, deleteRetention time.Duration) *broker.Topic {
	env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY)`)
	topic := env.Topic(1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0",
		fmt.Sprint("delete.retention.ms=", deleteRetention.Milliseconds()))
	topic.Produce(recordsOf(`1 => {"id":1}`, `2 => {"id":2}`)...)
	return topic
}

// deleteUnseen adds the rows 3 and 9, deletes 1, and waits until compaction has left no trace of that.
func deleteUnseen(t *testing.T, topic *broker.Topic) {
	t.Helper()
	topic.Produce(recordsOf(`3 => {"id":3}`, `1 => NULL`)...)
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": topic.Brokers, "group.id": broker.UniqueName("reader")})
	expectNoError(t, err)
	defer consumer.Close()
	harness.Await(t, func() error {
		topic.Produce(recordOf(`9 => {"id":9}`)) // Only a segment that has been rolled is compacted.
		expectNoError(t, consumer.Assign([]kafka.TopicPartition{{Topic: &topic.Name, Offset: 3}}))
		message, err := consumer.ReadMessage(daemon.Patience)
		if err == nil && string(message.Key) == "1" {
			return fmt.Errorf("%s still has its tombstone", topic.Name)
		}
		return err
	})
}

func TestDeletesThatCompactionRemovedUnreadHold(t *testing.T) {
	t.Parallel()
	env, ignoring := harness.New(t), harness.New(t)
	topic := newCompacted(env, 100*time.Millisecond)
	const ignoreDeletes = `tables: [{name: t, mode: upsert, on_delete: ignore}]`
	another := func(env *harness.Env, rows string) *harness.Env {
		env.Topics = []string{topic.Name}
		env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY);` + rows)
		return env
	}
	env.Drain(upsertT)
	another(ignoring, "").Drain(ignoreDeletes)
	deleteUnseen(t, topic)

	t.Run("after a stop", func(t *testing.T) {
		env.Run(upsertT, "--until", "latest").ExpectExit(exitHeld)
		expectWords(t, awaitHold(env, "data_loss"), "offsets 3 to", "delete.retention.ms", "new group", "--accept-loss")
		env.DB.Expect(idsOfSQL, "1 2 3")
		expectWords(t, printedBy(env, exitSetup, upsertT, "check"), "delete.retention.ms")
		env.Run(upsertT, "--until", "latest").ExpectExit(exitHeld)

		printedBy(env, 0, upsertT, "resolve", "--topic", topic.Name, "--partition", "0", "--accept-loss", "--execute")
		env.Drain(upsertT)
		env.DB.Expect(idsOfSQL, "1 2 3 9")
		env.DB.Expect(`SELECT previous_offset FROM kafka_offset_history WHERE event = 'gap'`, "3")
	})
	t.Run("after an import", func(t *testing.T) {
		env := another(harness.New(t), `INSERT INTO t VALUES (1), (2), (3); CREATE TABLE job AS SELECT 0 AS partition, 3 AS "offset"`)
		importOffsets(env, 0, upsertT, "--from-table", "job", "--offset-is", "next")
		env.Run(upsertT, "--until", "latest").ExpectExit(exitHeld)
		env.Drain(upsertT + "\nkafka: {on_data_loss: continue}")
		env.DB.Expect(idsOfSQL, "1 2 3 9")
	})
	t.Run("in a first load into a table that has rows, until it is emptied", func(t *testing.T) {
		env := another(harness.New(t), `INSERT INTO t VALUES (1)`)
		env.Run(upsertT, "--until", "latest").ExpectExit(exitHeld)
		env.DB.Exec(`TRUNCATE t`)
		env.Drain(upsertT)
		env.DB.Expect(idsOfSQL, "2 3 9")
	})
	t.Run("but not in a first load into an empty table", func(t *testing.T) {
		env := another(harness.New(t), "")
		env.Drain(upsertT)
		env.DB.Expect(idsOfSQL, "2 3 9")
	})
	t.Run("but not where deletes are ignored", func(t *testing.T) {
		ignoring.Drain(ignoreDeletes)
		ignoring.DB.Expect(idsOfSQL, "1 2 3 9")
	})
}

func TestGapsAfterAnIdleTimeHoldNothing(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := newCompacted(env, time.Hour)
	const stopForAWeek = `UPDATE kafka_offsets SET caught_up_at = caught_up_at - interval '7 days', record_time = record_time - interval '7 days'`
	env.Drain(upsertT)

	env.DB.Exec(stopForAWeek)
	env.Drain(upsertT)
	topic.Begin(recordOf(`3 => {"id":3}`)).Abort()
	topic.Produce(recordOf(`4 => {"id":4}`))
	env.Drain(upsertT)

	// Only the timestamp of the record before this marker shows that it is new.
	env.DB.Exec(stopForAWeek)
	topic.Begin(recordOf(`5 => {"id":5}`)).Commit()
	topic.Produce(recordOf(`6 => {"id":6}`))
	env.Drain(upsertT)
	env.DB.Expect(idsOfSQL, "1 2 4 5 6")
}
