package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/connector"
)

const (
	shopRollups = `
rollups:
  - {name: by_total, of: orders, create: true, group_by: {total: total}, columns: {n: count(*), newest: max(id)}}
  - {name: by_order, of: lines, create: true, group_by: {id: '"order"'}, columns: {amount: sum(amount), last: max(id)}}
`
	recountWarning = "reads the whole table"
)

// wrongShopGroups also finds a torn transaction of the source's, in which an order's total is not that of its lines.
var wrongShopGroups = strings.Join([]string{
	differing(`SELECT total, n, newest FROM by_total`, `SELECT total, count(*), max(id) FROM orders GROUP BY 1`),
	differing(`SELECT id, amount, last FROM by_order`, `SELECT "order", sum(amount), max(id) FROM lines GROUP BY 1`),
	differing(`SELECT id, amount FROM by_order`, `SELECT id, total FROM orders`),
}, " UNION ALL ")

// A sourceShop has the lines of each order, as the source has them.
type sourceShop struct {
	lines  map[int][]int
	lastID int
}

func (s *sourceShop) nextID() int {
	s.lastID++
	return s.lastID
}

func (s *sourceShop) addLines(order, count int) (changes []connector.Change) {
	for range count {
		s.lines[order] = append(s.lines[order], s.nextID())
		changes = append(changes, changeOf("c", "lines", s.lastID, `"order":%d,"amount":1`, order))
	}
	return changes
}

func changeOfKey(table string, from, to int, fields string, args ...any) []connector.Change {
	left, came := changeOf("d", table, from, ""), changeOf("c", table, to, fields, args...)
	left.OtherID, came.OtherID = to, from
	return []connector.Change{left, came}
}

func (s *sourceShop) randomTransaction(random *rand.Rand) (changes []connector.Change) {
	roll := random.IntN(100)
	if roll < 45 || len(s.lines) == 0 {
		order, count := s.nextID(), 1+random.IntN(4)
		if roll < 3 {
			count *= 40 // more than a batch
		}
		return append([]connector.Change{changeOf("c", "orders", order, `"total":%d`, count)}, s.addLines(order, count)...)
	}
	order := slices.Sorted(maps.Keys(s.lines))[random.IntN(len(s.lines))]
	lines := s.lines[order]
	switch {
	case roll < 70:
		return append(s.addLines(order, 1), changeOf("u", "orders", order, `"total":%d`, len(lines)+1))
	case roll < 88:
		delete(s.lines, order)
		changes = append(changes, changeOf("d", "orders", order, ""))
		for _, line := range lines {
			changes = append(changes, changeOf("d", "lines", line, ""))
		}
	case roll < 94:
		changes = changeOfKey("lines", lines[0], s.nextID(), `"order":%d,"amount":1`, order)
		lines[0] = s.lastID
	case roll < 99:
		delete(s.lines, order)
		changes = changeOfKey("orders", order, s.nextID(), `"total":%d`, len(lines))
		s.lines[s.lastID] = lines
		for _, line := range lines {
			changes = append(changes, changeOf("u", "lines", line, `"order":%d,"amount":1`, s.lastID))
		}
	default:
		clear(s.lines)
		changes = append(changes, changeOf("t", "lines", 0, ""), changeOf("t", "orders", 0, ""))
	}
	return changes
}

func TestEveryReadFindsTheRollupsOfAMirrorAtOneOfTheSourcesCommits(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 3, 80
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.config += shopRollups
	s.Drain(s.config)
	stopReading := readWithoutPause(t, s.Env, wrongShopGroups)

	source, random := sourceShop{lines: map[int][]int{}}, rand.New(rand.NewPCG(3, 17))
	for range rounds {
		stored := s.DB.Int(storedOffsets)
		for range perRound {
			s.send(s.Transaction(source.randomTransaction(random)...))
		}
		victim := s.Run(s.config + fmt.Sprintf("batch: {max_records: %d}", 20+random.IntN(40)))
		s.DB.Await(fmt.Sprintf(`SELECT (%s) > %d`, storedOffsets, stored+random.Int64N(4*perRound)), "t")
		victim.Kill()
	}
	s.Drain(s.config)
	t.Log(stopReading(), "reads")

	var want []string
	for _, order := range slices.Sorted(maps.Keys(source.lines)) {
		want = append(want, fmt.Sprint(order, "|", len(source.lines[order]), "|", slices.Max(source.lines[order])))
	}
	s.DB.Expect(`SELECT id, amount, last FROM by_order ORDER BY 1`, want...)
	s.DB.Expect(wrongShopGroups)
	printedBy(s.Env, 0, s.config, "verify")

	s.DB.Exec(`DELETE FROM lines WHERE id % 2 = 0`)
	printedBy(s.Env, 4, s.config, "verify", "--table", "by_order")
	printedBy(s.Env, 0, s.config, "rebuild", "--table", "lines", "--execute")
	s.DB.Expect(`SELECT id, amount, last FROM by_order ORDER BY 1`, want...)
}

