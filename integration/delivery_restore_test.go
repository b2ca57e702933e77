package integration

import (
	"bytes"
	"io"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestRowsThatHaveGoneHoldUntilTheyAreBack(t *testing.T) {
	t.Parallel()
	for name, emptying := range map[string]string{
		"emptied":    `TRUNCATE l, kafka_offsets`,
		"made again": `DROP TABLE l; CREATE TABLE l (n bigint); DELETE FROM kafka_offsets`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, topic := newLog(t, 1)
			config := intoL
			if name == "emptied" {
				config += "\nkafka: {start: latest}"
			}
			lockstep := env.Run(config)
			lockstep.AwaitLog("claimed")
			topic.Produce(numbered(0, 1, 2)...)
			awaitOnce(env, 2)
			env.DB.Exec(`CREATE TABLE old_l AS TABLE l; CREATE TABLE old_offsets AS TABLE kafka_offsets`)
			topic.Produce(numbered(0, 3, 4)...)
			awaitOnce(env, 4)

			env.DB.Exec(emptying)
			lockstep.AwaitLog("partition held", "missing_offset", "lockstep offsets set")
			env.DB.Expect(`SELECT count(*) FROM kafka_offsets`, "0")
			env.DB.Exec(`INSERT INTO l TABLE old_l; INSERT INTO kafka_offsets TABLE old_offsets`)
			awaitOnce(env, 4)
			lockstep.AwaitLog("hold ended")
		})
	}
}

func TestARestoreUnderARunningService(t *testing.T) {
	t.Parallel()
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"fsync": "off"}})
	env := withLog(harness.On(t, db, broker.Shared(t)))
	topic := env.Topic(1)
	startIdle(env, topic, intoL).Term()
	dump, err := server.Command("pg_dump", "--format=custom", server.URL()).Output()
	expectNoError(t, err)
	restore := func(stdin io.Reader, args ...string) {
		t.Helper()
		cmd := server.Command("pg_restore", append(args, "--exit-on-error", "--dbname", server.URL())...)
		cmd.Stdin = stdin
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	lockstep := env.Run(intoL)
	topic.Produce(numbered(0, 2, 3)...)
	awaitOnce(env, 3)

	// Section by section, as the restore of a large database would seem.
	restore(bytes.NewReader(dump), "--clean", "--section=pre-data")
	lockstep.AwaitLog("partition held", "missing_offset")
	restore(bytes.NewReader(dump), "--section=data")
	restore(bytes.NewReader(dump), "--section=post-data")
	topic.Produce(numbered(0, 4, 4)...)
	awaitOnce(env, 4)
}

func TestADeletedRowHoldsOnlyItsPartition(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(append(numbered(0, 1, 3), numbered(1, 4, 5)...)...)
	lockstep := env.Run(intoL)
	awaitOnce(env, 5)

	env.DB.Exec(`DELETE FROM kafka_offsets WHERE partition = 1`)
	lockstep.AwaitLog("partition held", topic.Name+"/1", "missing_offset")
	topic.Produce(append(numbered(0, 6, 6), numbered(1, 7, 7)...)...)
	awaitOnce(env, 6)
	printedBy(env, 0, intoL, "offsets", "set", "--to", `{"`+topic.Name+`":{"1":2}}`, "--allow-duplicates", "--execute")
	awaitOnce(env, 7)
}

func TestAPartitionThatTheDatabaseHasForgottenBeginsAgain(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(append(numbered(0, 1, 3), numbered(1, 4, 5)...)...)
	env.Run(intoL)
	awaitOnce(env, 5)

	env.DB.Exec(`DELETE FROM l WHERE n > 3; DELETE FROM kafka_offsets WHERE partition = 1; DELETE FROM kafka_offset_history WHERE partition = 1`)
	env.DB.Await(storedOffsetsSQL, "3 2")
	awaitOnce(env, 5)
}
