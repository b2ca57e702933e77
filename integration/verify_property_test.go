package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/connector"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/internal/replay"
)

const (
	exitDiffers = 4
	exitPartial = 5
)

// A tableKind is one way to write the records {id, account, amount, seq}. Each has an account and an amount.
type tableKind struct {
	name, columns, entry string
	keyless              bool
}

var tableKinds = []tableKind{
	{"log", "serial bigserial PRIMARY KEY, id int, account int, amount numeric CHECK (amount < 990), at timestamptz DEFAULT now()",
		"mode: insert", true},
	{"latest", "account int PRIMARY KEY, amount numeric, seq int", "mode: upsert, key: [account]", false},
	{"totals", "account int PRIMARY KEY, amount numeric, n bigint, largest numeric, share float8",
		"mode: aggregate, key: [account], columns: {largest: value.amount, share: value.amount / 7}, " +
			"aggregate: {n: count, amount: sum, largest: max, share: sum}", false},
	{"first", "id int PRIMARY KEY, account int, amount numeric", "mode: insert, on_conflict: ignore", false},
	{"versioned", "account int PRIMARY KEY, amount numeric, seq int", "mode: upsert, key: [account], version: seq", false},
	{"scripted", "account int PRIMARY KEY, amount numeric", "mode: sql, input: {account: int, amount: numeric}, " +
		"sql: 'INSERT INTO scripted SELECT account, sum(amount) FROM batch GROUP BY 1 " +
		"ON CONFLICT (account) DO UPDATE SET amount = scripted.amount + excluded.amount'", false},
	{"open", "account int PRIMARY KEY, amount numeric", "mode: upsert, key: [account], delete_when: value.amount < -900", false},
	{"amended", "account int PRIMARY KEY, amount numeric, seq int", "mode: insert, on_conflict: ignore, fields: none, columns: {account: value.account}}, " +
		"{name: amended, unknown_fields: ignore, mode: update, key: [account]", false},
}

// A transfers sends random records, of which some are bad. An id stays in its account.
type transfers struct {
	t      *testing.T
	random *rand.Rand
	// An account stays in its partition of topic. If there is a source instead, only its transactions give an account's order.
	topic  *broker.Topic
	source *connector.Connector
	sent   int
}

func (s *transfers) next() (id, account int, fields string) {
	s.sent++
	account = s.random.IntN(40)
	amount := fmt.Sprintf("%d.%02d", s.random.IntN(2000)-1000, s.random.IntN(100))
	if s.random.IntN(50) == 0 {
		amount = `"much"`
	}
	return account + 100*s.random.IntN(20), account, fmt.Sprintf(`"account":%d,"amount":%s,"seq":%d`, account, amount, s.random.IntN(s.sent))
}

func (s *transfers) send(n int) {
	if s.source != nil {
		// Debezium often crashes, and sends some again.
		records := s.transactions(n)
		s.sendChanges(slices.Concat(records[:s.random.IntN(len(records))], records))
		return
	}
	records := make([]broker.Record, n)
	for i := range records {
		id, account, fields := s.next()
		records[i] = broker.Record{Partition: int32(account % s.topic.Partitions), Value: fmt.Appendf(nil, `{"id":%d,%s}`, id, fields)}
	}
	s.topic.Produce(records...)
}

// transactions returns the records of some that have n changes in all.
func (s *transfers) transactions(n int) (records []*kgo.Record) {
	for n > 0 {
		changes := make([]connector.Change, 1+s.random.IntN(min(n, 8)))
		for i := range changes {
			id, _, fields := s.next()
			changes[i] = connector.Change{Table: "transfers", Op: "c", ID: id, Fields: fields}
		}
		records, n = append(records, s.source.Transaction(changes...)...), n-len(changes)
	}
	return records
}

func (s *transfers) sendChanges(records []*kgo.Record) {
	expectNoError(s.t, s.source.Send(s.t.Context(), slices.Values(records)))
}

// skip moves the group past some records. It cuts a source's transaction, of which the END is skipped and a change is not.
func (s *transfers) skip(env *harness.Env, config string) {
	s.send(100)
	if s.source != nil {
		records := s.transactions(10)
		last := records[len(records)-2]
		s.sendChanges(slices.Delete(records, len(records)-2, len(records)-1))
		defer s.sendChanges([]*kgo.Record{last})
	}
	env.Command(config, "offsets", "set", "--to", "latest", "--execute").ExpectExit(0)
}

// awaitEnds waits until the group has read all that was sent.
func (s *transfers) awaitEnds(env *harness.Env) {
	topics := []*broker.Topic{s.topic}
	if s.source != nil {
		topics = slices.Collect(maps.Values(s.source.Topics))
	}
	for _, topic := range topics {
		awaitEnds(env, topic)
	}
}

// during sends records for as long as a command runs, and returns its exit code.
func (s *transfers) during(command *harness.Process) int {
	for pace := time.Tick(50 * time.Millisecond); command.Running(); <-pace {
		s.send(20)
	}
	return command.Wait()
}

