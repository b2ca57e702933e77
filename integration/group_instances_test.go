package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// A stream is a steady load on every partition of a topic, into the table l.
type stream struct {
	t     *testing.T
	env   *harness.Env
	topic *broker.Topic
	// finish stops the load, and returns how many records it has sent.
	finish func() int
}

const streamTable = "tables: [{name: l, columns: {part: partition}}]\n"

func newStream(t *testing.T, partitions int) *stream {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint, part int, arrival bigserial, at timestamptz DEFAULT clock_timestamp())`)
	s := &stream{t: t, env: env, topic: env.Topic(partitions)}
	stop, sent := make(chan struct{}), make(chan int)
	go func() {
		count := 0
		defer func() { sent <- count }()
		for ticks := time.Tick(25 * time.Millisecond); ; {
			var records []broker.Record
			for partition := range int32(partitions) {
				records = append(records, numbered(partition, count+1, count+5)...)
				count += 5
			}
			if err := s.topic.Client.Produce(s.topic.Name, slices.Values(records)); err != nil {
				t.Error(err)
				return
			}
			select {
			case <-ticks:
			case <-stop:
				return
			}
		}
	}()
	s.finish = sync.OnceValue(func() int { close(stop); return <-sent })
	t.Cleanup(func() { s.finish() })
	return s
}

// awaitOwners waits until exactly these instances share the partitions, and every partition moves.
func (s *stream) awaitOwners(instances ...*harness.Process) {
	s.t.Helper()
	var pids []string
	for _, instance := range instances {
		pids = append(pids, fmt.Sprint(instance.PID()))
	}
	slices.Sort(pids)
	s.env.DB.Await(`SELECT DISTINCT split_part(instance, ':', 2) COLLATE "C" FROM kafka_offsets LEFT JOIN lockstep_leases USING (owner) ORDER BY 1`, pids...)
	last := s.env.DB.Int(`SELECT coalesce(max(arrival), 0) FROM l`)
	s.env.DB.Await(fmt.Sprintf(`SELECT count(DISTINCT part) FROM l WHERE arrival > %d`, last), fmt.Sprint(s.topic.Partitions))
}

// expectOnceInOrder ends the load, and logs the longest time that a partition stood still.
func (s *stream) expectOnceInOrder() {
	s.t.Helper()
	awaitOnce(s.env, s.finish())
	const steps = `(SELECT n - lag(n) OVER w AS step, at - lag(at) OVER w AS pause FROM l WINDOW w AS (PARTITION BY part ORDER BY arrival)) steps`
	s.env.DB.Expect(`SELECT min(step) FROM `+steps, "1")
	s.t.Log("longest pause of a partition:", s.env.DB.Text(`SELECT max(pause) FROM `+steps))
}

const inGroup = "kafka: {assignment: group}"

func TestGroupInstancesJoinLeaveDieAndFreeze(t *testing.T) {
	t.Parallel()
	s := newStream(t, 6)
	start := func() *harness.Process {
		return s.env.Run(streamTable + "kafka: {assignment: group, properties: {session.timeout.ms: 6000}}")
	}
	a := start()
	s.awaitOwners(a)
	b, c := start(), start()
	s.awaitOwners(a, b, c)
	if code := a.Term(); code != 0 {
		t.Errorf("leaving gave exit code %d", code)
	}
	s.awaitOwners(b, c)
	a = start()
	s.awaitOwners(a, b, c)
	b.Kill()
	c.Stop()
	s.awaitOwners(a)
	c.Cont()
	b = start()
	s.awaitOwners(a, b, c)
	s.expectOnceInOrder()
}

func TestARollingRestart(t *testing.T) {
	t.Parallel()
	for _, assignment := range []string{"direct", "group"} {
		t.Run(assignment, func(t *testing.T) {
			t.Parallel()
			s := newStream(t, 6)
			var running []*harness.Process
			settle := func() {
				if assignment == "direct" {
					s.awaitOwners(running[len(running)-1])
				} else {
					s.awaitOwners(running...)
				}
			}
			for n := range 6 {
				if n >= 3 {
					running[0].Term()
					running = running[1:]
				}
				running = append(running, s.env.Run(streamTable+"kafka: {assignment: "+assignment+"}"))
				settle()
			}
			// What the newest releases, the others take.
			running[2].Term()
			running[1].Term()
			s.awaitOwners(running[0])
			s.expectOnceInOrder()
		})
	}
}

func TestAFrozenOwnerIsReplacedAndWritesNothing(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"in mid-COPY", "between transactions"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE l (n bigint, writer text)`)
			topic := env.Topic(1)
			as := func(name string) string { return `tables: [{name: l, columns: {writer: "'` + name + `'"}}]` }
			standby := startIdle(env, topic, as("standby"))
			between := throughProxy(t, env)
			owner := env.Run(as("owner"))
			standby.AwaitLog("standing by")

			wake := owner.Cont
			if where == "in mid-COPY" {
				paused := between.PauseCopy()
				topic.Produce(numbered(0, 2, 20000)...)
				paused.Await()
				wake = func() { paused.Release(); owner.Cont() }
				owner.Stop()
			} else {
				owner.Stop()
				topic.Produce(numbered(0, 2, 20000)...)
			}
			frozen := time.Now()
			const byOwner = `SELECT count(*) FROM l WHERE writer = 'owner'`
			written := env.DB.Text(byOwner)
			awaitOnce(env, 20000)
			t.Log("replaced, and caught up, after", time.Since(frozen))

			wake()
			owner.AwaitLog("standing by")
			topic.Produce(numbered(0, 20001, 20100)...)
			awaitOnce(env, 20100)
			env.DB.Expect(byOwner, written)
		})
	}
}

