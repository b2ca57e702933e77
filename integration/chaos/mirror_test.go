//go:build long

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/connector"
)

const (
	// A line that is written twice stays twice in journal, and one that is written before its order's last delete is lost.
	mirrorSchema = `
		CREATE TABLE orders (id int PRIMARY KEY, n int);
		CREATE TABLE lines (id int PRIMARY KEY, "order" int NOT NULL REFERENCES orders ON DELETE CASCADE, n int);
		CREATE INDEX ON lines ("order");
		CREATE TABLE journal (id int, n int)`
	mirrorConfig = `
kafka: {topic_pattern: '%s\.public\..*', transaction_topic: %[1]s.transaction}
format: {envelope: debezium}
batch: {max_records: 500}
tables:
  - {name: orders, topics: [%[1]s.public.orders]}
  - {name: lines, topics: [%[1]s.public.lines]}
  - {name: journal, topics: [%[1]s.public.journal], mode: insert}`
	// mirrorSums reads a sums, in one snapshot.
	mirrorSums = `SELECT (SELECT coalesce(sum(id::bigint * n), 0)::bigint FROM orders),
		(SELECT coalesce(sum(id::bigint * n), 0)::bigint FROM lines), count(*), coalesce(sum(n), 0) FROM journal`
	mirrorOrders = 200
	// mostLines is several batches' worth.
	mostLines = 2000
)

// sums stand for a state of the tables. Each row has, as n, the number of the transaction that wrote it.
type sums struct{ orders, lines, journalRows, journal int64 }

// A mirrorRun has a source, in which each transaction replaces an order with its lines, and notes that in a journal.
type mirrorRun struct {
	*trio
	source *connector.Connector
	// written has, for each order, the transaction that made it and its count of lines.
	written map[int]struct{ n, lines int }
	// states has the source's at first, and after each transaction.
	states                []sums
	sent, repeated, large int
}

// TestChaosOfATransactionalMirror goes on for -side-duration, and for ten faults at least.
func TestChaosOfATransactionalMirror(t *testing.T) {
	r := &mirrorRun{trio: newTrio(t, mirrorSchema), written: map[int]struct{ n, lines int }{}, states: []sums{{}}}
	r.source = connector.New(t, r.env.Brokers, 3, "orders", "lines", "journal")
	r.startAll(fmt.Sprintf(mirrorConfig, r.source.Prefix))
	stopReader := r.read()

	faults := 0
	for began := time.Now(); faults < 10 || time.Since(began) < *sideDuration; faults++ {
		before, records := r.sent, r.withCrashes(r.transact(500))
		var sender errgroup.Group
		sender.Go(func() error { return r.send(records) })
		r.strike(r.owner())
		must(t, sender.Wait())
		r.sent += len(records)
		r.awaitStored(before)
	}
	r.awaitStored(r.sent)

	seen, last := stopReader(), r.states[len(r.states)-1]
	r.env.DB.Expect(mirrorSums, fmt.Sprintf("%d|%d|%d|%d", last.orders, last.lines, last.journalRows, last.journal))
	r.env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")
	for state := range seen {
		if int(state.journalRows) >= len(r.states) || r.states[state.journalRows] != state {
			t.Errorf("a reader saw %+v, which the source never had", state)
		}
	}
	fmt.Printf("\nseed %d: %d transactions, %d of them larger than a batch; %d records, %d of them repeats; %d faults; %d states read\n\n",
		*seed, len(r.states)-1, r.large, r.sent, r.repeated, faults, len(seen))
	if r.large == 0 || r.repeated == 0 || len(seen) < faults {
		t.Error("the run proves too little: it needs large transactions, repeats and reads")
	}
}

// transact returns the records of the source's next transactions.
func (r *mirrorRun) transact(count int) (records []*kgo.Record) {
	for range count {
		n, state, id := len(r.states), r.states[len(r.states)-1], 1+r.random.IntN(mirrorOrders)
		var changes []connector.Change
		change := func(op string, n, lines int, sign int64) {
			changes = append(changes, connector.Change{Table: "orders", Op: op, ID: id, Fields: fmt.Sprintf(`"n":%d`, n)})
			state.orders += sign * int64(id*n)
			for line := id * mostLines; line < id*mostLines+lines; line++ {
				changes = append(changes, connector.Change{Table: "lines", Op: op, ID: line, Fields: fmt.Sprintf(`"order":%d,"n":%d`, id, n)})
				state.lines += sign * int64(line*n)
			}
		}
		if old, exists := r.written[id]; exists {
			change("d", old.n, old.lines, -1)
		}
		lines := r.random.IntN(4)
		if r.random.IntN(250) == 0 {
			lines, r.large = mostLines, r.large+1
		}
		change("c", n, lines, 1)
		changes = append(changes, connector.Change{Table: "journal", Op: "c", ID: n, Fields: fmt.Sprintf(`"n":%d`, n)})
		state.journalRows, state.journal = state.journalRows+1, state.journal+int64(n)
		r.written[id], r.states = struct{ n, lines int }{n, lines}, append(r.states, state)
		records = append(records, r.source.Transaction(changes...)...)
	}
	return records
}

// withCrashes returns what Kafka gets if Connect crashes: each partition has another part of what was in flight, and then all comes again.
func (r *mirrorRun) withCrashes(records []*kgo.Record) (sent []*kgo.Record) {
	type partition struct {
		topic  string
		number int32
	}
	for range r.random.IntN(3) {
		crash := 1 + r.random.IntN(len(records))
		acknowledged, lost := r.random.IntN(crash), map[partition]bool{}
		for i, record := range records[:crash] {
			to := partition{record.Topic, record.Partition}
			if lost[to] = lost[to] || i >= acknowledged && r.random.IntN(200) == 0; !lost[to] {
				sent = append(sent, record)
			}
		}
		stored := r.random.IntN(acknowledged + 1)
		records, r.repeated = records[stored:], r.repeated-stored
	}
	r.repeated += len(sent)
	return append(sent, records...)
}

// send takes about a second, so that a fault meets transactions which Kafka has only in part.
func (r *mirrorRun) send(records []*kgo.Record) error {
	const instalments = 20
	for part := range slices.Chunk(records, 1+len(records)/instalments) {
		if err := r.source.Send(r.t.Context(), slices.Values(part)); err != nil {
			return err
		}
		sleep(r.t.Context(), time.Second/instalments)
	}
	return nil
}

// owner returns the instance that has the partitions, or else the first.
func (r *mirrorRun) owner() int {
	var name string
	_ = r.env.DB.Pool.QueryRow(r.t.Context(), `SELECT instance FROM lockstep_leases l JOIN kafka_offsets o USING (owner) LIMIT 1`).Scan(&name)
	return max(0, slices.IndexFunc(r.instances[:], func(p *harness.Process) bool { return strings.HasSuffix(name, fmt.Sprint(":", p.PID())) }))
}

// read gathers the states that a reader sees, until it is stopped.
func (r *mirrorRun) read() (stop func() map[sums]bool) {
	ctx, cancel := context.WithCancel(r.t.Context())
	seen, done := map[sums]bool{}, make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, 10*time.Millisecond) {
			var s sums
			if r.env.DB.Pool.QueryRow(ctx, mirrorSums).Scan(&s.orders, &s.lines, &s.journalRows, &s.journal) == nil {
				seen[s] = true
			}
		}
	}()
	return func() map[sums]bool {
		cancel()
		<-done
		return seen
	}
}
