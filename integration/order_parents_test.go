package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

const treeTable = `CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)`

// newShop returns the topics of customers, each of a region, and of their orders, and the entries for them.
func newShop(t *testing.T) (env *harness.Env, customers, orders *broker.Topic, config string) {
	env = harness.New(t)
	env.DB.Exec(`CREATE TABLE regions (id int PRIMARY KEY); CREATE TABLE customers (id int PRIMARY KEY, region int REFERENCES regions);
		CREATE TABLE orders (customer int REFERENCES customers)`)
	customers, orders = env.Topic(1), env.Topic(1)
	config = fmt.Sprintf("tables: [{name: customers, topics: [%s]}, {name: orders, topics: [%s]}]\n", customers.Name, orders.Name)
	return env, customers, orders, config
}

func TestAChildOutwaitsTheOrphansAheadOfItsParent(t *testing.T) {
	t.Parallel()
	env, customers, orders, config := newShop(t)
	orders.Send(`{"customer":3}`)
	customers.Send(`{"id":1,"region":9}`, `{"id":2,"region":9}`, `{"id":3}`)
	env.Drain(config + "errors: {foreign_key_wait: 500ms}")
	env.DB.Expect(`SELECT customer, (SELECT count(*) FROM kafka_dead_letters) FROM orders`, "3|2")
}

func TestAChildOutwaitsItsParentsBacklog(t *testing.T) {
	t.Parallel()
	env, customers, orders, config := newShop(t)
	for id := range 30 {
		customers.Send(fmt.Sprintf(`{"id":%d}`, id))
	}
	orders.Send(`{"customer":29}`, `{"customer":30}`)
	env.Drain(config + "errors: {foreign_key_wait: 0s}\nkafka: {max_rate_per_partition: 10}")
	env.DB.Expect(`SELECT customer, (SELECT count(*) FROM kafka_dead_letters) FROM orders`, "29|1")
}

func TestAChildOfAHeldPartitionIsHeldUntilThatGoesOn(t *testing.T) {
	t.Parallel()
	env, customers, orders, config := newShop(t)
	customers.Send(`bad`, `{"id":1}`)
	orders.Send(`{"customer":1}`)
	env.Run(config+"errors: {foreign_key_wait: 0s, on_bad_record: hold}", "--until", "latest").ExpectExit(exitHeld).
		AwaitLog("behind_hold", "waits for "+customers.Name+"/0")
	env.Drain(config + "errors: {foreign_key_wait: 0s}")
	env.DB.Expect(`TABLE orders`, "1")
}

func TestAParentsDeleteOutwaitsThatOfItsChild(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, n int REFERENCES parent);
		INSERT INTO parent VALUES (1); INSERT INTO t SELECT generate_series(0, 19), 1`)
	parents, children := env.Topic(1), env.Topic(1)
	children.Produce(keyedValues(0, 20, 1, 0)...)
	parents.Produce(keyedValues(1, 2, 1, 0)...)
	env.Drain(fmt.Sprintf(`{errors: {foreign_key_wait: 0s}, kafka: {start: earliest, max_rate_per_partition: 10},
		tables: [{name: parent, mode: upsert, topics: [%s]}, {name: t, mode: upsert, topics: [%s]}]}`, parents.Name, children.Name))
	env.DB.Expect(`SELECT count(*) FROM parent`, "0")
}

func TestACycleOfWaitsCostsOneDeadLetter(t *testing.T) {
	t.Parallel()
	for name, readers := range map[string][]string{"across workers": {"0, 1"}, "across instances": {"0", "1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const config = "tables: [{name: t}]\nworkers: 2\nerrors: {foreign_key_wait: 500ms}"
			env := harness.New(t)
			env.DB.Exec(treeTable)
			topic := env.Topic(2)
			for _, partitions := range readers {
				env.Run(fmt.Sprintf("%s\nkafka: {partitions: {%s: [%s]}}", config, topic.Name, partitions)).AwaitLog("claimed")
			}
			sent := time.Now()
			topic.Produce(
				broker.Record{Partition: 1, Timestamp: sent, Value: []byte(`{"id":2,"parent":10}`)},
				broker.Record{Partition: 0, Timestamp: sent.Add(time.Millisecond), Value: []byte(`{"id":1,"parent":20}`)},
				broker.Record{Partition: 0, Value: []byte(`{"id":10}`)},
				broker.Record{Partition: 1, Value: []byte(`{"id":20}`)})
			env.DB.Await(`SELECT sum("offset") FROM kafka_offsets`, "4")
			env.DB.Expect(`SELECT partition, "offset" FROM kafka_dead_letters`, "1|0")
			printedBy(env, 0, config, "dead-letters", "retry", "--all")
			env.DB.Expect(`SELECT count(*) FROM t`, "4")
		})
	}
}

func TestOrphansThatAreInKafkaShareOneWait(t *testing.T) {
	t.Parallel()
	env, _, orders, config := newShop(t)
	env.DB.Exec(`INSERT INTO customers VALUES (1)`)
	var values []string
	for n := range 10000 {
		values = append(values, fmt.Sprintf(`{"customer":%d}`, min(n%100, 1)))
	}
	orders.Send(values...)
	lockstep := env.Run(withHTTP + config + "errors: {foreign_key_wait: 1s}\nkafka: {start: earliest}")
	env.DB.Await(`SELECT sum(applied), sum(rejected) FROM kafka_offsets`, "9900|100")
	awaitServed(t, lockstep).await("/metrics", 200, "lockstep_holds_total{reason=\"foreign_key_wait\"} 1\n")
}

// sendTree sends rows whose parents are among the few before them, but for an orphan after each so many.
func sendTree(topic *broker.Topic, rows, orphanEvery int) {
	random := rand.New(rand.NewPCG(1, 2))
	records := broker.Values(0, `{"id":0}`)
	for id := 1; id < rows; id++ {
		values := []string{fmt.Sprintf(`{"id":%d,"parent":%d}`, id, max(0, id-1-random.IntN(50)))}
		if id%orphanEvery == 0 {
			values = append(values, fmt.Sprintf(`{"id":%d,"parent":-1}`, rows+id))
		}
		records = append(records, broker.Values(random.Int32N(int32(topic.Partitions)), values...)...)
	}
	topic.Produce(records...)
}

func TestATreeOnManyPartitionsTakesFewTransactions(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"insert", "upsert"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			const rows = 30000
			env := harness.New(t)
			env.DB.Exec(treeTable)
			sendTree(env.Topic(6), rows, rows)
			env.Drain("workers: 3\ntables: [{name: t, mode: " + mode + "}]")
			// Were each partition to stop at each parent of another's, a transaction would have about five rows.
			env.DB.Expect(`SELECT count(*), count(DISTINCT xmin::text) < 600 FROM t`, fmt.Sprint(rows, "|t"))
		})
	}
}

func TestOnlyTheOrphansOfATreeOnManyPartitionsAreRejected(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(treeTable)
	sendTree(env.Topic(4), 2000, 100)
	env.Drain("workers: 2\ntables: [{name: t}]\nerrors: {foreign_key_wait: 0s}")
	env.DB.Expect(`SELECT count(*), (SELECT count(*) FROM kafka_dead_letters) FROM t`, "2000|19")
}
