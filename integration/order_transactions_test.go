package integration

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/connector"
	"github.com/lockstep/lockstep/internal/admin"
)

const ordersAndLines = `
	CREATE TABLE orders (id int PRIMARY KEY, total int CHECK (total >= 0));
	CREATE TABLE lines (id int PRIMARY KEY, "order" int REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, amount int);`

// A shop is a mirror, and the connector that feeds it through topics of three partitions.
type shop struct {
	*harness.Env
	*connector.Connector
	t      *testing.T
	config string
}

func newSourceShop(t *testing.T, ddl string, tables ...string) *shop {
	env := harness.New(t)
	env.DB.Exec(ddl)
	source := connector.New(t, env.Brokers, 3, tables...)
	return &shop{env, source, t, source.Config("")}
}

func (s *shop) send(records ...[]*kgo.Record) {
	s.t.Helper()
	expectNoError(s.t, s.Send(s.t.Context(), slices.Values(slices.Concat(records...))))
}

// awaitRead waits until no partition has a lag.
func (s *shop) awaitRead() {
	var ends int64
	for _, topic := range s.Connector.Topics {
		for _, end := range topic.Ends() {
			ends += end
		}
	}
	s.DB.Await(`SELECT sum("offset") FROM kafka_offsets`, fmt.Sprint(ends))
}

func changeOf(op, table string, id int, fields string, args ...any) connector.Change {
	return connector.Change{Table: table, Op: op, ID: id, Fields: fmt.Sprintf(fields, args...)}
}

// purchase makes an order with lines of 1 each.
func purchase(id, lines int) []connector.Change {
	changes := []connector.Change{changeOf("c", "orders", id, `"total":%d`, lines)}
	for n := range lines {
		changes = append(changes, changeOf("c", "lines", 10_000*id+n, `"order":%d,"amount":1`, id))
	}
	return changes
}

// watchTotals has every commit check that each order's total is that of its lines, and that no line is written twice.
const watchTotals = `
	CREATE TABLE written (id int);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO written VALUES (NEW.id); RETURN NEW; END $$;
	CREATE TRIGGER note BEFORE INSERT ON lines FOR EACH ROW EXECUTE FUNCTION note();
	CREATE TABLE torn (id int);
	CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO torn SELECT NEW.id WHERE NEW.total <> (SELECT coalesce(sum(amount), 0) FROM lines WHERE "order" = NEW.id);
		RETURN NULL; END $$;
	CREATE CONSTRAINT TRIGGER watch AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION watch()`

func TestTransactionsLandWholeAndOnceThroughRepeats(t *testing.T) {
	t.Parallel()
	for name, gtid := range map[string]string{
		"PostgreSQL": "", "MySQL": "3e11fa47-71ca-11e1-9e33-c80aa9429562:%d", "MariaDB": "0-1-%d", "binlog": "file=bin.000003,pos=%d",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSourceShop(t, ordersAndLines+watchTotals, "orders", "lines")
			s.GTID = gtid
			var records []*kgo.Record
			for id := 1; id <= 40; id++ {
				records = append(records, s.Transaction(slices.Insert(purchase(id, 3), 2, changeOf("c", "unread", id, ""))...)...)
			}
			s.config = strings.Replace(s.config, `\..*`, `\.(orders|lines)`, 1) + "batch: {max_records: 25}"
			// The connector crashes when the lines are behind, and again when the markers are.
			isOf := func(table string) func(*kgo.Record) bool {
				return func(r *kgo.Record) bool { return r.Topic == s.Connector.Topics[table].Name }
			}
			s.send(records[:100], slices.DeleteFunc(slices.Clone(records[100:150]), isOf("lines")))
			lockstep := s.Run(s.config)
			s.DB.Await(`SELECT count(*) FROM orders`, "16")
			lockstep.Kill()
			s.send(records[20:170], slices.DeleteFunc(slices.Clone(records[170:200]), isOf(connector.Markers)), records[45:])
			s.Run(s.config)
			s.awaitRead()
			s.DB.Expect(`SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM torn) FROM written`, "120|120|0")
		})
	}
}

