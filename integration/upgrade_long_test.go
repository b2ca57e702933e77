//go:build long

package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestUpgradeFromTheLastRelease(t *testing.T) {
	t.Parallel()
	released := harness.ReleasedBinary(t)
	for name, scenario := range map[string]func(*testing.T, func(*harness.Env) *harness.Env){
		"under load, direct": func(t *testing.T, old func(*harness.Env) *harness.Env) { upgradeUnderLoad(t, old, "direct") },
		"under load, group":  func(t *testing.T, old func(*harness.Env) *harness.Env) { upgradeUnderLoad(t, old, "group") },
		"dead letters":       upgradeWithDeadLetters,
		"roll-ups":           upgradeToRollups,
		"a mirror":           upgradeAMirror,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, func(env *harness.Env) *harness.Env {
				old := *env
				old.Binary = released
				return &old
			})
		})
	}
}

// expectKept notes the rows of a query, and returns a check that they are all still there.
func expectKept(t *testing.T, env *harness.Env, query string) func() {
	table := broker.UniqueName("kept")
	env.DB.Exec(`CREATE TABLE ` + table + ` AS ` + query)
	if env.DB.Int(`SELECT count(*) FROM `+table) == 0 {
		t.Fatalf("the release has stored nothing for %s", query)
	}
	return func() { env.DB.Expect(`TABLE ` + table + ` EXCEPT ALL ` + query) }
}

func expectCleanStop(t *testing.T, instance *harness.Process) {
	t.Helper()
	if code := instance.Term(); code != 0 {
		t.Errorf("the stop gave exit code %d", code)
	}
}

// upgradeUnderLoad goes to the new build, back, and forth again, while the old one runs throughout.
func upgradeUnderLoad(t *testing.T, old func(*harness.Env) *harness.Env, assignment string) {
	s := newStream(t, 4)
	s.env.DB.Exec(`CREATE TABLE totals (part int PRIMARY KEY, n bigint)`)
	config := "kafka: {assignment: " + assignment + "}\ntables:\n- {name: l, columns: {part: partition}}\n" +
		"- {name: totals, mode: aggregate, columns: {part: partition}, aggregate: {n: sum}}"
	former := old(s.env).Run(config)
	s.awaitOwners(former)
	s.env.DB.Expect(`SELECT version FROM lockstep_migrations`, "1")
	expectHistory := expectKept(t, s.env, `SELECT id, topic, partition, "offset", event, detail FROM kafka_offset_history`)
	startBeside := func() *harness.Process {
		current := s.env.Run(config)
		if assignment == "group" {
			s.awaitOwners(former, current)
		} else {
			s.awaitOwners(current)
		}
		return current
	}

	expectCleanStop(t, startBeside())
	s.awaitOwners(former)
	current := startBeside()
	expectCleanStop(t, former)
	s.awaitOwners(current)
	s.expectOnceInOrder()
	s.env.DB.Expect(`SELECT part, sum(n) FROM l GROUP BY 1 EXCEPT TABLE totals`)
	expectHistory()
	expectNoGap(t, s.env, config)
	expectWords(t, printedBy(old(s.env), 0, config, "status"), s.topic.Name)
}

// upgradeToRollups has the release try to write, beside the new build and after it, what a roll-up would miss or a pause forbids.
func upgradeToRollups(t *testing.T, old func(*harness.Env) *harness.Env) {
	s := newStream(t, 4)
	const (
		plain   = streamTable + inGroup
		config  = plain + "\nrollups: [{name: totals, of: l, group_by: {part: part}, columns: {n: sum(n)}, create: true}]"
		refusal = "lockstep_refuse_old_batch"
	)
	former := old(s.env).Run(plain)
	s.awaitOwners(former)
	current := s.env.Run(config)
	current.AwaitLog("claimed")
	s.env.DB.Expect(`SELECT part, sum(n) FROM l GROUP BY 1 EXCEPT SELECT part, n FROM totals`)
	former.AwaitLog("held", refusal)
	expectCleanStop(t, former)
	s.awaitOwners(current)
	s.env.DB.Expect(`SELECT part, sum(n) FROM l GROUP BY 1 EXCEPT SELECT part, n FROM totals`)
	expectCleanStop(t, current)

	// The way back is through a start without roll-ups.
	s.env.Drain(plain)
	printedBy(s.env, 0, plain, "pause")
	rows := s.env.DB.Text(`SELECT count(*) FROM l`)
	former = old(s.env).Run(plain)
	former.AwaitLog("held", refusal)
	s.env.DB.Expect(`SELECT count(*) FROM l`, rows)
	printedBy(s.env, 0, plain, "resume")
	s.awaitOwners(former)
	s.expectOnceInOrder()
	s.env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")
}

