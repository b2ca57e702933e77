package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	moveThroughKills(t, 60_000, 6)
}

// moveThroughKills sends the orders in slices, and kills Lockstep at a random
// moment of its work on each.
func moveThroughKills(t *testing.T, records, kills int64) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE orders (` + orders.Columns + `, part int, place bigint, arrival bigserial)`)
	topic := env.Topic(orders.Partitions)
	const config = `tables: [{name: orders, columns: {part: partition, place: offset}}]`
	env.Drain(config)
	random := rand.New(rand.NewPCG(1, 2))
	slice, unfinished := records/kills, 0
	for kill := range kills {
		expectNoError(t, topic.Client.Produce(topic.Name, func(yield func(broker.Record) bool) {
			for n := kill*slice + 1; n <= (kill+1)*slice && yield(orders.New(n).Record()); n++ {
			}
		}))
		const stored = `SELECT sum("offset") FROM kafka_offsets`
		// The sequence moves inside transactions, so this strikes in mid-write.
		moment := env.DB.Int(`SELECT last_value FROM orders_arrival_seq`) + 1 + random.Int64N(slice*9/10)
		victim := env.Run(config)
		for deadline := time.Now().Add(2 * time.Minute); env.DB.Int(`SELECT last_value FROM orders_arrival_seq`) < moment; {
			if time.Now().After(deadline) {
				t.Fatal("no rows flow after the restart")
			}
		}
		victim.Kill()
		if env.DB.Int(stored) < (kill+1)*slice {
			unfinished++
		}
	}
	env.Drain(config)
	t.Logf("%d of %d kills left records unwritten", unfinished, kills)

	var cents int64
	for n := range records {
		cents += orders.New(n + 1).Cents
	}
	env.DB.Expect(`SELECT count(*), count(DISTINCT id), min(id), max(id), (sum(amount) * 100)::bigint FROM orders`, fmt.Sprintf("%d|%[1]d|1|%[1]d|%d", records, cents))
	env.DB.Expect(`SELECT count(*) FROM (SELECT place, row_number() OVER (PARTITION BY part ORDER BY arrival) - 1 AS rank FROM orders) ranked WHERE place <> rank`, "0")
	env.DB.Expect(`SELECT sum(applied) FROM kafka_offsets`, fmt.Sprint(records))
}

func TestRecordsLandAndARestartGoesOn(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(numbered(0, 1, 100)...)
	first := env.Run(intoL)
	topic.Produce(numbered(1, 101, 200)...)
	awaitOnce(env, 200)
	if code := first.Term(); code != 0 {
		t.Fatalf("SIGTERM gave exit code %d", code)
	}
	env.DB.Expect(`SELECT partition, "offset", applied, owner FROM kafka_offsets ORDER BY 1`, "0|100|100|NULL", "1|100|100|NULL")

	topic.Produce(numbered(0, 201, 300)...)
	env.Drain(intoL)
	awaitOnce(env, 300)
}
