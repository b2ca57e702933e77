package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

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
				for n := range 100 / (len(counts) - 1) {
					records = append(records, keyedValues(0, 1000, counts[i], 1+n)...)
				}
				topic.Produce(records...)
				topic.AddPartitions(count - counts[i])
			}
			topic.Produce(append(keyedValues(0, 900, topic.Partitions, -1), keyedValues(900, 1000, topic.Partitions, 0)...)...)
			// A batch is smaller than what waits, so that some is dropped and fetched again.
			env.Drain(upsertT + "\nworkers: 2\nbatch: {max_bytes: 1048576}")
			env.DB.Expect(`SELECT n, count(*) FROM t GROUP BY n`, "-1|900")
			printedBy(env, 0, upsertT, "verify")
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
	env.DB.Exec(`CREATE TABLE failure (code text); INSERT INTO failure VALUES ('serialization_failure');
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE failing text := (TABLE failure); BEGIN
			IF new.n = 1 AND failing IS NOT NULL THEN RAISE USING errcode = failing; END IF; RETURN new; END $$;
		CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`)
	config := upsertT + "\nworkers: 2"
	lockstep := env.Run(config)
	lockstep.AwaitLog("started")
	topic.Produce(append(keyedValues(4, 5, 2, 1), keyedValues(1, 2, 2, 5)...)...)
	env.DB.Await(`TABLE t`, "1|5")
	topic.AddPartitions(1)
	topic.Produce(keyedValues(2, 3, 3, 2)...)
	topic.Produce(keyedValues(4, 5, 3, 2)...)
	env.DB.Await(`SELECT hold_reason FROM kafka_offsets WHERE partition = 1`, "order_wait")
	expectWords(t, printedBy(env, 0, config, "status"), "WAITING "+topic.Name+"/1", "until "+topic.Name+"/0 has reached offset 1")

	lockstep.Kill()
	restarted := awaitServed(t, env.Run(withHTTP+config))
	restarted.await("/metrics", http.StatusOK, `lockstep_held{reason="order_wait"} 2`)
	env.DB.Exec(`UPDATE failure SET code = 'insufficient_privilege'`)
	restarted.await("/metrics", http.StatusOK, `lockstep_holds_total{reason="behind_hold"} 2`)
	env.DB.Expect(`TABLE t`, "1|5")

	env.DB.Exec(`DELETE FROM failure`)
	env.DB.Await(`SELECT sum("offset") FROM kafka_offsets`, "4")
	env.DB.Expect(`TABLE t ORDER BY id`, "1|5", "2|2", "4|2")
}

func TestACutWaitsForAnInstanceThatHasStopped(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 1)
	only := func(partition int) string {
		return fmt.Sprintf("%s\nkafka: {partitions: {%s: [%d]}}", upsertT, topic.Name, partition)
	}
	topic.Produce(keyedValues(1, 2, 1, 1)...)
	env.Drain(only(0))
	topic.Produce(keyedValues(1, 2, 1, 2)...)
	topic.AddPartitions(1)
	topic.Produce(keyedValues(1, 2, 2, 3)...)
	env.Run(only(1), "--until", "latest").ExpectExit(exitHeld).AwaitLog(topic.Name + "/0, which no instance reads now")
	env.Drain(only(0))
	env.Drain(only(1))
	env.DB.Expect(`TABLE t`, "1|3")
}

// rowAt returns a record of treeTable, stamped so many seconds into the last minute.
func rowAt(partition int32, second int64, id int, parent string) broker.Record {
	return broker.Record{
		Partition: partition, Timestamp: time.Now().Add(time.Duration(second-60) * time.Second),
		Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d,"parent":%s}`, id, parent),
	}
}

func TestAParentPassesACutThatItsChildIsShortOf(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(treeTable)
	env.Topic(3).Produce(rowAt(0, 0, 1, "3"), rowAt(0, 1, 4, "null"), rowAt(1, 10, 2, "null"), rowAt(2, 20, 3, "2"))
	env.Drain(upsertT + "\nerrors: {foreign_key_wait: 0s}")
	env.DB.Expect(`TABLE t ORDER BY id`, "1|3", "2|NULL", "3|2", "4|NULL")
}

func TestAKeyThatHasMovedDoesNotPassACutWithOthers(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(treeTable)
	env.Topic(2).Produce(rowAt(0, 0, 1, "99"), rowAt(0, 1, 4, "null"), rowAt(1, 10, 2, "null"), rowAt(1, 11, 4, "2"))
	lockstep := env.Run(upsertT + "\nerrors: {foreign_key_wait: 1h}")
	env.DB.Await(`SELECT "offset", hold_reason FROM kafka_offsets WHERE partition = 1`, "1|order_wait")
	lockstep.Term()
	env.Drain(upsertT + "\nerrors: {foreign_key_wait: 500ms}")
	env.DB.Expect(`TABLE t ORDER BY id`, "2|NULL", "4|2")
}

func TestACutIsReachedAcrossKafkasTransactions(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 1)
	topic.Begin(keyedValues(1, 2, 1, 1)...).Abort()
	open := topic.Begin(keyedValues(1, 2, 1, 2)...)
	topic.AddPartitions(1)
	topic.Produce(keyedValues(1, 2, 2, 3)...)
	env.Run(upsertT + "\nkafka: {start: earliest}")
	awaitHold(env, "order_wait")
	open.Commit()
	env.DB.Await(`SELECT sum(applied) FROM kafka_offsets`, "2")
	env.DB.Expect(`TABLE t`, "1|3")
}

func TestAGateCountsOnlyWhatTheRunReads(t *testing.T) {
	t.Parallel()
	env, topic := newUpsertTopic(t, 2)
	topic.Produce(keyedValues(0, 6, 2, 1)...)
	topic.AddPartitions(1)
	topic.Produce(keyedValues(6, 9, 3, 2)...)
	env.Run(upsertT, "--until", fmt.Sprintf(`{%q:{"0":1,"1":4,"2":1}}`, topic.Name)).ExpectExit(0)
	env.DB.Expect(`SELECT string_agg(id::text, ' ' ORDER BY id) FROM t`, "0 1 3 5 7 8")

	env.DB.Exec(`TRUNCATE t`)
	env.Group += "_narrow"
	env.Run(fmt.Sprintf("%s\nkafka: {start: earliest, partitions: {%s: [2]}}", upsertT, topic.Name))
	env.DB.Await(`TABLE t`, "8|2")
}

func TestSourceTransactionsKeepTheirOrderWhenATopicGrows(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders")
	update := func(total int) []*kgo.Record {
		return s.Transaction(changeOf("u", "orders", 4, `"total":%d`, total), changeOf("u", "orders", 5, `"total":%d`, total))
	}
	var before []*kgo.Record
	for total := range 19 {
		before = append(before, update(total)...)
	}
	s.Connector.Topics["orders"].AddPartitions(2)
	s.send(before)
	s.send(update(19))
	s.Drain(s.config + "batch: {max_records: 4}")
	s.DB.Expect(`TABLE orders ORDER BY id`, "4|19", "5|19")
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
