package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestASecondGroupMayNotWriteOldValuesOverNewer(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE copy (LIKE t INCLUDING ALL)`)
	topic := env.Topic(1)
	topic.Send(`{"id":1,"v":1}`, `{"id":1,"v":2}`)
	first, live := env.Group, env.Run(upsertT)
	env.DB.Await(`TABLE t`, "1|2")
	replayOne := func(config string) *harness.Process {
		env.Group = broker.UniqueName("second")
		return env.Run(config, "--until", positionJSON(topic, 1))
	}

	for _, config := range []string{upsertT, `tables: [{name: public.t, mode: update}]`, `tables: [{name_from: "'t'", allow: 't', mode: upsert}]`} {
		expectWords(t, replayOne(config).ExpectExit(exitSetup).Log(), first, "public.t", topic.Name+"/0", "version")
	}
	expectWords(t, printedBy(env, exitSetup, upsertT, "check"), first)
	env.Run(upsertT).ExpectExit(exitSetup)
	env.DB.Expect(`SELECT DISTINCT consumer_group FROM kafka_offsets`, first)

	replayOne(`tables: [{name: copy, mode: upsert}]`).ExpectExit(0)
	replayOne(`tables: [{name: t, mode: upsert, version: v}]`).ExpectExit(0)
	other := broker.NewTopic(t, env.Brokers, 1)
	other.Send(`{"id":2,"v":1}`)
	env.Group = broker.UniqueName("elsewhere")
	env.Drain(upsertT + "\nkafka: {topics: [" + other.Name + "]}")

	live.Term()
	replayOne(upsertT).ExpectExit(exitSetup)
	env.Drain(upsertT)
	env.DB.Expect(`TABLE t ORDER BY id`, "1|2", "2|1")
}

func TestASecondGroupMayNotAddTheSameRecordsAgain(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	first := env.Group
	startIdle(env, topic, intoL)
	env.Group = broker.UniqueName("second")
	const fromNowOn = intoL + "\nkafka: {start: latest}"
	expectWords(t, printedBy(env, exitSetup, fromNowOn, "check"), first, "a second time")
	env.Run(fromNowOn).ExpectExit(exitSetup)
}
