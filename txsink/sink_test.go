package txsink_test

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/onepartition"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestMain(m *testing.M) { postgres.Main(m) }

// A bench maps JSON records of one partition and writes them, with no Kafka.
type bench struct {
	*onepartition.Rig
	db *postgres.DB
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newBench makes Lockstep's tables in db, and claims a partition for a new group.
func newBench(t testing.TB, db *postgres.DB, specs ...table.Spec) *bench {
	t.Helper()
	b := &bench{onepartition.New(t, db.Pool), db}
	b.Map(nil, specs...)
	return b
}

// A message is a record's key and value, either of which is null if empty.
type message struct{ key, value string }

func values(texts ...string) (messages []message) {
	for _, text := range texts {
		messages = append(messages, message{value: text})
	}
	return messages
}

func orNull(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

// write writes messages as one batch, which must commit to its end.
func (b *bench) write(messages ...message) txsink.Report {
	records := list.Map(messages, func(m message) record.Record { return record.Record{Key: orNull(m.key), Value: orNull(m.value)} })
	// A pipeline would try again after a time-out, and with smaller batches than these.
	b.Writer.SetTimeout(daemon.Patience)
	return b.Commit(b.Stage(records...))
}

// letters returns the offset and the code of each dead letter.
func (b *bench) letters() []string {
	return b.db.Rows(`SELECT "offset", code FROM kafka_dead_letters WHERE consumer_group = $1 ORDER BY 1`, b.Sink.Store.Group)
}

func TestRowsOffsetAndDeadLetterCommit(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE TABLE l (n bigint CHECK (n > 0))`)
	newBench(t, db, table.Spec{Name: "l"}).write(values(`{"n":1}`, `{"n":-1}`, `{"n":2}`, `{"n"`)...)
	db.Expect(`TABLE l`, "1", "2")
	db.Expect(`SELECT "offset", code FROM kafka_dead_letters ORDER BY 1`, "1|check_violation", "3|invalid_json")
	db.Expect(`SELECT "offset", applied, rejected FROM kafka_offsets`, "4|2|2")
}
