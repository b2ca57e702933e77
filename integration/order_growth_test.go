package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// keyedValues returns a record for each of some keys, on the partition that its key has among count. n 0 is a tombstone.
func keyedValues(from, to, count, n int) (records []broker.Record) {
	for id := from; id < to; id++ {
		rec := broker.Record{Partition: int32(id % count), Key: fmt.Append(nil, id)}
		if n != 0 {
			rec.Value = fmt.Appendf(nil, `{"id":%d,"n":%d}`, id, n)
		}
		records = append(records, rec)
	}
	return records
}

func newUpsertTopic(t *testing.T, partitions int) (*harness.Env, *broker.Topic) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY, n int)`)
	return env, env.Topic(partitions)
}

func TestKeysThatMoveKeepTheirLastValues(t *testing.T) {
	t.Parallel()
	for name, counts := range map[string][]int{"to new partitions": {2, 4}, "between old ones, twice": {2, 3, 5}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, topic := newUpsertTopic(t, counts[0])
			for i, count := range counts[1:] {
				var records []broker.Record
				for n := range 100 {
					records = append(records, keyedValues(0, 1000, counts[i], 1+n)...)
				}
				topic.Produce(records...)
				topic.AddPartitions(count - counts[i])
			}
			topic.Produce(append(keyedValues(0, 900, topic.Partitions, -1), keyedValues(900, 1000, topic.Partitions, 0)...)...)
			// A batch is smaller than what waits, so that some is dropped and fetched again.
			env.Drain(upsertT + "\nworkers: 2\nbatch: {max_bytes: 1048576}")
			env.DB.Expect(`SELECT n, count(*) FROM t GROUP BY n`, "-1|900")
		})
	}
}

func TestAKeyThatMovesBeforeTheNewPartitionHasARecordKeepsItsLastValue(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 3)
	grown := time.Now().Add(-time.Minute)
	at := func(when time.Time, records []broker.Record) []broker.Record {
		for i := range records {
			records[i].Timestamp = when
		}
		return records
	}
	// Key 4 is last in partition 0's backlog, and then first in partition 1.
	topic.Produce(at(grown.Add(-time.Second), append(keyedValues(10, 50000, 1, 1), keyedValues(4, 5, 2, 1)...))...)
	topic.Produce(at(grown, keyedValues(4, 5, 3, 2))...)
	topic.Produce(at(grown.Add(-time.Hour), keyedValues(1, 2, 2, 1))...)
	topic.Produce(at(grown.Add(50*time.Millisecond), keyedValues(2, 3, 3, 2))...)
	env.Drain(upsertT + "\nworkers: 3")
	env.DB.Expect(`SELECT n FROM t WHERE id = 4`, "2")
}

func TestATopicThatGrowsWaitsAcrossInstancesAndNamesAHold(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 1)
	env.DB.Exec(`ALTER TABLE t ADD CONSTRAINT small CHECK (n <> 2)`)
	const holding = upsertT + "\nerrors: {on_bad_record: hold}"
	only := func(partition int) string {
		return fmt.Sprintf("%s\nkafka: {partitions: {%s: [%d]}}", holding, topic.Name, partition)
	}
	topic.Produce(append(keyedValues(1, 2, 1, 1), keyedValues(1, 2, 1, 2)...)...)
	first := env.Run(only(0))
	awaitHold(env, "bad_record")
	topic.AddPartitions(1)
	topic.Produce(keyedValues(1, 2, 2, 3)...)
	second := env.Run(only(1))
	env.DB.Await(`SELECT hold_reason FROM kafka_offsets WHERE partition = 1`, "behind_hold")
	expectWords(t, printedBy(env, 0, holding, "status"), "waits for "+topic.Name+"/0, which is held for bad_record")
	first.Term()
	second.Term()
	env.Run(holding, "--until", "latest").ExpectExit(exitHeld)
	env.DB.Expect(`TABLE t`, "1|1")

	env.DB.Exec(`ALTER TABLE t DROP CONSTRAINT small`)
	env.Drain(holding)
	env.DB.Expect(`SELECT n, (SELECT count(hold_reason) FROM kafka_offsets) FROM t`, "3|0")
}

func TestATopicThatGrowsUnderARunWaitsForItsBacklog(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 2)
	env.DB.Exec(`CREATE TABLE door (open bool); INSERT INTO door VALUES (false);
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF new.n = 1 AND NOT (SELECT open FROM door) THEN RAISE serialization_failure; END IF; RETURN new; END $$;
		CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`)
	config := upsertT + "\nworkers: 2"
	env.Run(config).AwaitLog("started")
	topic.Produce(append(keyedValues(4, 5, 2, 1), keyedValues(1, 2, 2, 5)...)...)
	env.DB.Await(`TABLE t`, "1|5")
	topic.AddPartitions(1)
	topic.Produce(keyedValues(2, 3, 3, 2)...)
	topic.Produce(keyedValues(4, 5, 3, 2)...)
	env.DB.Await(`SELECT hold_reason FROM kafka_offsets WHERE partition = 1`, "order_wait")
	expectWords(t, printedBy(env, 0, config, "status"), "WAITING "+topic.Name+"/1", "until "+topic.Name+"/0 has reached offset 1")

	env.DB.Exec(`UPDATE door SET open = true`)
	env.DB.Await(`SELECT sum("offset") FROM kafka_offsets`, "4")
	env.DB.Expect(`TABLE t ORDER BY id`, "1|5", "2|2", "4|2")
}

func TestPlainInsertsDoNotWaitForOtherPartitions(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 1)
	topic.Send(`bad`)
	topic.AddPartitions(1)
	topic.Produce(keyedValues(1, 2, 2, 1)...)
	env.Run("tables: [{name: t}]\nerrors: {on_bad_record: hold}", "--until", "latest").ExpectExit(exitHeld)
	env.DB.Expect(`TABLE t`, "1|1")
}