func TestTheTwoAssignmentsNeverFight(t *testing.T) {
	t.Parallel()
	s := newStream(t, 2)
	grouped := s.env.Run(streamTable + inGroup)
	s.awaitOwners(grouped)
	direct := s.env.Run(streamTable)
	s.awaitOwners(direct)
	grouped.AwaitLog("standing by")
	s.awaitOwners(direct)
	direct.Term()
	s.awaitOwners(grouped)
	s.expectOnceInOrder()
	s.env.DB.Expect(`SELECT count(*) FROM kafka_offset_history WHERE event = 'takeover'`, "6")
}

func TestALongLockCausesNoRebalanceLoop(t *testing.T) {
	t.Parallel()
	s := newStream(t, 4)
	const config = streamTable + "kafka: {assignment: group, properties: {session.timeout.ms: 6000, max.poll.interval.ms: 6000}}"
	first := s.env.Run(config)
	s.awaitOwners(first)

	commit := holdLocks(t, s.env, `SET LOCAL application_name = 'the migration'; LOCK TABLE l IN SHARE MODE`)
	second := s.env.Run(config)
	// Each waits 5 s for the lock before it says so, the second only after the first has let go.
	first.AwaitLog("the migration", "holds ShareLock on l")
	second.AwaitLog("the migration", "holds ShareLock on l")
	s.env.DB.Await(`SELECT now() - xact_start > '10 s' FROM pg_stat_activity WHERE application_name = 'the migration' AND datname = current_database()`, "t")
	commit()

	s.awaitOwners(first, second)
	s.expectOnceInOrder()
	// Four partitions were claimed, and then two of them moved.
	s.env.DB.Expect(`SELECT count(*) FROM kafka_offset_history WHERE event = 'takeover'`, "6")
}

func TestAStaticMemberRestartsWithoutARebalance(t *testing.T) {
	t.Parallel()
	s := newStream(t, 4)
	start := func(id string) *harness.Process {
		return s.env.Run(streamTable + "kafka: {assignment: group, properties: {session.timeout.ms: 120000, group.instance.id: " + id + "}}")
	}
	a, b := start("a"), start("b")
	s.awaitOwners(a, b)
	const takeovers = `SELECT count(*) FROM kafka_offset_history WHERE event = 'takeover'`
	before := s.env.DB.Int(takeovers)
	b.Kill()
	s.awaitOwners(a, start("b"))
	s.env.DB.Expect(takeovers, fmt.Sprint(before+2))
	s.expectOnceInOrder()
}

func TestKafkasOwnToolShowsTheLag(t *testing.T) {
	t.Parallel()
	for _, assignment := range []string{"direct", "group"} {
		t.Run(assignment, func(t *testing.T) {
			t.Parallel()
			env, topic := newLog(t, 1)
			topic.Produce(numbered(0, 1, 10)...)
			// The run is too short for any mirror but the last, at shutdown.
			env.Run(intoL+"\nkafka: {assignment: "+assignment+"}", "--until", fmt.Sprintf(`{%q:{"0":7}}`, topic.Name)).ExpectExit(0)
			describe, err := broker.Tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
				"--bootstrap-server", env.Brokers, "--describe", "--group", "lockstep-"+env.Group, "--timeout", "120000")
			expectNoError(t, err)
			output, err := describe.CombinedOutput()
			if err != nil || !regexp.MustCompile(topic.Name+` +0 +7 +10 +3 `).Match(output) {
				t.Errorf("want offset 7 of 10, and a lag of 3; got %v:\n%s", err, output)
			}
		})
	}
}

func TestARateLimitSpreadsTheRecords(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint, part int, at timestamptz DEFAULT clock_timestamp())`)
	env.Topic(2).Produce(append(numbered(0, 1, 300), numbered(1, 301, 600)...)...)
	began := env.DB.Text(`SELECT now()`)
	env.Drain(streamTable + "kafka: {max_rate_per_partition: 100}")
	awaitOnce(env, 600)
	// However slow the machine, no record may come sooner than the rate allows.
	env.DB.Expect(strings.ReplaceAll(`SELECT count(*) FROM l WHERE (n - 1) % 300 + 1 > 100 * (1 + extract(epoch FROM at - 'began'))`, "began", began), "0")
}

func TestScalingPage(t *testing.T) {
	t.Parallel()
	examples := regexp.MustCompile("```yaml\n([^`]*)```").FindAllStringSubmatch(shipped(t, "docs/scaling.md"), -1)
	if len(examples) != 3 || !strings.Contains(examples[2][1], "sasl_ssl") {
		t.Fatalf("the page has %d examples; the test knows three, the last for SASL", len(examples))
	}
	for i, example := range examples {
		env, topic := newLog(t, 1)
		env.Vars = append(env.Vars, "HOSTNAME=here", "KAFKA_PASSWORD=secret")
		topic.Produce(numbered(0, 1, 3)...)
		if i == 2 {
			// The settings are taken, and this broker has no such listener.
			env.Run(example[1] + intoL).AwaitLog("sasl_ssl://")
			continue
		}
		env.Drain(example[1] + intoL)
		awaitOnce(env, 3)
	}
}

func TestRowsThatNameAFormerMemberAreFreed(t *testing.T) {
	t.Parallel()
	s := newStream(t, 2)
	a, b := s.env.Run(streamTable+inGroup), s.env.Run(streamTable+inGroup)
	s.awaitOwners(a, b)
	// As after a failover to before a rebalance.
	s.env.DB.Exec(`UPDATE kafka_offsets o SET owner = (SELECT owner FROM kafka_offsets WHERE partition <> o.partition) WHERE partition = 0`)
	s.awaitOwners(a, b)
	s.expectOnceInOrder()
}
