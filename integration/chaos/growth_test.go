//go:build long

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/proxy"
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
	t         *testing.T
	random    *rand.Rand
	env       *harness.Env
	topic     *broker.Topic
	server    *postgres.Server
	proxy     *proxy.Proxy
	instances [3]*harness.Process
	// want has the last value of each key that is not deleted.
	want map[int]int
	sent int
}

// TestChaosOfATopicThatGrows goes on for a fifth of -duration, and for three growths at least.
func TestChaosOfATopicThatGrows(t *testing.T) {
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"synchronous_commit": "off", "fsync": "off"}})
	kafka := broker.Dedicated(t, broker.Options{Properties: map[string]string{"group.min.session.timeout.ms": "1000"}})
	r := &growthRun{t: t, random: rand.New(rand.NewPCG(*seed, 0)), env: harness.On(t, db, kafka.Addr), server: server, want: map[int]int{}}
	db.Exec(growthSchema)
	r.proxy, r.topic = proxy.New(t, db.URL), r.env.Topic(2)
	r.env.DatabaseURL = r.proxy.URL
	for i := range r.instances {
		r.start(i)
	}
	db.Exec(`CHECKPOINT`) // A crash may take back records, but not the tables themselves.

	var growths, underBacklog, faults int
	for began := time.Now(); growths < 3 || time.Since(began) < *duration/5; growths++ {
		r.send()
		r.topic.AddPartitions(1 + r.random.IntN(2))
		if r.stored() < r.sent {
			underBacklog++
		}
		before := r.sent
		r.send()
		for range 2 {
			r.strike()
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
	db.Expect(`SELECT count(*) FROM setbacks`, "0")
	db.Expect(`TABLE latest ORDER BY id`, want...)
	fmt.Printf("\nseed %d: %d records, %d faults, and %d growths to %d partitions, %d of them under a backlog\n\n",
		*seed, r.sent, faults, growths, r.topic.Partitions, underBacklog)
	if underBacklog == 0 {
		t.Error("the run proves too little: it needs a backlog")
	}
}

func (r *growthRun) start(i int) {
	r.instances[i] = r.env.Run(fmt.Sprintf(growthConfig, growthRate))
	r.instances[i].AwaitLog("started")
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

func (r *growthRun) strike() {
	sleep(r.t.Context(), time.Duration(r.random.Int64N(int64(time.Second))))
	switch victim := r.random.IntN(len(r.instances)); r.random.IntN(5) {
	case 0:
		r.instances[victim].Kill()
		r.start(victim)
	case 1:
		r.instances[victim].Term()
		r.start(victim)
	case 2:
		r.instances[victim].Stop()
		sleep(r.t.Context(), 4*moment)
		r.instances[victim].Cont()
	case 3:
		r.proxy.Cut()
	case 4:
		r.server.Crash()
		must(r.t, r.server.Start())
	}
}

// stored returns how many records are committed, or 0 if the database does not answer.
func (r *growthRun) stored() (records int) {
	_ = r.env.DB.Pool.QueryRow(r.t.Context(), `SELECT coalesce(sum("offset"), 0)::bigint FROM kafka_offsets`).Scan(&records)
	return records
}

func (r *growthRun) awaitStored(records int) {
	must(r.t, daemon.Await(r.t.Context(), func(context.Context) error {
		if stored := r.stored(); stored < records {
			return fmt.Errorf("%d of %d records are stored", stored, records)
		}
		return nil
	}))
}
