package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/replay"
)

const (
	salesTable      = `CREATE TABLE sales (id int PRIMARY KEY, shop text, amount int CHECK (amount > 0));`
	intoRolledSales = "tables: [{name: sales, mode: upsert}]\n"
	byShop          = "rollups: [{name: by_shop, of: sales, create: true, group_by: {shop: shop}, " +
		"columns: {n: count(*), total: sum(amount)}}]\n"
	shopTotals = `SELECT shop, n, total FROM by_shop ORDER BY 1`
)

func sale(id int, shop string, amount int) string {
	return fmt.Sprintf(`{"id":%d,"shop":%q,"amount":%d}`, id, shop, amount)
}

// newSales returns an environment whose roll-up has a|2|3 and b|1|4.
func newSales(t *testing.T) (*harness.Env, *broker.Topic) {
	env := harness.New(t)
	env.DB.Exec(salesTable)
	topic := env.Topic(1)
	topic.Send(sale(1, "a", 1), sale(2, "a", 2), sale(3, "b", 4))
	env.Drain(intoRolledSales + byShop)
	env.DB.Expect(shopTotals, "a|2|3", "b|1|4")
	return env, topic
}

func TestTheManualsRollupIsCheckedPreviewedAndKept(t *testing.T) {
	t.Parallel()
	config := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(shipped(t, "docs/rollups.md"))[1]
	env := harness.New(t)
	env.DB.Exec(`
		CREATE TABLE orders (id int PRIMARY KEY, status text, country text, created_at timestamptz, amount numeric(8,2), user_id int);
		INSERT INTO orders VALUES (1, 'new', 'DE', '2026-01-01 10:20Z', 10, 7), (2, 'new', 'DE', '2026-01-01 10:40Z', 30, 7)`)
	env.Topic(1).Send(`{"id":2,"country":"FR"}`, `{"id":3,"status":"test","country":"DE","amount":1}`)

	const index = "CREATE INDEX ON public.orders (country, created_at);"
	expectWords(t, printedBy(env, 0, config, "check"), "roll-ups", "minimum or maximum goes", index)
	env.DB.Exec(index)
	if printed := printedBy(env, 0, config, "check"); strings.Contains(printed, "CREATE INDEX") || !strings.Contains(printed, "revenue of orders") {
		t.Errorf("with the index, check prints:\n%s", printed)
	}
	expectWords(t, squeezed(printedBy(env, 0, config, "preview")),
		"revenue (takes back 1 row) country DE hour 2026-01-01 10:00:00+00 buyers 7 largest 30.00", "revenue (counts 1 row) country FR")
	env.DB.Expect(`SELECT to_regclass('revenue'), to_regclass('lockstep_groups')`, "NULL|NULL")

	env.Drain(config)
	env.DB.Expect(`SELECT country, hour, orders, revenue, mean::int, largest, buyers FROM revenue ORDER BY 1`,
		"DE|2026-01-01 10:00:00+00|1|10.00|10|10.00|1", "FR|2026-01-01 10:00:00+00|1|30.00|30|30.00|1")
}

func TestARollupThatCouldFallBehindIsRefused(t *testing.T) {
	t.Parallel()
	env, _ := newSales(t)
	env.DB.Exec(`CREATE TABLE other (id int)`)
	for config, want := range map[string]string{
		`tables: [{name: sales, mode: sql, sql: DELETE FROM sales, input: {id: int}}]` + "\n" + byShop: "in mode sql",
		intoRolledSales + strings.Replace(byShop, "of: sales", "of: other", 1):                         "no entry of tables writes public.other",
		"tables: [{name: sales}, {name: by_shop}]\n" + byShop:                                          "give the roll-up a table of its own",
		intoRolledSales + strings.Replace(byShop, "sum(amount)", "sum(amont)", 1):                      `column "amont" does not exist`,
		"group: second\n" + intoRolledSales:                                                            "roll-up by_shop of group " + env.Group,
	} {
		expectWords(t, printedBy(env, exitSetup, config, "check"), want)
		expectWords(t, printedBy(env, exitSetup, config, "run"), want)
	}

	env.Drain(intoRolledSales)
	env.Drain("group: second\n" + intoRolledSales)
	printed := printedBy(env, exitSetup, intoRolledSales+byShop, "run")
	expectWords(t, printed, "group second writes public.sales too")
	env.DB.Exec(regexp.MustCompile(`DELETE FROM .*'`).FindString(printed))
	env.Drain(intoRolledSales + byShop)
}