func TestAChildOutlivesTheCascadeBeforeIt(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.send(s.Transaction(purchase(1, 1)...), s.Transaction(changeOf("d", "orders", 1, ""), changeOf("d", "lines", 10_000, "")),
		s.Transaction(purchase(1, 1)...))
	unordered := strings.Replace(s.config, ", transaction_topic: "+s.Prefix+".transaction", "", 1)
	for _, command := range []string{"run", "check"} {
		expectWords(t, printedBy(s.Env, exitSetup, unordered, command),
			"lines_order_fkey", "transaction_topic", "session_replication_role: replica")
	}
	s.Drain(s.config)
	s.DB.Expect(`TABLE lines`, "10000|1|1")

	s.DB.Exec(`TRUNCATE orders, lines`)
	s.Group += "_replica"
	s.send(s.Transaction(purchase(2, 1)[1]))
	s.Drain(unordered + "postgres: {session_replication_role: replica, schema: public}")
	s.DB.Expect(`TABLE lines ORDER BY id`, "10000|1|1", "20000|2|1")
}

func TestKeyChangesAndTruncatesActAsAtTheSource(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines+`CREATE TABLE notes (id int PRIMARY KEY, line int REFERENCES lines ON DELETE CASCADE);
		CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree)`, "orders", "lines", "notes", "tree")
	left, came := changeOf("d", "orders", 1, ""), changeOf("c", "orders", 2, `"total":1`)
	left.OtherID, came.OtherID = 2, 1
	s.send(
		s.Transaction(append(purchase(1, 1), changeOf("c", "notes", 1, `"line":10000`))...),
		s.Transaction(left, came, changeOf("u", "lines", 10_000, `"order":2,"amount":1`)),
		// One statement of the source's wrote both.
		s.Transaction(changeOf("c", "tree", 1, `"parent":2`), changeOf("c", "tree", 2, `"parent":null`)),
	)
	s.Drain(s.config)
	s.DB.Expect(`SELECT o.id, l.id, n.id FROM orders o, lines l, notes n`, "2|10000|1")
	s.DB.Expect(`SELECT count(*), (SELECT count(*) FROM pg_constraint WHERE condeferrable) FROM tree`, "2|0")

	s.send(s.Transaction(changeOf("t", "tree", 0, ""), changeOf("c", "tree", 4, `"parent":null`)))
	s.Drain(s.config)
	s.DB.Expect(`TABLE tree`, "4|NULL")
}

func TestASnapshotLoadsThroughForeignKeysAndCycles(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines+`
		CREATE TABLE teams (id int PRIMARY KEY, lead int NOT NULL);
		CREATE TABLE people (id int PRIMARY KEY, team int NOT NULL REFERENCES teams, boss int REFERENCES people);
		ALTER TABLE teams ADD FOREIGN KEY (lead) REFERENCES people DEFERRABLE`, "orders", "lines", "teams", "people")
	s.config += "batch: {max_records: 20}"
	var lines, orders, people, teams []connector.Change
	for id := 1; id <= 60; id++ {
		changes := purchase(id, 2)
		orders, lines = append(orders, changes[0]), append(lines, changes[1:]...)
		people = append(people, changeOf("r", "people", id, `"team":%d,"boss":%d`, id, min(id+1, 60)))
		teams = append(teams, changeOf("r", "teams", id, `"lead":%d`, 61-id))
	}
	s.send(s.Snapshot("true", lines...), s.Snapshot("true", people...))
	s.Run(s.config)
	s.DB.Await(`SELECT count(*) > 0 FROM kafka_offsets WHERE hold_reason = 'foreign_key_wait'`, "t")
	expectWords(t, s.Command(s.config, "status").ExpectExit(0).Stdout(), "the snapshot has not landed")

	s.send(s.Snapshot("true", orders...), s.Snapshot("true", teams[1:]...), s.Snapshot("last", teams[0]))
	s.awaitRead()
	s.DB.Expect(`SELECT (SELECT count(*) FROM lines), (SELECT count(*) FROM people), (SELECT count(*) FROM teams)`, "120|60|60")
	s.DB.Await(`SELECT sequence -> 'landed' FROM kafka_offsets WHERE sequence IS NOT NULL`, "true")

	s.send(s.Snapshot("incremental", orders[0]))
	s.awaitRead()
	if got := reportOf[admin.Status](t, s.Env, 0, s.config, "status").Transactions; !got.SnapshotLanded || got.IncrementalSnapshot == nil {
		t.Errorf("status shows %+v", got)
	}
}