// expectNoGap checks that the new build finds nothing amiss with what the release has written.
func expectNoGap(t *testing.T, env *harness.Env, config string) {
	t.Helper()
	if printed := printedBy(env, 0, config, "status") + printedBy(env, 0, config, "check"); strings.Contains(printed, "rebuild") {
		t.Errorf("a table is taken to have missed records:\n%s", printed)
	}
	// The release has not noted whether the tables began empty, so the evidence may be partial.
	verify := env.Command(config, "verify")
	code, text := verify.Wait(), verify.Stdout()
	tables, matching := regexp.MustCompile(`(?m)^public\.\w+ `), regexp.MustCompile(`(?m)^public\.\w+ .*( +0){5}$`)
	if n := len(tables.FindAllString(text, -1)); code != 0 && code != 5 || n == 0 || n != len(matching.FindAllString(text, -1)) {
		t.Errorf("verify exited with %d:\n%s", code, text)
	}
}

// upgradeWithDeadLetters has the release store raw records, before and after the migration, where the new build redacts them.
func upgradeWithDeadLetters(t *testing.T, old func(*harness.Env) *harness.Env) {
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD CONSTRAINT odd CHECK (n % 2 = 1); CREATE TABLE latest (id int PRIMARY KEY, n bigint)`)
	const config = "tables: [{name: l, exclude: [email, id]}, {name: latest, mode: upsert, exclude: [email]}]"
	var sent int
	send := func() {
		for range 4 {
			sent++
			topic.Send(fmt.Sprintf(`{"id":%d,"n":%[1]d,"email":"a@example.com"}`, sent))
		}
		env.DB.Await(`SELECT (SELECT count(*) FROM l), count(*) FROM kafka_dead_letters`, fmt.Sprintf("%d|%[1]d", sent/2))
	}
	former := old(env).Run(config)
	send()
	expectLetters := expectKept(t, env, `SELECT id, "offset", key, value, headers, code, reason FROM kafka_dead_letters`)
	current := env.Run(config)
	awaitOwner(env, current)
	send()
	expectCleanStop(t, current)
	send()
	current = env.Run(config)
	awaitOwner(env, current)
	expectLetters()
	expectWords(t, printedBy(env, 0, config, "dead-letters", "show", "1"), "check_violation", `"n":2`)

	env.DB.Exec(`ALTER TABLE l DROP CONSTRAINT odd`)
	printedBy(env, 0, config, "dead-letters", "retry", "--all", "--overwrite-newer")
	awaitOnce(env, sent)
	env.DB.Expect(`SELECT count(*), (SELECT count(*) FROM kafka_dead_letters) FROM latest`, fmt.Sprintf("%d|0", sent))
	expectCleanStop(t, former)
	expectNoGap(t, env, config)
}

func awaitOwner(env *harness.Env, instance *harness.Process) {
	env.DB.Await(`SELECT DISTINCT split_part(instance, ':', 2) FROM kafka_offsets LEFT JOIN lockstep_leases USING (owner)`, fmt.Sprint(instance.PID()))
}

// upgradeAMirror leaves the new build a hold, and two key changes of which the release has seen one half each.
func upgradeAMirror(t *testing.T, old func(*harness.Env) *harness.Env) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id bigint PRIMARY KEY, v text NOT NULL CONSTRAINT short CHECK (length(v) < 6))`)
	topic := env.Topic(3)
	const config = "format: {envelope: debezium}\nerrors: {foreign_key_wait: 1h}\ntables: [{name: t}]"
	send := func(partition int32, records ...broker.Record) {
		for i := range records {
			records[i].Partition = partition
		}
		topic.Produce(records...)
	}
	create := func(id int, v string) broker.Record {
		return debeziumChange(id, "c", "null", fmt.Sprintf(`{"id":%d,"v":%q}`, id, v))
	}
	deletedFirst, createdFirst := debeziumKeyChange(1, 11), debeziumKeyChange(2, 12)
	// That delete was sent before its create, and is long on its way.
	createdFirst[0].Timestamp, createdFirst[1].Timestamp = time.Now(), time.Now()
	send(0, create(1, "one"), create(2, "two"), deletedFirst[0], deletedFirst[1])
	send(1, create(3, "three"), createdFirst[2])
	send(2, create(4, "too long"), create(5, "five"))
	former := old(env).Run(config)
	env.DB.Await(`SELECT id FROM t ORDER BY 1`, "2", "3")
	env.DB.Await(`SELECT count(*) FROM lockstep_moved_rows`, "1")
	const holdSQL = `SELECT partition, "offset", hold_reason FROM kafka_offsets WHERE hold_reason = 'bad_record'`
	env.DB.Await(holdSQL, "2|0|bad_record")

	current := env.Run(config)
	awaitOwner(env, current)
	send(0, createdFirst[0], createdFirst[1])
	send(1, deletedFirst[2])
	env.DB.Await(`TABLE t ORDER BY 1`, "3|three", "11|one", "12|two")
	env.DB.Await(holdSQL, "2|0|bad_record")

	printedBy(env, 0, config, "resolve", "--topic", topic.Name, "--partition", "2", "--reject-through", "0", "--execute")
	env.DB.Exec(`ALTER TABLE t DROP CONSTRAINT short`)
	printedBy(env, 0, config, "dead-letters", "retry", "--all", "--overwrite-newer")
	env.DB.Await(`TABLE t ORDER BY 1`, "3|three", "4|too long", "5|five", "11|one", "12|two")
	expectCleanStop(t, former)
	expectNoGap(t, env, config)
}