func TestEveryWriterOfTheGroupKeepsTheNewestRollups(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(salesTable)
	topic := env.Topic(2)
	const shared = "kafka: {assignment: group}\n" + intoRolledSales
	older := env.Run(shared)
	topic.Send(sale(1, "a", 1), sale(2, "a", -2))
	env.DB.Await(`SELECT count(*) FROM kafka_dead_letters`, "1")

	env.Run(shared + byShop)
	env.DB.Await(`SELECT count(DISTINCT owner) FROM kafka_offsets`, "2")
	topic.Produce(append(broker.Values(0, sale(3, "b", 4)), broker.Values(1, sale(4, "b", 8))...)...)
	env.DB.Await(shopTotals, "a|1|1", "b|2|12")
	older.Term()

	env.DB.Exec(`ALTER TABLE sales DROP CONSTRAINT sales_amount_check`)
	printedBy(env, 0, shared, "dead-letters", "retry", "--all", "--overwrite-newer")
	env.DB.Expect(shopTotals, "a|2|-1", "b|2|12")
}

func TestARollupFollowsAMirrorThatIsCreatedAndTruncated(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	topic := env.Topic(1)
	const config = debeziumJSON + "tables: [{name: sales, on_truncate: truncate, create: true, key: [id]}]\n" + byShop
	expectWords(t, printedBy(env, 0, config, "check"), "by_shop (unchecked until sales is created)")
	service := env.Run(config)
	service.AwaitLog("started")
	env.DB.Exec(salesTable)
	topic.Produce(debeziumChange(1, "c", "null", sale(1, "a", 10)), debeziumChange(2, "c", "null", sale(2, "a", 20)),
		debeziumChange(1, "u", "null", sale(1, "b", 15)), debeziumChange(2, "d", `{"id":2}`, "null"), debeziumTombstone(2))
	env.DB.Await(shopTotals, "b|1|15")
	topic.Send(debeziumEnvelope("t", "null", "null"))
	topic.Produce(debeziumChange(3, "c", "null", sale(3, "c", 1)))
	env.DB.Await(shopTotals, "c|1|1")
	if strings.Contains(service.Log(), recountWarning) {
		t.Errorf("a truncate is taken for someone else's change:\n%s", service.Log())
	}
}

func TestVerifyFindsWhatOthersDidToARollupAndRebuildMendsIt(t *testing.T) {
	t.Parallel()
	const config, differs = intoRolledSales + byShop, 4
	env, topic := newSales(t)
	env.Run(config).AwaitLog("claimed")
	if report := reportOf[replay.Report](t, env, 0, config, "verify"); len(report.Tables) != 2 || report.Tables[1].Rows != 2 {
		t.Errorf("verify reports %+v", report)
	}
	expectWords(t, printedBy(env, 5, strings.Replace(config, "sum(amount)", "sum(id)", 1), "verify", "--table", "by_shop"), "no run has filled it")

	env.DB.Exec(`UPDATE by_shop SET total = 9 WHERE shop = 'a'; UPDATE by_shop SET shop = 'z' WHERE shop = 'b'`)
	expectWords(t, printedBy(env, differs, config, "verify", "--table", "public.by_shop"),
		"missing (shop): (b)", "extra (shop): (z)", "different (shop): (a)")
	expectWords(t, printedBy(env, 0, config, "rebuild", "--table", "by_shop"), "insert 1 rows, update 1 and delete 0")
	env.DB.Expect(shopTotals, "a|2|9", "z|1|4")
	printedBy(env, 0, config, "rebuild", "--table", "by_shop", "--execute")
	env.DB.Expect(shopTotals, "a|2|3", "b|1|4", "z|1|4")
	printedBy(env, 0, config, "rebuild", "--table", "by_shop", "--delete-extra", "--execute")

	// The roll-up has counted some of this, and not the rest.
	env.DB.Exec(`UPDATE sales SET shop = 'c' WHERE id = 1; DELETE FROM sales WHERE id = 3; INSERT INTO sales VALUES (9, 'd', 1)`)
	printedBy(env, 0, config, "rebuild", "--table", "by_shop", "--execute")
	env.DB.Exec(`UPDATE sales SET amount = 50 WHERE id = 2`)
	expectWords(t, printedBy(env, differs, config, "verify", "--table", "by_shop"), "different (shop): (a)")
	printedBy(env, 0, config, "rebuild", "--table", "sales", "--delete-extra", "--execute")
	env.DB.Expect(shopTotals, "a|2|3", "b|1|4")
	topic.Send(sale(1, "b", 5))
	env.DB.Await(shopTotals, "a|1|2", "b|2|9")
	printedBy(env, 0, config, "verify")
}

func TestRebuildKeepsInARollupWhatNeitherKafkaNorTheTableHas(t *testing.T) {
	t.Parallel()
	env, topic := newSales(t)
	topic.DeleteRecords(0, 1)
	env.DB.Exec(`DELETE FROM sales WHERE id = 1`)
	const doubled = "tables: [{name: sales, mode: upsert, columns: {amount: value.amount * 2}}]\n" + byShop
	printedBy(env, 0, doubled, "rebuild", "--table", "sales", "--delete-extra", "--execute")
	env.DB.Expect(shopTotals, "a|2|5", "b|1|8")
}
