package integration

import (
	"debug/buildinfo"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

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

func expectPeak(t *testing.T, process *harness.Process, limitMiB int) {
	t.Helper()
	peak := peakMiB(t, process)
	if t.Logf("peak memory: %d MiB", peak); peak > limitMiB && !isInstrumented(t, process) {
		t.Errorf("that is above %d MiB", limitMiB)
	}
}

// isInstrumented reports whether the process has the race detector, which multiplies its memory.
func isInstrumented(t *testing.T, process *harness.Process) bool {
	info, err := buildinfo.ReadFile(fmt.Sprintf("/proc/%d/exe", process.PID()))
	expectNoError(t, err)
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// A heavyBacklog is records with a filler, which two workers must store within a limit.
type heavyBacklog struct {
	partitions, records, size int
	compression               string
	// noise is the bytes of each record that cannot be compressed.
	noise int
	// entry is the table's, and stores the filler.
	entry    string
	limitMiB int
}

// check has the table locked at first, so that every buffer fills.
func (b heavyBacklog) check(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (n int, filler text)`)
	if strings.Contains(b.entry, "upsert") {
		env.DB.Exec(`ALTER TABLE t ADD PRIMARY KEY (n)`)
	}
	topic := env.Topic(b.partitions, "max.message.bytes=50000000")
	producer, err := broker.Connect(env.Brokers, kafka.ConfigMap{
		"compression.type": b.compression, "batch.size": 1_000_000, "message.max.bytes": 50_000_000, "queue.buffering.max.kbytes": 100_000,
	})
	expectNoError(t, err)
	defer producer.Close()
	filler, noise, random := strings.Repeat("x", b.size-2*b.noise), make([]byte, b.noise), rand.NewChaCha8([32]byte{})
	expectNoError(t, producer.Produce(topic.Name, func(yield func(broker.Record) bool) {
		var value []byte
		for n := range b.records {
			_, _ = random.Read(noise) // It never fails.
			value = fmt.Appendf(value[:0], `{"n":%d,"filler":"%x%s"}`, n, noise, filler)
			if !yield(broker.Record{Partition: int32(n * b.partitions / b.records), Value: value}) {
				return
			}
		}
	}))

	unlock := holdLocks(t, env, `LOCK TABLE t IN SHARE MODE`)
	lockstep := env.Run("workers: 2\ntables: [" + b.entry + "]")
	lockstep.AwaitLog("holds ShareLock")
	unlock()
	env.DB.Await(`SELECT sum(applied) FROM kafka_offsets`, fmt.Sprint(b.records))
	env.DB.Expect(`SELECT count(*), count(DISTINCT n) FROM t`, fmt.Sprintf("%d|%[1]d", b.records))
	expectPeak(t, lockstep, b.limitMiB)
}

func TestMemoryOfACompressedBacklog(t *testing.T) {
	t.Parallel()
	heavyBacklog{2, 500, 900_000, "zstd", 0, "{name: t, exclude: [filler]}", 400}.check(t)
}

// repeatedItems returns a record of 43 KB with some items, whose ids begin at first.
func repeatedItems(first, items int) string {
	ids := make([]string, items)
	for i := range ids {
		ids[i] = strconv.Itoa(first + i)
	}
	list := strings.Join(ids, ",")
	return fmt.Sprintf(`{"items":[%s],"filler":"%s"}`, list, strings.Repeat("x", 43_000-len(list)))
}

func TestMemoryOfRecordsWhoseRowsPassTheLimit(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (n int, raw jsonb)`)
	env.Topic(2).Produce(append(broker.Values(0, repeatedItems(0, 4000)), broker.Values(1, repeatedItems(0, 4000), repeatedItems(0, 3))...)...)
	lockstep := env.Run("workers: 2\ntables: [{name: t, each: value.items, columns: {n: item, raw: value}}]")
	env.DB.Await(`SELECT count(*) FROM t`, "3")
	env.DB.Await(`SELECT count(*) FROM kafka_dead_letters d WHERE d::text LIKE '%pass 128 MiB%'`, "2")
	expectPeak(t, lockstep, 100)
}
