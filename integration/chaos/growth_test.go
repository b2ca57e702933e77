//go:build long

package chaos

import (
	"fmt"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

const (
	growthKeys = 997
	// growthRate is each partition's records a second, and keeps a backlog of some seconds at each growth.
	growthRate = 3000
	// Each value is larger than all that were sent before it, so setbacks has every write that came out of order.
	growthSchema = `
		CREATE TABLE latest (id int PRIMARY KEY, n int);
		CREATE TABLE setbacks (id int, stored int, written int);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO setbacks VALUES (new.id, old.n, new.n); RETURN new; END $$;
		CREATE TRIGGER note BEFORE UPDATE ON latest FOR EACH ROW WHEN (new.n < old.n) EXECUTE FUNCTION note()`
	growthConfig = `
kafka: {assignment: group, max_rate_per_partition: %d, properties: {session.timeout.ms: "3000"}}
workers: 2
tables: [{name: latest, mode: upsert}]`
)

// A growthRun sends values and tombstones by key to a topic that keeps gaining partitions.
type growthRun struct {
	*trio
	topic *broker.Topic
	// want has the last value of each key that is not deleted.
	want map[int]int
	sent int
}

// TestChaosOfATopicThatGrows goes on for -side-duration, and for three growths at least.
func TestChaosOfATopicThatGrows(t *testing.T) {
	r := &growthRun{trio: newTrio(t, growthSchema), want: map[int]int{}}
	r.topic = r.env.Topic(2)
	r.startAll(fmt.Sprintf(growthConfig, growthRate))

	var growths, underBacklog, faults int
	for began := time.Now(); growths < 3 || time.Since(began) < *sideDuration; growths++ {
		r.send()
		r.topic.AddPartitions(1 + r.random.IntN(2))
		if r.stored() < r.sent {
			underBacklog++
		}
		before := r.sent
		r.send()
		for range 2 {
			r.strike(r.random.IntN(len(r.instances)))
			faults++
		}
		r.awaitStored(before)
	}
	r.awaitStored(r.sent)

	var want []string
	for id := range growthKeys {
		if n, exists := r.want[id]; exists {
			want = append(want, fmt.Sprintf("%d|%d", id, n))
		}
	}
	r.env.DB.Expect(`SELECT count(*) FROM setbacks`, "0")
	r.env.DB.Expect(`TABLE latest ORDER BY id`, want...)
	fmt.Printf("\nseed %d: %d records, %d faults, and %d growths to %d partitions, %d of them under a backlog\n\n",
		*seed, r.sent, faults, growths, r.topic.Partitions, underBacklog)
	if underBacklog == 0 {
		t.Error("the run proves too little: it needs a backlog")
	}
}

// send sends two seconds' worth of one partition's keys, so that the partition lags, and then some of all keys.
func (r *growthRun) send() {
	count := r.topic.Partitions
	busy := r.random.IntN(count)
	var records []broker.Record
	for i := range 2*growthRate + growthKeys/2 {
		id := r.random.IntN(growthKeys)
		if i < 2*growthRate {
			id = busy + count*r.random.IntN(growthKeys/count)
		}
		r.sent++
		rec := broker.Record{Partition: int32(id % count), Key: fmt.Append(nil, id)}
		delete(r.want, id)
		if r.random.IntN(10) > 0 {
			rec.Value, r.want[id] = fmt.Appendf(nil, `{"id":%d,"n":%d}`, id, r.sent), r.sent
		}
		records = append(records, rec)
	}
	r.topic.Produce(records...)
}
