package integration

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
)

const intoBoth = "tables: [{name: l}, {name: added}]"

// newTwoLogs is newLog with a second table, which intoBoth adds.
func newTwoLogs(t *testing.T, partitions int) (*harness.Env, *broker.Topic) {
	env, topic := newLog(t, partitions)
	env.DB.Exec(`CREATE TABLE added (n bigint)`)
	return env, topic
}

// expectGaps compares what the status shows, each as a table and its ranges of offsets.
func expectGaps(t *testing.T, env *harness.Env, config, want string) {
	t.Helper()
	describe := func(r offsets.Range) string { return fmt.Sprintf("%d:%d-%d", r.Number, r.From, r.To) }
	got := list.Map(reportOf[admin.Status](t, env, 0, config, "status").Gaps, func(gap offsets.Gap) string {
		return fmt.Sprint(gap.Table, list.Map(gap.Ranges, describe))
	})
	if fmt.Sprint(got) != "["+want+"]" {
		t.Errorf("the gaps are %v, want [%s]", got, want)
	}
}

// crash kills an instance, and spares the test the wait for its lease.
func crash(env *harness.Env, instance *harness.Process) {
	instance.Kill()
	env.DB.Exec(`UPDATE lockstep_leases SET renewed_at = renewed_at - interval '1 minute' WHERE instance LIKE '%:' || $1::int`, instance.PID())
}

func inBothAssignments(t *testing.T, test func(t *testing.T, assignment string)) {
	t.Parallel()
	for _, assignment := range []string{"direct", "group"} {
		t.Run(assignment, func(t *testing.T) {
			t.Parallel()
			test(t, "\nkafka: {assignment: "+assignment+", properties: {session.timeout.ms: 6000, heartbeat.interval.ms: 300}}")
		})
	}
}

func TestATableThatIsAddedLateShowsItsGapUntilThatIsAccepted(t *testing.T) {
	inBothAssignments(t, func(t *testing.T, assignment string) {
		env, topic := newTwoLogs(t, 1)
		topic.Produce(numbered(0, 1, 3)...)
		env.Drain(intoL + assignment)
		expectGaps(t, env, intoL, "")
		remedies := []string{"offsets 0 to 2", "lockstep rebuild --table public.added", "lockstep resolve --table public.added --accept-gap"}
		expectWords(t, printedBy(env, 0, intoBoth, "check"), append(remedies, "warning")...)

		topic.Produce(numbered(0, 4, 4)...)
		lockstep := awaitServed(t, env.Run(withHTTP+intoBoth+assignment))
		env.DB.Await(`TABLE added`, "4")
		lockstep.AwaitLog(append(remedies, "a table has a gap")...)
		lockstep.awaitMetrics(map[string]float64{"lockstep_tables_with_gaps": 1})
		expectWords(t, printedBy(env, 0, intoBoth, "status"), append(remedies, "GAP public.added")...)

		accept := []string{"resolve", "--table", "added", "--accept-gap"}
		expectWords(t, printedBy(env, 0, intoBoth, accept...), "Add --execute")
		expectGaps(t, env, intoBoth, "public.added[0:0-3]")
		printedBy(env, 0, intoBoth, append(accept, "--execute")...)
		expectGaps(t, env, intoBoth, "")
		lockstep.awaitMetrics(map[string]float64{"lockstep_tables_with_gaps": 0})
		expectWords(t, printedBy(env, 1, intoBoth, accept...), "has no gap in public.added")
	})
}

func TestAnInstanceWithOlderTablesStandsByEvenOnceTheNewestHasDied(t *testing.T) {
	inBothAssignments(t, func(t *testing.T, assignment string) {
		env, topic := newTwoLogs(t, 2)
		old := env.Run(intoL + assignment)
		old.AwaitLog("claimed")
		newest := env.Run(intoBoth + assignment)
		old.AwaitLog("standing by: a newer instance has other tables")
		topic.Produce(append(numbered(0, 1, 2), numbered(1, 3, 4)...)...)
		env.DB.Await(`SELECT count(*) FROM added`, "4")

		crash(env, newest)
		topic.Produce(append(numbered(0, 5, 5), numbered(1, 6, 6)...)...)
		old.AwaitLog("partition held", "superseded", "restart", "records a gap")
		expectWords(t, printedBy(env, 0, intoL, "status"), "HELD", "superseded")
		awaitOnce(env, 4)
		expectGaps(t, env, intoBoth, "")

		old.Term()
		env.Drain(intoL)
		awaitOnce(env, 6)
		expectGaps(t, env, intoBoth, "public.added[0:2-3 1:2-3]")
		expectWords(t, printedBy(env, 0, intoL, "status"), "GAP public.added", "this configuration lacks the table")

		printedBy(env, 0, intoBoth, "rebuild", "--table", "public.added", "--execute")
		env.DB.Expect(`SELECT string_agg(n::text, ' ' ORDER BY n) FROM added`, "1 2 3 4 5 6")
		expectGaps(t, env, intoBoth, "")
	})
}

