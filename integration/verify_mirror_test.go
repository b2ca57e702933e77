package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/connector"
	"github.com/lockstep/lockstep/internal/replay"
)

const shopRows = `SELECT (SELECT array_agg(t ORDER BY id)::text FROM orders t), (SELECT array_agg(t ORDER BY id)::text FROM lines t)`

func TestAMirrorOfTransactionsIsVerifiedAndRebuilt(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	left, came := changeOf("d", "orders", 2, ""), changeOf("c", "orders", 7, `"total":1`)
	left.OtherID, came.OtherID = 7, 2
	s.send(s.Snapshot("true", purchase(1, 4)[1:]...), s.Snapshot("last", purchase(1, 4)[0]),
		s.Transaction(append([]connector.Change{changeOf("t", "lines", 0, "")}, purchase(2, 1)...)...),
		s.Transaction(left, came, changeOf("u", "lines", 20_000, `"order":7,"amount":1`)),
		s.Transaction(purchase(3, 1)...), s.Transaction(changeOf("d", "orders", 3, ""), changeOf("d", "lines", 30_000, "")),
		s.Transaction(purchase(4, 3)...))

	// A topic that the group has yet to read is not replayed.
	s.Drain(strings.Replace(s.config, `\..*`, `\.orders`, 1))
	expectCounts(t, verified(t, s.Env, 0, s.config)["lines"], replay.Equal, [4]int64{})
	s.Env = harness.New(t)
	s.DB.Exec(ordersAndLines)
	s.Drain(s.config)
	before := s.DB.Text(shopRows)
	verified(t, s.Env, 0, s.config)

	s.DB.Exec(`DELETE FROM orders WHERE id = 4; UPDATE lines SET amount = 2`)
	tables := verified(t, s.Env, exitDiffers, s.config)
	expectCounts(t, tables["orders"], replay.Differs, [4]int64{1, 0, 0, 0})
	expectCounts(t, tables["lines"], replay.Differs, [4]int64{0, 0, 0, 1})

	// The pause deadlocks with a batch that locks the group's rows in another order, as a large transaction's does.
	batch, err := s.DB.Pool.Begin(t.Context())
	expectNoError(t, err)
	lock := func(topics string) {
		_, err := batch.Exec(t.Context(), `SET LOCAL deadlock_timeout = '1h'; SELECT FROM kafka_offsets WHERE topic LIKE '`+topics+`' FOR UPDATE`)
		expectNoError(t, err)
	}
	lock("%.transaction")
	s.DB.Exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET deadlock_timeout = ''3s''', current_database()); END $$`)
	command := s.Command(s.config, "rebuild", "--table", "orders", "--execute")
	s.DB.Await(`SELECT count(*) FROM pg_stat_activity
		WHERE (datname, application_name, wait_event_type) = (current_database(), 'lockstep rebuild', 'Lock')`, "1")
	lock("%")
	expectNoError(t, batch.Rollback(t.Context()))
	command.ExpectExit(0)
	rebuilt(s.Env, s.config, "lines")
	s.DB.Expect(shopRows, before)
}

func TestAReplayGivesUpTheTransactionsThatKafkaLacksChangesOf(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.config = strings.Replace(s.config, "on_truncate: truncate, ", "", 1)
	s.send(s.Transaction(purchase(1, 3)...), s.Transaction(purchase(2, 3)...), s.Transaction(purchase(3, 3)...))
	s.Drain(s.config)
	before := s.DB.Text(shopRows)
	s.Connector.Topics["lines"].DeleteRecords(0, 2)
	s.DB.Exec(`DELETE FROM lines WHERE id = 30000`)
	command := s.Command(s.config, "rebuild", "--table", "lines", "--delete-extra", "--execute").ExpectExit(0)
	expectWords(t, command.Stdout(), "insert 1 rows, update 0 and delete 0", "not known to be right")
	expectWords(t, command.Log(), "beginning a replay", `"percent":`, "comparing", "pausing the group")
	s.DB.Expect(shopRows, before)
}

func TestWithoutItsMarkersARepeatedChangeIsNotAdded(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, `CREATE TABLE log (id int)`, "orders")
	config := fmt.Sprintf("kafka: {topics: [%s], transaction_topic: %s.transaction}\nformat: {envelope: debezium}\n"+
		"tables: [{name: log, mode: insert, topics: [%[1]s]}]", s.Connector.Topics["orders"].Name, s.Prefix)
	first := s.Transaction(changeOf("c", "orders", 1, ""))
	s.send(first, first, s.Transaction(changeOf("c", "orders", 2, "")))
	s.Drain(config)
	s.Connector.Topics[connector.Markers].DeleteRecords(0, 4)
	expectWords(t, rebuilt(s.Env, config, "log", "--delete-extra"), "Kafka no longer has", "not known to be right")
	s.DB.Expect(`TABLE log ORDER BY id`, "1", "2")
}

func TestAKeylessMirrorIsVerifiedAndRebuilt(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic, source := env.Topic(2), tableOf()
	source.keyless = true
	drainEach(env, topic, createsT, source.insert(1, "1"))
	topic.Produce(slices.Repeat([]broker.Record{source.insert(1, "2")}, 3)...)
	drainEach(env, topic, createsT, source.change(0, "d", "2", ""))
	verified(t, env, 0, createsT)
	env.DB.Exec(`UPDATE t SET id = 1`)
	expectCounts(t, verified(t, env, exitDiffers, createsT)["t"], replay.Differs, [4]int64{2, 0, 2, 0})
	rebuilt(env, createsT, "t", "--delete-extra")
	env.DB.Expect(`TABLE t ORDER BY id`, "1", "2", "2")
}

func TestATruncateAmongPartitionsIsReplayedAndItsLossChangesNothing(t *testing.T) {
	t.Parallel()
	for lost := range int32(2) {
		env, topic, start := newTruncatedTopic(t)
		topic.Produce(changeAt(2, start, 0, 1), changeAt(0, start.Add(time.Second), 0, 0), changeAt(1, start.Add(2*time.Second), 0, 2))
		env.Drain(truncatingMirror)
		verified(t, env, 0, truncatingMirror)
		// Without the truncate, row 1 seems to be missing, and without its own record, row 2 seems to be extra.
		topic.DeleteRecords(lost, 1)
		expectWords(t, rebuilt(env, truncatingMirror, "t", "--delete-extra"), "a truncate", "not known to be right")
		env.DB.Expect(`TABLE t`, "2")
	}
}