func TestACountThatIsNeverMetHoldsEverything(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.send(s.Transaction(purchase(1, 2)...), slices.Delete(s.Transaction(purchase(2, 2)...), 2, 3), s.Transaction(purchase(3, 2)...))
	s.Run(s.config)
	detail := awaitHold(s.Env, "incomplete_transaction")
	expectWords(t, detail, fmt.Sprint("transaction ", 1<<30-2), "public.lines")
	s.DB.Expect(`SELECT id FROM orders`, "1")

	s.Command(s.config, strings.Fields(strings.Split(detail, "`")[1])[1:]...).ExpectExit(0)
	s.awaitRead()
	s.DB.Expect(`SELECT count(*) FROM lines`, "5")
}

func TestARefusedChangeHoldsBeforeItsTransaction(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string]int{"in a shared commit": 2, "in parts": 300} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSourceShop(t, ordersAndLines, "orders", "lines")
			s.config += "batch: {max_records: 100}"
			s.send(s.Transaction(purchase(1, 2)...), s.Transaction(append(purchase(2, lines), changeOf("c", "orders", 4, `"total":-1`))...),
				s.Transaction(purchase(3, 2)...))
			detail := printedBy(s.Env, exitHeld, s.config, "run", "--until", "latest")
			expectWords(t, detail, "orders/1: record 1 is bad", "orders_total_check")
			s.DB.Expect(`SELECT id FROM orders`, "1")

			s.Command(s.config, "resolve", "--topic", s.Connector.Topics["orders"].Name, "--partition", "1", "--reject-through", "1", "--execute").
				ExpectExit(0)
			s.Drain(s.config)
			s.DB.Expect(`SELECT count(*), (SELECT count(*) FROM kafka_dead_letters) FROM lines`, fmt.Sprint(4+lines, "|1"))
		})
	}
}

func TestALargeTransactionAddsAColumnAndLandsWhole(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	changes := purchase(1, 9000)
	changes[8500].Fields += `,"note":"late"`
	s.send(s.Transaction(changes...))
	s.Drain(s.Connector.Config("unknown_fields: add_column") + "batch: {max_bytes: 64KiB}")
	s.DB.Expect(`SELECT count(*), count(note), count(DISTINCT xmin::text) FROM lines`, "9000|1|1")
}

func TestATopicThatIsAddedLaterIsNoRepeat(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.send(s.Transaction(purchase(1, 3)...), s.Transaction(purchase(2, 3)...))
	s.Drain(strings.Replace(s.config, `\..*`, `\.orders`, 1))
	s.send(s.Transaction(purchase(3, 3)...))
	s.Drain(s.config)
	s.DB.Expect(`SELECT count(*) FROM lines`, "9")
}

func TestATransactionTopicOfSeveralPartitionsIsRefused(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders")
	s.Connector.Topics[connector.Markers].AddPartitions(1)
	expectWords(t, printedBy(s.Env, exitSetup, s.config, "run"), "kafka.transaction_topic", "several partitions")
}

