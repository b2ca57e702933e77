//go:build long && linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestAMillionRecordsThroughTwentyKills(t *testing.T) { moveThroughKills(t, 1_000_000, 20) }

func TestPostgresIsDownForTwoMinutes(t *testing.T) {
	t.Parallel()
	server, db := postgres.Dedicated(t, postgres.Options{})
	env := withLog(harness.On(t, db, broker.Shared(t)))
	topic := env.Topic(2)
	startIdle(env, topic, intoL+"\n"+inGroup)
	server.Crash()
	topic.Produce(numbered(1, 2, 1000)...)
	time.Sleep(2 * time.Minute) // The outage itself.
	expectNoError(t, server.Start())
	awaitOnce(env, 1000)
}

func readProc(t *testing.T, process *harness.Process, file string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", process.PID(), file))
	expectNoError(t, err)
	return string(content)
}

func peakMiB(t *testing.T, process *harness.Process) int {
	kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(readProc(t, process, "status"))[1])
	expectNoError(t, err)
	return kib >> 10
}

func TestMemoryStaysBoundedWhileTheTableIsLocked(t *testing.T) {
	for name, c := range map[string]struct {
		partitions, records, size int
		compression, properties   string
		// noise is the bytes of each record that cannot be compressed.
		noise int
		// limitMiB is the bound of docs/operations.md for two workers and one broker.
		limitMiB int
	}{
		"large records":        {4, 3000, 500_000, "none", "", 0, 256},
		"compressed 100 times": {32, 100_000, 10_000, "zstd", "", 100, 256 + 2*50},
		"compressed 1000 times, fetched in small pieces": {32, 100_000, 10_000, "zstd", "fetch.max.bytes: 16384", 0, 256},
	} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (n int, filler text)`)
			topic := env.Topic(c.partitions)
			producer, err := broker.Connect(env.Brokers, kafka.ConfigMap{"compression.type": c.compression, "batch.size": 1_000_000})
			expectNoError(t, err)
			defer producer.Close()
			filler, noise, random := strings.Repeat("x", c.size-2*c.noise), make([]byte, c.noise), rand.NewChaCha8([32]byte{})
			expectNoError(t, producer.Produce(topic.Name, func(yield func(broker.Record) bool) {
				var value []byte
				for n := range c.records {
					_, _ = random.Read(noise) // It never fails.
					value = fmt.Appendf(value[:0], `{"n":%d,"filler":"%x%s"}`, n, noise, filler)
					if !yield(broker.Record{Partition: int32(n / 100 % c.partitions), Value: value}) {
						return
					}
				}
			}))

			unlock := holdLocks(t, env, `LOCK TABLE t IN SHARE MODE`)
			lockstep := env.Run("workers: 2\ntables: [{name: t}]\nkafka: {properties: {" + c.properties + "}}")
			lockstep.AwaitLog("holds ShareLock")
			unlock()
			env.DB.Await(`SELECT sum(applied) FROM kafka_offsets`, fmt.Sprint(c.records))
			env.DB.Expect(`SELECT count(*), count(DISTINCT n) FROM t`, fmt.Sprintf("%d|%[1]d", c.records))
			peak := peakMiB(t, lockstep)
			if t.Logf("peak memory: %d MiB", peak); peak > c.limitMiB {
				t.Errorf("that is above %d MiB", c.limitMiB)
			}
		})
	}
}

// TestAThousandPartitions logs how long the start takes, and what idling costs.
func TestAThousandPartitions(t *testing.T) {
	env := withLog(harness.New(t))
	for n := range 50 {
		var records []broker.Record
		for partition := range 20 {
			records = append(records, numbered(int32(partition), n*20+partition+1, n*20+partition+1)...)
		}
		env.Topic(20).Produce(records...)
	}
	harness.Binary(t) // Building it is not timed.
	began := time.Now()
	lockstep := env.Run(intoL)
	awaitOnce(env, 1000)
	t.Log("from the start to a row of every partition:", time.Since(began))

	// Fields 14 and 15 are the user's and the system's time, in hundredths of a second.
	cpu := func() (ticks int) {
		for _, field := range strings.Fields(readProc(t, lockstep, "stat"))[13:15] {
			n, err := strconv.Atoi(field)
			expectNoError(t, err)
			ticks += n
		}
		return ticks
	}
	const idle = 30
	before := cpu()
	time.Sleep(idle * time.Second) // The span that is measured.
	t.Logf("idle: %.2f%% of a core, in %d MiB at most", float64(cpu()-before)/idle, peakMiB(t, lockstep))
}