// plant spoils a table in one way, and returns the rows that are then missing, extra, doubled and different.
func (k tableKind) plant(env *harness.Env, fault int) [4]int64 {
	nth := func(n int) string {
		return fmt.Sprintf(`ctid = (SELECT ctid FROM %s ORDER BY account, amount OFFSET %d LIMIT 1)`, k.name, n)
	}
	changed := func(n int64) [4]int64 {
		if k.keyless {
			return [4]int64{n, n, 0, 0}
		}
		return [4]int64{0, 0, 0, n}
	}
	switch {
	case fault == 0:
		env.DB.Exec(`DELETE FROM ` + k.name + ` WHERE ` + nth(3))
		return [4]int64{1, 0, 0, 0}
	case fault == 1 && k.keyless:
		env.DB.Exec(`INSERT INTO log (id, account, amount) SELECT id, account, amount FROM log WHERE ` + nth(3))
		return [4]int64{0, 0, 1, 0}
	case fault == 1:
		env.DB.Exec(`INSERT INTO ` + k.name + ` SELECT (jsonb_populate_record(t, '{"id": -1, "account": -1}')).* FROM ` + k.name + ` t LIMIT 1`)
		return [4]int64{0, 1, 0, 0}
	case fault == 2:
		env.DB.Exec(`UPDATE ` + k.name + ` SET amount = -amount WHERE ctid = (SELECT ctid FROM ` + k.name + ` WHERE amount > 0 LIMIT 1)`)
		return changed(1)
	}
	env.DB.Exec(`UPDATE ` + k.name + ` SET amount = amount + CASE WHEN ` + nth(0) + ` THEN 0.001 ELSE -0.001 END WHERE ` + nth(0) + ` OR ` + nth(5))
	return changed(2)
}

func countsOf(t replay.Table) [4]int64 {
	return [4]int64{t.Missing.Count, t.Extra.Count, t.Doubled.Count, t.Different.Count}
}

// awaitEnds waits until the group has read all of a topic.
func awaitEnds(env *harness.Env, topic *broker.Topic) {
	env.DB.Await(`SELECT array_agg("offset" ORDER BY partition)::text FROM kafka_offsets WHERE topic = '`+topic.Name+`'`,
		"{"+strings.Trim(strings.ReplaceAll(fmt.Sprint(topic.Ends()), " ", ","), "[]")+"}")
}

func TestVerifyFindsExactlyThePlantedFaultsAndRebuildMendsThem(t *testing.T) {
	verifyRandomPipelines(t, 1, 8)
}

func verifyRandomPipelines(t *testing.T, seeds ...uint64) {
	t.Parallel()
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			verifyRandomPipeline(t, seed)
		})
	}
}

func verifyRandomPipeline(t *testing.T, seed uint64) {
	random, env := rand.New(rand.NewPCG(seed, 0)), harness.New(t)
	if seed%3 == 1 {
		env.DatabaseURL = pgbouncer.New(t, env.DB.URL)
	}
	// Any four seeds in a row meet every kind and every fault, and any twenty do so with and without source transactions.
	kinds := slices.Clone(tableKinds[2*seed%8:][:2])
	if other := tableKinds[random.IntN(len(tableKinds))]; !slices.Contains(kinds, other) {
		kinds = append(kinds, other)
	}
	var entries []string
	for _, k := range kinds {
		env.DB.Exec(`CREATE TABLE ` + k.name + ` (` + k.columns + `)`)
		entries = append(entries, "{name: "+k.name+", unknown_fields: ignore, "+k.entry+"}")
	}
	config := fmt.Sprintf("batch: {interval: 10ms, max_records: %d}\ntables: [%s]", 50+random.IntN(500), strings.Join(entries, ", "))
	load := &transfers{t: t, random: random}
	if seed%5 < 3 {
		load.topic = env.Topic(1 + random.IntN(3))
	} else {
		load.source = connector.New(t, env.Brokers, 3, "transfers")
		config += fmt.Sprintf("\nkafka: {topics: [%s], transaction_topic: %s}\nformat: {envelope: debezium}\nerrors: {on_bad_record: dead_letter}",
			load.source.Topics["transfers"].Name, load.source.Topics[connector.Markers].Name)
	}
	load.send(500)
	env.Drain(config)
	load.skip(env, config)
	env.Command(config, "dead-letters", "discard", env.DB.Text(`SELECT min(id) FROM kafka_dead_letters`), "--execute").ExpectExit(0)

	env.Run(config).AwaitLog("claimed")
	expectEqual := func(when string) {
		if command := env.Command(config, "verify"); load.during(command) != 0 {
			t.Fatalf("%s:\n%s", when, command.Stdout())
		}
	}
	expectEqual("untouched")

	load.awaitEnds(env)
	planted := map[string][4]int64{}
	for i, k := range kinds {
		planted["public."+k.name] = k.plant(env, (int(seed)+int(seed/4)+i)%4)
	}
	for _, table := range reportOf[replay.Report](t, env, exitDiffers, config, "verify").Tables {
		if got := countsOf(table); got != planted[table.Name] || table.Unconfirmed.Count > 0 || table.Unchecked != nil {
			t.Errorf("planted %v, and verify found %+v", planted[table.Name], table)
		}
		delete(planted, table.Name)
	}
	if len(planted) > 0 {
		t.Errorf("verify left out %v", planted)
	}
	for _, k := range kinds {
		if command := env.Command(config, "rebuild", "--table", k.name, "--delete-extra", "--execute"); load.during(command) != 0 {
			t.Fatalf("rebuilding %s:\n%s", k.name, command.Stdout())
		}
	}
	expectEqual("rebuilt")
	env.DB.Expect(`SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'lockstep%'`, "0")
}
