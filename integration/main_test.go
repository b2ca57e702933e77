// Package integration tests the lockstep binary and the library from outside,
// on real Apache Kafka and real PostgreSQL.
package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	exitSetup = 2
	exitHeld  = 3
)

// intoL writes to the table of newLog.
const intoL = `tables: [{name: l}]`

// newLog returns an environment with one topic, and a table l(n) that has no
// key, so that duplicates show.
func newLog(t *testing.T, partitions int, configs ...string) (*harness.Env, *broker.Topic) {
	t.Helper()
	env := withLog(harness.New(t))
	return env, env.Topic(partitions, configs...)
}

// withLog gives an environment the table of newLog.
func withLog(env *harness.Env) *harness.Env {
	env.DB.Exec(`CREATE TABLE l (n bigint)`)
	return env
}

// numbered returns the records {"n":from} to {"n":to}, for one partition.
func numbered(partition int32, from, to int) (records []broker.Record) {
	for n := from; n <= to; n++ {
		records = append(records, broker.Record{Partition: partition, Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return records
}

// startIdle starts an instance, and waits until it has written the record 1 and is idle.
func startIdle(env *harness.Env, topic *broker.Topic, config string) *harness.Process {
	topic.Produce(numbered(0, 1, 1)...)
	lockstep := env.Run(config)
	awaitOnce(env, 1)
	return lockstep
}

// awaitOnce waits until l holds exactly the numbers from 1 to last, each once.
func awaitOnce(env *harness.Env, last int) {
	env.DB.Await(`SELECT count(*), count(DISTINCT n), min(n), max(n) FROM l`, fmt.Sprintf("%d|%d|1|%d", last, last, last))
}

// awaitHold waits until the group's only held partition is held for reason, and returns the detail.
func awaitHold(env *harness.Env, reason string) string {
	env.DB.Await(`SELECT hold_reason FROM kafka_offsets WHERE hold_reason IS NOT NULL`, reason)
	return env.DB.Text(`SELECT hold_detail FROM kafka_offsets WHERE hold_reason IS NOT NULL`)
}

// printedBy runs a command that must end with code, and returns all that it prints.
func printedBy(env *harness.Env, code int, config string, args ...string) string {
	process := env.Command(config, args...).ExpectExit(code)
	return process.Stdout() + process.Log()
}

// reportOf runs a command with --json, which must end with code.
func reportOf[T any](t *testing.T, env *harness.Env, code int, config string, args ...string) (report T) {
	t.Helper()
	text := env.Command(config, append(args, "--json")...).ExpectExit(code).Stdout()
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return report
}

// shipped returns a file of the checkout.
func shipped(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// squeezed has one space for each run of white space, so that alignment does not count.
func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

func mentionsEach(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

func expectWords(t *testing.T, text string, parts ...string) {
	t.Helper()
	if err := mentionsEach(text, parts...); err != nil {
		t.Error(err)
	}
}

func expectNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
