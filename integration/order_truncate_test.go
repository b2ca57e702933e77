package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

const (
	plainMirror      = "format: {envelope: debezium}\ntables: [{name: t}]"
	truncatingMirror = "format: {envelope: debezium}\ntables: [{name: t, on_truncate: truncate}]"
)

// changeAt returns the create of a row, or a truncate if id is 0. An lsn of 0 is left out.
func changeAt(partition int32, when time.Time, lsn, id int) broker.Record {
	rec := broker.Record{Partition: partition, Timestamp: when}
	source := `{"table":"t"}`
	if lsn != 0 {
		source = fmt.Sprintf(`{"table":"t","lsn":%d}`, lsn)
	}
	if id == 0 {
		rec.Value = fmt.Appendf(nil, `{"op":"t","source":%s}`, source)
	} else {
		rec.Key, rec.Value = fmt.Appendf(nil, `{"id":%d}`, id), fmt.Appendf(nil, `{"op":"c","after":{"id":%d},"source":%s}`, id, source)
	}
	return rec
}

func newTruncatedTopic(t *testing.T) (*harness.Env, *broker.Topic, time.Time) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY)`)
	return env, env.Topic(3), time.Now().Add(-time.Minute)
}

func TestARowFromAfterATruncateStaysThoughItLandedFirst(t *testing.T) {
	t.Parallel()
	env, topic, start := newTruncatedTopic(t)
	topic.Produce(changeAt(0, start, 0, 1), changeAt(1, start, 0, 2), changeAt(2, start, 0, 3),
		changeAt(0, start.Add(time.Second), 0, 0), changeAt(1, start.Add(2*time.Second), 0, 4))
	env.Run(plainMirror, "--until", "latest").ExpectExit(exitHeld).AwaitLog("set on_truncate to truncate")
	env.DB.Expect(`SELECT count(*) FROM t`, "4")
	env.Drain(truncatingMirror)
	env.DB.Expect(`TABLE t`, "4")
	printedBy(env, 0, truncatingMirror, "verify")
}

func TestATruncateWaitsForEarlierRowsAndIsPlacedWithinItsMillisecond(t *testing.T) {
	t.Parallel()
	env, topic, start := newTruncatedTopic(t)
	records := []broker.Record{changeAt(0, start, 1, 1), changeAt(2, start, 2, 2)}
	for id := 10; id < 40; id++ {
		records = append(records, changeAt(1, start, id, id))
	}
	when := start.Add(time.Second)
	topic.Produce(append(records, changeAt(1, when, 50, 3), changeAt(2, when, 51, 0), changeAt(1, when, 52, 4),
		changeAt(0, when, 53, 0), changeAt(1, when, 54, 5), changeAt(2, when, 55, 6), changeAt(0, when, 56, 7))...)
	env.Drain(truncatingMirror + "\nworkers: 3\nkafka: {max_rate_per_partition: 15}")
	env.DB.Expect(`TABLE t ORDER BY id`, "5", "6", "7")
}

func TestATruncateHoldsIfTheRunEndsAnotherPartitionBeforeIt(t *testing.T) {
	t.Parallel()
	env, topic, start := newTruncatedTopic(t)
	topic.Produce(changeAt(1, start, 0, 1), changeAt(1, start, 0, 2), changeAt(0, start.Add(time.Second), 0, 0))
	env.Run(truncatingMirror, "--until", fmt.Sprintf(`{%q:{"0":1,"1":1,"2":0}}`, topic.Name)).ExpectExit(exitHeld).
		AwaitLog("--until ends " + topic.Name + "/1 before it")
	env.Drain(truncatingMirror)
	env.DB.Expect(`SELECT count(*) FROM t`, "0")
}

func TestATruncateThatCannotBePlacedHolds(t *testing.T) {
	t.Parallel()
	env, topic, start := newTruncatedTopic(t)
	topic.Produce(changeAt(0, start, 0, 0), changeAt(1, start, 0, 1))
	env.Run(truncatingMirror, "--until", "latest").ExpectExit(exitHeld).AwaitLog("of the same millisecond", "on_truncate: skip")
	printedBy(env, 0, truncatingMirror, "resolve", "--topic", topic.Name, "--partition", "0", "--reject-through", "0", "--execute")
	env.Drain(truncatingMirror)
	env.DB.Expect(`SELECT id, (SELECT count(*) FROM kafka_dead_letters) FROM t`, "1|1")
}
