package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestCheckFailsWhileAPartitionIsHeld(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint) PARTITION BY LIST (n)`)
	topic := env.Topic(1)
	topic.Produce(numbered(0, 1, 2)...)
	env.Run(intoL)
	awaitHold(env, "database")
	expectWords(t, printedBy(env, exitSetup, intoL, "check"), topic.Name+"/0 is held at offset 0 for database")

	env.DB.Exec(`CREATE TABLE rest PARTITION OF l DEFAULT`)
	awaitOnce(env, 2)
	expectWords(t, printedBy(env, 0, intoL, "check"), "Ready to run")
}

func TestCheckFailsOnARecordThatWouldHold(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Send(`{"n":1}`, `{"n":"two"}`)
	const holding = intoL + "\nerrors: {on_bad_record: hold}"
	expectWords(t, printedBy(env, exitSetup, holding, "check"), "record 1 would hold", "--offset 1")
	printedBy(env, 0, holding+"\nkafka: {start: latest}", "check")
	env.Drain(intoL)
	printedBy(env, 0, holding, "check")
}

func TestCheckLooksAtTheTablesThatARunWouldMakeOrChoose(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	creating := func(entry string) string {
		return printedBy(env, exitSetup, "format: {value: connect-json}\ntables: [{create: true, "+entry+"}]", "check")
	}
	expectWords(t, creating(`name: absent.t`), "CREATE SCHEMA absent")
	expectWords(t, creating(`name_from: "'absent.' + topic", allow: 'absent\..*'`), "CREATE SCHEMA absent")
	topic.Send(`{"schema":{"type":"struct","fields":[{"field":"n","type":"int64"}]},"payload":{"n":1}}`)
	expectWords(t, creating(`name_from: "'absent.' + topic", allow: '.*'`), "CREATE SCHEMA absent")

	env.DB.Exec(`GRANT CREATE ON SCHEMA public TO ` + asStranger(t, env))
	expectWords(t, creating(`name_from: "'l'", allow: l`), "GRANT INSERT ON public.l")
}

func TestCheckFailsIfTheRoleMayNotUpgradeTheTables(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	printedBy(env, 0, intoL, "migrate", "up")
	printedBy(env, 0, intoL, "migrate", "down", "--execute")
	expectWords(t, printedBy(env, 0, intoL, "check"), "the next run upgrades them")
	asRole(t, env)
	expectWords(t, printedBy(env, exitSetup, intoL, "check"), "only their owner", "lockstep migrate up")
}

func TestCheckWarnsOfAMissingTopicForDeadLetters(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	expectWords(t, printedBy(env, 0, intoL+"\nerrors: {topic: "+topic.Name+".dead}", "check"), "warning", "no topic "+topic.Name+".dead")
}