func TestACascadeAndAChangeOfKeyCostARollupOnlyTheirRows(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.config += shopRollups
	s.send(s.Transaction(purchase(1, 1)...), s.Transaction(purchase(2, 2)...))
	const index = `CREATE INDEX ON public.lines ("order");`
	expectWords(t, printedBy(s.Env, 0, s.config, "check"), index)
	s.DB.Exec(index)
	expectWords(t, squeezed(printedBy(s.Env, 0, s.config, "preview")), "by_total (counts 1 row)")
	s.Drain(s.config)
	s.send(s.Transaction(changeOf("d", "orders", 1, ""), changeOf("d", "lines", 10_000, "")),
		s.Transaction(changeOfKey("lines", 20_000, 30_000, `"order":2,"amount":1`)...))
	if log := s.Drain(s.config).Log(); strings.Contains(log, recountWarning) {
		t.Errorf("the table was counted again:\n%s", log)
	}
	s.DB.Expect(`SELECT id, amount, last FROM by_order`, "2|2|30000")
}

func TestAChangeThatFailsARollupsExpressionIsFoundInItsTransaction(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.config += "rollups: [{name: shares, of: orders, create: true, group_by: {share: 6 / total}, columns: {n: count(*)}}]"
	s.send(s.Transaction(slices.Concat(purchase(3, 2), purchase(4, 0), purchase(5, 3))...))
	s.Run(s.config)
	detail := awaitHold(s.Env, "bad_record")
	expectWords(t, detail, "record 0 is bad", "roll-up shares")
	expectWords(t, printedBy(s.Env, 0, s.config, strings.Fields(strings.Split(detail, "`")[1])[1:]...), "division by zero")
	s.Command(s.config, "resolve", "--topic", s.Connector.Topics["orders"].Name, "--partition", "1", "--reject-through", "0", "--execute").
		ExpectExit(0)
	s.DB.Await(`SELECT share, n FROM shares ORDER BY 1`, "2|1", "3|1")
}

func TestARollupCountsWhatATriggerWritesAtTheEndOfATransaction(t *testing.T) {
	t.Parallel()
	// It is deferred only because all of a source transaction's constraints are.
	s := newSourceShop(t, ordersAndLines+`
		CREATE FUNCTION raise() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE lines SET amount = 5 WHERE id = NEW.id; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER raise AFTER INSERT ON lines DEFERRABLE FOR EACH ROW EXECUTE FUNCTION raise()`, "orders", "lines")
	s.send(s.Transaction(purchase(1, 2)...))
	s.Drain(s.config + shopRollups)
	s.DB.Expect(`SELECT id, amount FROM by_order`, "1|10")
}

func TestARollupFollowsRowsThatWaitAtGates(t *testing.T) {
	t.Parallel()
	t.Run("for a parent", func(t *testing.T) {
		t.Parallel()
		env, customers, orders, config := newShop(t)
		orders.Send(`{"customer":1}`, `{"customer":3}`, `{"customer":2}`, `{"customer":3}`)
		customers.Send(`{"id":1}`, `{"id":2,"region":9}`, `{"id":3}`)
		env.Drain(config + "errors: {foreign_key_wait: 0s}\n" +
			"rollups: [{name: buyers, of: orders, create: true, group_by: {id: customer}, columns: {n: count(*)}}]")
		env.DB.Expect(`SELECT id, n FROM buyers ORDER BY 1`, "1|1", "3|2")
	})
	t.Run("for a truncate", func(t *testing.T) {
		t.Parallel()
		env, topic, start := newTruncatedTopic(t)
		later := start.Add(2 * time.Second)
		topic.Produce(changeAt(0, start, 0, 1), changeAt(1, start, 0, 2), changeAt(2, start, 0, 3),
			changeAt(0, start.Add(time.Second), 0, 0), changeAt(1, later, 0, 4), changeAt(2, later, 0, 6))
		env.Drain(truncatingMirror + "\nworkers: 3\nrollups: [{name: r, of: t, create: true, group_by: {odd: id % 2}, columns: {ids: sum(id)}}]")
		env.DB.Expect(`SELECT odd, ids FROM r`, "0|10")
	})
	t.Run("for keys that have moved", func(t *testing.T) {
		t.Parallel()
		env, topic := newUpsertTopic(t, 2)
		var records []broker.Record
		for n := range 10 {
			records = append(records, keyedValues(0, 100, 2, 1+n)...)
		}
		topic.Produce(records...)
		topic.AddPartitions(1)
		topic.Produce(append(keyedValues(0, 90, 3, -1), keyedValues(90, 100, 3, 0)...)...)
		env.Drain(upsertT + "\nworkers: 3\nrollups: [{name: r, of: t, create: true, group_by: {n: n}, columns: {ids: count(*)}}]")
		env.DB.Expect(`SELECT n, ids FROM r`, "-1|90")
	})
}
