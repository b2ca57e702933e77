package txsink_test

import (
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestMain(m *testing.M) { postgres.Main(m) }

// A bench maps JSON records of one partition and writes them, with no Kafka.
type bench struct {
	t      testing.TB
	db     *postgres.DB
	writer *txsink.Writer
	mapper *transform.Mapper
	tables txsink.Tables
	cursor *txsink.Cursor
	batch  txsink.Batch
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
	ctx := t.Context()
	must(t, migrations.Up(ctx, db.Pool, "public"))
	for i := range specs {
		must(t, specs[i].Resolve(table.Insert))
	}
	var formats format.Config
	must(t, formats.Resolve())
	set, err := format.Open(formats)
	must(t, err)
	program, err := transform.Compile(transform.Config{Format: formats, Tables: specs, OnUnmatched: table.Skip})
	must(t, err)

	owner := offsets.NewOwner()
	sink := &txsink.Sink{Store: offsets.NewStore(db.Pool, "public", string(owner)), Owner: owner}
	t.Cleanup(func() { must(t, sink.Store.Close()) })
	sink.Policy = txsink.Policy{MaxBad: txsink.MaxBad{Records: 1 << 30}, ForeignKeyWait: new(time.Duration(0))}
	must(t, sink.Policy.Resolve(txsink.DeadLetter))
	start := []offsets.Position{{Partition: offsets.Partition{Topic: "t"}}}
	must(t, sink.Store.Seed(ctx, start, func(pgx.Tx) ([]offsets.Position, error) { return start, nil }))
	claims, err := sink.Store.Claim(ctx, owner, []offsets.Request{{Partition: start[0].Partition}})
	must(t, err)
	return &bench{
		t: t, db: db, writer: sink.NewWriter(), mapper: program.NewMapper(set),
		tables: txsink.Tables{Catalog: catalog.New(sink.Store, specs)}, cursor: txsink.NewCursor(claims[0], txsink.Tolerance{}),
	}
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
	b.t.Helper()
	b.batch.Reset()
	span := b.batch.Open(b.cursor, b.cursor.Offset)
	b.tables.Span = span
	for _, m := range messages {
		rec := record.Record{Topic: "t", Offset: span.End, Key: orNull(m.key), Value: orNull(m.value)}
		rows, err := b.mapper.Map(b.t.Context(), &rec, &b.tables)
		reject, isReject := errors.AsType[*record.Reject](err)
		if !isReject {
			must(b.t, err)
		}
		b.batch.Add(span, &rec, rows, reject)
	}
	// A pipeline would try again after a time-out, and with smaller batches than these.
	b.writer.SetTimeout(daemon.Patience)
	report := b.writer.Write(b.t.Context(), &b.batch, func() error { return nil })
	must(b.t, span.Err)
	return report
}

// letters returns the offset and the code of each dead letter.
func (b *bench) letters() []string {
	return b.db.Rows(`SELECT "offset", code FROM kafka_dead_letters WHERE consumer_group = $1 ORDER BY 1`, b.writer.Store.Group)
}

func TestRowsOffsetAndDeadLetterCommit(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE TABLE l (n bigint CHECK (n > 0))`)
	newBench(t, db, table.Spec{Name: "l"}).write(values(`{"n":1}`, `{"n":-1}`, `{"n":2}`, `{"n"`)...)
	db.Expect(`TABLE l`, "1", "2")
	db.Expect(`SELECT "offset", code FROM kafka_dead_letters ORDER BY 1`, "1|check_violation", "3|invalid_json")
	db.Expect(`SELECT "offset", applied, rejected FROM kafka_offsets`, "4|2|2")
}