func TestAStopDuringASnapshotCommitsWhatIsBeingWritten(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines+`
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
		CREATE TRIGGER stall AFTER INSERT ON orders EXECUTE FUNCTION stall()`, "orders")
	stall, err := s.DB.Pool.Begin(t.Context())
	expectNoError(t, err)
	_, err = stall.Exec(t.Context(), `SELECT pg_advisory_xact_lock(7)`)
	expectNoError(t, err)
	s.send(s.Snapshot("true", purchase(1, 0)...))
	lockstep := s.Run(s.config)
	s.DB.Await(`SELECT count(*) FROM pg_stat_activity WHERE (datname, wait_event) = (current_database(), 'advisory')`, "1")
	expectNoError(t, syscall.Kill(lockstep.PID(), syscall.SIGTERM))
	lockstep.AwaitLog("stopping")
	expectNoError(t, stall.Rollback(t.Context()))
	lockstep.ExpectExit(0)
	s.DB.Expect(`SELECT id FROM orders`, "1")
}

func TestAPausedMirrorGoesOnOnceResumed(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.send(s.Transaction(purchase(1, 3)...))
	s.Drain(s.config)
	s.Command(s.config, "pause").ExpectExit(0)
	s.send(s.Transaction(purchase(2, 3)...))
	expectWords(t, printedBy(s.Env, exitHeld, s.config, "run", "--until", "latest"), "paused")
	s.Run(s.config).AwaitLog("paused")
	s.DB.Expect(`SELECT id FROM orders`, "1")
	s.Command(s.config, "resume").ExpectExit(0)
	s.DB.Await(`SELECT count(*) FROM lines`, "6")
}

func TestADeferredConstraintHoldsTheTransactionThatBreaksIt(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines+`ALTER TABLE orders ADD CONSTRAINT distinct_totals UNIQUE (total) DEFERRABLE`, "orders", "lines")
	s.send(s.Transaction(purchase(1, 1)...), s.Transaction(purchase(2, 2)...),
		s.Transaction(changeOf("u", "orders", 1, `"total":2`), changeOf("u", "orders", 2, `"total":1`)), s.Transaction(purchase(3, 2)...))
	expectWords(t, printedBy(s.Env, exitHeld, s.config, "run", "--until", "latest"), "refused at its end", "distinct_totals")
	s.DB.Expect(`TABLE orders ORDER BY id`, "1|2", "2|1")
	s.DB.Exec(`ALTER TABLE orders DROP CONSTRAINT distinct_totals`)
	s.Drain(s.config)
	s.DB.Expect(`SELECT count(*) FROM lines`, "5")
}

// Without source.sequence, only the change that follows them shows that some are repeats.
func TestRepeatsThatExceedMemoryAreLookedPast(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines+watchTotals, "orders", "lines")
	s.config += "batch: {max_bytes: 64KiB}"
	first, second := s.Transaction(purchase(1, 3000)...), s.Transaction(purchase(2, 3)...)
	for _, r := range slices.Concat(first, second) {
		r.Value = bytes.Replace(r.Value, []byte(`"sequence"`), []byte(`"unknown"`), 1)
	}
	s.send(first)
	s.Drain(s.config)
	s.send(first[1:len(first)-1], second)
	s.Drain(s.config)
	s.DB.Expect(`SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM torn) FROM written`, "3003|3003|0")
}

func TestOffsetsThatMoveBackTogetherWriteTransactionsAgain(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.send(s.Transaction(purchase(1, 3)...), s.Transaction(purchase(2, 3)...))
	s.Drain(s.config)
	s.DB.Exec(`TRUNCATE orders, lines`)
	s.Command(s.config, "offsets", "set", "--to", "earliest", "--allow-duplicates", "--execute").ExpectExit(0)
	s.Drain(s.config)
	s.DB.Expect(`SELECT count(*) FROM lines`, "6")
}
