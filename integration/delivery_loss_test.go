package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

const continueOnLoss = intoL + "\nkafka: {on_data_loss: continue}"

func TestARecreatedTopicHolds(t *testing.T) {
	t.Parallel()
	for _, records := range []int{3, 8} {
		for _, state := range []string{"running", "frozen", "stopped"} {
			t.Run(fmt.Sprintf("with %d records while %s", records, state), func(t *testing.T) {
				t.Parallel()
				env, topic := newLog(t, 1)
				topic.Produce(numbered(0, 1, 5)...)
				lockstep := env.Run(intoL)
				awaitOnce(env, 5)
				switch state {
				case "stopped":
					lockstep.Term()
				case "frozen":
					lockstep.Stop() // So that it never sees the topic missing.
				}
				topic.Recreate()
				topic.Produce(numbered(0, 6, 5+records)...)
				if state == "stopped" {
					env.Run(intoL, "--until", "latest").ExpectExit(exitHeld)
				} else {
					lockstep.Cont()
				}
				env.DB.Await(`SELECT "offset", hold_reason, hold_detail LIKE '%deleted and made again%' FROM kafka_offsets`, "5|data_loss|t")
				awaitOnce(env, 5)

				env.Drain(continueOnLoss)
				awaitOnce(env, 5+records)
				env.DB.Expect(`SELECT previous_offset, "offset" FROM kafka_offset_history WHERE event = 'gap'`, "5|0")
			})
		}
	}
}

func TestRetentionHoldsOnlyIfItPassesTheOffset(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(numbered(0, 1, 5)...)
	env.Drain(intoL)
	topic.DeleteRecords(0, 5)
	env.Drain(intoL)

	topic.Produce(numbered(0, 101, 105)...)
	topic.Produce(numbered(0, 8, 9)...)
	topic.DeleteRecords(0, 10)
	topic.Produce(numbered(1, 6, 7)...)
	env.Run(intoL, "--until", "latest").ExpectExit(exitHeld)
	expectWords(t, awaitHold(env, "data_loss"), "offsets 5 to 9", "--accept-loss")
	awaitOnce(env, 7)

	env.Drain(continueOnLoss)
	awaitOnce(env, 9)
	env.DB.Expect(`SELECT count(hold_reason) FROM kafka_offsets`, "0")
}

func TestTransactionsAndTheirMarkers(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Begin(numbered(0, 1, 1)...).Commit()
	topic.Begin(numbered(0, 2, 2)...).Abort()
	topic.Begin(numbered(0, 3, 3)...).Commit()
	for range 2 {
		env.Drain(intoL)
		env.DB.Expect(`TABLE l`, "1", "3")
		env.DB.Expect(`SELECT "offset", applied FROM kafka_offsets`, "6|2")
		topic.Begin(numbered(0, 4, 4)...)
	}
}

func TestAnIdlePartitionMovesPastAbortedRecords(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.Run(intoL)
	topic.Begin(numbered(0, 1, 1)...).Commit()
	topic.Begin(numbered(0, 2, 5)...).Abort()
	env.DB.Await(`SELECT "offset", applied FROM kafka_offsets`, "7|1")
}

