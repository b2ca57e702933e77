package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

const (
	rolledUpSchema = `
		CREATE TABLE orders (id int PRIMARY KEY, version int, country text, status text, amount numeric(8,2) CHECK (amount >= 0),
			buyer int, at timestamptz);
		CREATE TABLE events (event int, country text, amount numeric);
		CREATE TABLE firsts (event int PRIMARY KEY, country text, amount numeric)`
	rolledUp = `
errors: {max_bad: {records: 1000000}}
tables:
  - {name: orders, mode: upsert, version: version, exclude: [event]}
  - {name: events, unknown_fields: ignore}
  - {name: firsts, on_conflict: ignore, unknown_fields: ignore}
rollups:
  - name: revenue
    of: orders
    create: true
    where: status <> 'test'
    group_by: {country: country, hour: "date_trunc('hour', at)"}
    columns: {n: count(*), total: sum(amount), mean: avg(amount), low: min(amount), high: max(at), buyers: count(distinct buyer)}
  - {name: by_buyer, of: orders, create: true, group_by: {buyer: buyer}, columns: {paid: count(amount) FILTER (WHERE status = 'paid')}}
  - {name: all_events, of: events, create: true, group_by: {country: country}, columns: {n: count(*), total: sum(amount)}}
  - {name: first_events, of: firsts, create: true, group_by: {country: country}, columns: {n: count(*), total: sum(amount)}}
`
)

// differing is a query of the rows that only one of two has.
func differing(a, b string) string {
	return fmt.Sprintf(`SELECT x::text FROM ((%s EXCEPT ALL %s) UNION ALL (%[2]s EXCEPT ALL %[1]s)) x`, a, b)
}

var wrongGroups = strings.Join([]string{
	differing(`SELECT country, hour, n, total, mean, low, high, buyers FROM revenue`, `
		SELECT country, date_trunc('hour', at), count(*), sum(amount), avg(amount), min(amount), max(at), count(DISTINCT buyer)
		FROM orders WHERE status <> 'test' GROUP BY 1, 2`),
	differing(`TABLE by_buyer`, `SELECT buyer, count(amount) FILTER (WHERE status = 'paid') FROM orders GROUP BY 1`),
	differing(`TABLE all_events`, `SELECT country, count(*), sum(amount) FROM events GROUP BY 1`),
	differing(`TABLE first_events`, `SELECT country, count(*), sum(amount) FROM firsts GROUP BY 1`),
}, " UNION ALL ")

// randomChange returns a sparse write of a random version, a delete, or a bad record. If strays is set, a key may come on any partition.
func randomChange(random *rand.Rand, partitions int, strays bool) broker.Record {
	id := random.IntN(150)
	change := broker.Record{Partition: int32(id % partitions), Key: fmt.Append(nil, id)}
	if strays {
		change.Partition = random.Int32N(int32(partitions))
	}
	if random.IntN(8) == 0 {
		return change
	}
	change.Value = fmt.Appendf(nil, `{"id":%d,"version":%d,"event":%d`, id, random.IntN(100), random.IntN(3000))
	for _, field := range [][2]string{
		{"country", fmt.Sprintf(`"c%d"`, random.IntN(4))},
		{"status", []string{`"new"`, `"paid"`, `"paid"`, `"test"`}[random.IntN(4)]},
		{"amount", fmt.Sprint(random.IntN(60)-1, ".05")},
		{"buyer", fmt.Sprint(random.IntN(12))},
		{"at", fmt.Sprintf(`"2026-01-01T%02d:%02d:00Z"`, random.IntN(3), random.IntN(60))},
	} {
		if roll := random.IntN(10); roll == 0 {
			change.Value = fmt.Appendf(change.Value, `,%q:null`, field[0])
		} else if roll > 2 {
			change.Value = fmt.Appendf(change.Value, `,%q:%s`, field[0], field[1])
		}
	}
	if random.IntN(100) > 0 {
		change.Value = append(change.Value, '}')
	}
	return change
}

const storedOffsets = `SELECT sum("offset") FROM kafka_offsets`

// readWithoutPause fails the test if a query ever has a row. stop returns how often it ran.
func readWithoutPause(t *testing.T, env *harness.Env, query string) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	reads := 0
	reader.Go(func() {
		for ; ctx.Err() == nil; reads++ {
			if wrong, err := postgres.Rows(context.WithoutCancel(ctx), env.DB.Pool, query); err != nil || len(wrong) > 0 {
				t.Errorf("read %d finds these rows on one side only: %q, %v", reads, wrong, err)
				return
			}
		}
	})
	t.Cleanup(reader.Wait)
	return func() int {
		cancel()
		reader.Wait()
		return reads
	}
}

func TestEveryReadFindsEachRollupEqualToItsGroupBy(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			rollUpThroughKills(t, harness.New(t), seed, 3)
		})
	}
}

// rollUpThroughKills kills an instance of several workers in each round, while a reader compares without a pause.
func rollUpThroughKills(t *testing.T, env *harness.Env, seed uint64, rounds int) {
	const partitions, perRound = 6, 500
	env.DB.Exec(rolledUpSchema)
	topic := env.Topic(partitions)
	env.Drain(rolledUp)
	stopReading := readWithoutPause(t, env, wrongGroups)

	random := rand.New(rand.NewPCG(seed, 17))
	var sent, unfinished int64
	for range rounds {
		var changes []broker.Record
		for len(changes) < perRound {
			changes = append(changes, randomChange(random, partitions, seed%2 == 1))
			if random.IntN(10) == 0 {
				changes = append(changes, changes[random.IntN(len(changes))])
			}
		}
		topic.Produce(changes...)
		moment := sent + 1 + random.Int64N(perRound*3/4)
		sent += int64(len(changes))
		victim := env.Run(rolledUp + fmt.Sprintf("workers: %d\nbatch: {max_records: %d}", 2+random.IntN(3), 1+random.IntN(1<<random.IntN(8))+3))
		env.DB.Await(fmt.Sprintf(`SELECT (%s) >= %d`, storedOffsets, moment), "t")
		victim.Kill()
		if env.DB.Int(storedOffsets) < sent {
			unfinished++
		}
	}
	env.Drain(rolledUp + "workers: 3")
	t.Logf("%d records, %d reads; %d of %d kills left records unwritten", sent, stopReading(), unfinished, rounds)

	env.DB.Expect(wrongGroups)
	env.DB.Expect(`SELECT sum("offset"), sum(rejected) > 0, (SELECT count(*) > 5 FROM revenue) FROM kafka_offsets`, fmt.Sprint(sent, "|t|t"))
}
