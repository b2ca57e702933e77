// Package integration tests the lockstep binary and the library from outside,
// on real Apache Kafka and real PostgreSQL.
package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestMain(m *testing.M) { harness.Main(m) }

// intoL writes to the table of newLog.
const intoL = `tables: [{name: l}]`

// newLog returns an environment with one topic, and a table l(n) that has no
// key, so that duplicates show.
func newLog(t *testing.T, partitions int, configs ...string) (*harness.Env, *broker.Topic) {
	t.Helper()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint)`)
	return env, env.Topic(partitions, configs...)
}

// numbered returns the records {"n":from} to {"n":to}, for one partition.
func numbered(partition int32, from, to int) (records []broker.Record) {
	for n := from; n <= to; n++ {
		records = append(records, broker.Record{Partition: partition, Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return records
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