// TestLogsThatChangeUnderneath needs a broker that it can stop, and shares it among its cases.
func TestLogsThatChangeUnderneath(t *testing.T) {
	t.Parallel()
	server := broker.Dedicated(t, broker.Options{Properties: map[string]string{"log.cleaner.backoff.ms": "100"}})
	newEnv := func(t *testing.T) *harness.Env { return withLog(harness.On(t, postgres.New(t), server.Addr)) }
	// rewrite returns the size of the one segment of a topic's first partition, and applies change to it, if any.
	rewrite := func(t *testing.T, topic *broker.Topic, change func([]byte) []byte) (size int) {
		path := filepath.Join(server.LogDir, topic.Name+"-0", "00000000000000000000.log")
		segment, err := os.ReadFile(path)
		if err == nil && change != nil {
			err = os.WriteFile(path, change(segment), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		return len(segment)
	}

	t.Run("another cluster", func(t *testing.T) {
		env, topic := newLog(t, 1)
		topic.Produce(numbered(0, 1, 2)...)
		env.Drain(intoL)
		stored := env.DB.Text(`SELECT cluster_id FROM kafka_offsets`)
		namesake := broker.NewNamedTopic(t, server.Addr, topic.Name, 1)
		namesake.Produce(numbered(0, 11, 15)...)
		other, err := namesake.Client.Admin.ClusterID(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		env.Brokers = server.Addr
		env.Run(continueOnLoss, "--until", "latest").ExpectExit(exitHeld)
		expectWords(t, awaitHold(env, "other_cluster"), stored, other, "offsets set")
		awaitOnce(env, 2)
	})

	t.Run("compaction leaves the offset in a gap", func(t *testing.T) {
		env := newEnv(t)
		topic := env.Topic(1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
		topic.Produce(recordsOf(`a => {"n":1}`)...)
		env.Drain(intoL)
		topic.Produce(recordsOf(`b => {"n":-1}`, `b => {"n":-2}`, `b => {"n":2}`)...)
		harness.Await(t, func() error {
			topic.Produce(recordsOf(`roll => NULL`)...)
			segments, _ := filepath.Glob(filepath.Join(server.LogDir, topic.Name+"-0", "*.log"))
			for _, path := range segments {
				if segment, err := os.ReadFile(path); err != nil || strings.Contains(string(segment), `"n":-`) {
					return fmt.Errorf("%s is not compacted yet", path)
				}
			}
			return nil
		})
		env.Drain(intoL)
		awaitOnce(env, 2)
	})

	t.Run("a log is cut and grows again, another is corrupt, and Kafka is down at the start", func(t *testing.T) {
		cut, corrupt, patient := newEnv(t), newEnv(t), newEnv(t)
		cutTopic, corruptTopic, patientTopic := cut.Topic(2), corrupt.Topic(2), patient.Topic(1)
		cutTopic.Produce(numbered(0, 1, 3)...)
		kept := rewrite(t, cutTopic, nil)
		cutTopic.Produce(numbered(0, 4, 5)...)
		cut.Drain(intoL)
		corruptTopic.Produce(numbered(0, 1, 2)...)
		corruptTopic.Send(`{"n":-1}`)
		damaged := rewrite(t, corruptTopic, nil) - 3
		corruptTopic.Send(`{"n":-2}`)
		corruptTopic.Produce(numbered(1, 3, 4)...)
		patientTopic.Produce(numbered(0, 1, 2)...)

		server.Stop()
		rewrite(t, cutTopic, func(segment []byte) []byte { return segment[:kept] })
		rewrite(t, corruptTopic, func(segment []byte) []byte { segment[damaged]++; return segment })
		patient.Run(intoL).AwaitLog("waiting to start", "kafka.brokers")
		expectNoError(t, server.Start())
		awaitOnce(patient, 2)

		corrupt.Run(intoL, "--until", "latest").ExpectExit(exitHeld)
		expectWords(t, awaitHold(corrupt, "unreadable"), "offset 2")
		awaitOnce(corrupt, 4)

		// A replay needs the corrupt batch neither before it is skipped nor after.
		verified(t, corrupt, 0, intoL)
		corrupt.Command(intoL, "offsets", "set", "--to", fmt.Sprintf(`{%q:{"0":3}}`, corruptTopic.Name), "--execute").ExpectExit(0)
		verified(t, corrupt, 0, intoL)
		corrupt.Drain(intoL)
		corrupt.DB.Exec(`DELETE FROM l WHERE n IN (2, -2)`)
		rebuilt(corrupt, intoL, "l")
		corrupt.DB.Expect(`TABLE l ORDER BY n`, "-2", "1", "2", "3", "4")

		// The producer remembers the lost records' sequence numbers, so a new one is needed.
		client, err := broker.Connect(server.Addr, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		if err := client.Produce(cutTopic.Name, slices.Values(append(numbered(0, 8, 12), numbered(1, 6, 7)...))); err != nil {
			t.Fatal(err)
		}
		cut.Run(intoL, "--until", "latest").ExpectExit(exitHeld)
		expectWords(t, awaitHold(cut, "data_loss"), "cut back to offset 3")
		awaitOnce(cut, 7)
		cut.Drain(continueOnLoss)
		awaitOnce(cut, 12)
	})
}