func TestAnInstanceWithOlderTablesTakesOverAfterACleanStop(t *testing.T) {
	inBothAssignments(t, func(t *testing.T, assignment string) {
		env, topic := newTwoLogs(t, 1)
		old := env.Run(intoL + assignment)
		old.AwaitLog("claimed")
		crashed := env.Run(intoBoth)
		old.AwaitLog("standing by: a newer instance has other tables")
		crash(env, crashed)
		topic.Produce(numbered(0, 1, 2)...)
		env.Drain(intoBoth + assignment)

		topic.Produce(numbered(0, 3, 5)...)
		awaitOnce(env, 5)
		expectGaps(t, env, intoBoth, "public.added[0:2-5]")
	})
}

func TestATableThatIsLeftOnPurposeHasAGapOnlyIfItComesBack(t *testing.T) {
	t.Parallel()
	env, topic := newTwoLogs(t, 1)
	topic.Produce(numbered(0, 1, 1)...)
	env.Drain(intoBoth)
	topic.Produce(numbered(0, 2, 2)...)
	env.Drain(intoL)
	expectGaps(t, env, intoL, "public.added[0:1-2]")
	printedBy(env, 0, intoL, "resolve", "--table", "added", "--accept-gap", "--execute")
	topic.Produce(numbered(0, 3, 3)...)
	env.Drain(intoL)
	expectGaps(t, env, intoL, "")
	expectGaps(t, env, intoBoth, "public.added[0:1-3]")

	printedBy(env, 0, intoBoth, "offsets", "set", "--to", "earliest", "--allow-duplicates", "--execute")
	env.Drain(intoBoth)
	expectGaps(t, env, intoBoth, "")
}

func TestEachTableOfALateNameFromHasItsOwnGap(t *testing.T) {
	t.Parallel()
	env, topic := newTwoLogs(t, 1)
	env.DB.Exec(`CREATE TABLE "Odd one" (n bigint)`)
	topic.Produce(numbered(0, 1, 2)...)
	env.Drain(intoL)
	const routed = `tables: [{name: l}, {name_from: "'added'", allow: 'added|"?Odd one"?'}]`
	expectGaps(t, env, routed, `public."Odd one"[0:0-2] public.added[0:0-2]`)
	printedBy(env, 0, routed, "resolve", "--table", "added", "--accept-gap", "--execute")
	env.Drain(routed)
	expectGaps(t, env, routed, `public."Odd one"[0:0-2]`)
	expectWords(t, printedBy(env, 0, routed, "status"), `--table 'public."Odd one"'`)
}

func TestAGroupOfAnOlderReleaseHasNoGapUntilOneIsSeen(t *testing.T) {
	t.Parallel()
	env, topic := newTwoLogs(t, 1)
	topic.Produce(numbered(0, 1, 3)...)
	env.Drain(intoL)
	for range migrations.Latest() - 2 {
		printedBy(env, 0, intoL, "migrate", "down", "--execute")
	}
	expectGaps(t, env, intoL, "")
	expectGaps(t, env, intoBoth, "public.added[0:0-3]")
	env.DB.Exec(`INSERT INTO added VALUES (0)`)
	env.Drain(intoBoth)
	expectGaps(t, env, intoBoth, "public.added[0:0-3]")
	const hadRows = `SELECT key, coalesce(value ->> 'had_rows', 'unknown') FROM lockstep_groups, jsonb_each(origins) ORDER BY 1`
	env.DB.Expect(hadRows, "public.added|true", "public.l|unknown")
	printedBy(env, 0, intoBoth, "resolve", "--table", "added", "--accept-gap", "--execute")

	// The older release takes the group back, and reads two records.
	env.DB.Exec(`UPDATE kafka_offsets SET "offset" = 5, applied = 5`)
	expectGaps(t, env, intoBoth, "public.added[0:0-5]")
}

func TestStatusAndCheckReadAGroupBeforeItIsUpgraded(t *testing.T) {
	t.Parallel()
	s := newSourceShop(t, ordersAndLines, "orders", "lines")
	s.send(s.Transaction(purchase(1, 1)...))
	s.Drain(s.config)
	for range migrations.Latest() - 2 {
		printedBy(s.Env, 0, s.config, "migrate", "down", "--execute")
	}
	for _, command := range []string{"status", "check", "preview"} {
		printedBy(s.Env, 0, s.config, command)
	}
}

func TestAFirstStartRemembersWhichTablesHadRows(t *testing.T) {
	t.Parallel()
	env, topic := newTwoLogs(t, 1)
	env.DB.Exec(`INSERT INTO added VALUES (0)`)
	topic.Produce(numbered(0, 1, 1)...)
	for range 2 {
		env.Drain(intoBoth + "\nkafka: {start: earliest}")
		env.DB.Expect(`SELECT key, value ->> 'had_rows' FROM lockstep_groups, jsonb_each(origins) ORDER BY 1`, "public.added|true", "public.l|false")
	}
}

func TestAnInstanceWithAnOlderMappingStandsByToo(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	old := startIdle(env, topic, intoL)
	env.Run(`tables: [{name: l, columns: {n: value.n + 1}}]`)
	old.AwaitLog("standing by: a newer instance has other tables")
}
