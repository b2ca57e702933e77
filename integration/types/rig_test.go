// Package types_test checks what Lockstep stores in each type of column against
// real PostgreSQL.
package types_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig writes values to tables as one partition's records, with no Kafka.
type rig struct {
	writer *txsink.Writer
	cursor *txsink.Cursor
	batch  txsink.Batch
	tables txsink.Tables
	name   table.Name
	// target is that of the last write.
	target *relation.Target
}

// newRig writes through sessions of its own, which have these settings.
func newRig(t *testing.T, db *postgres.DB, settings map[string]string) *rig {
	t.Helper()
	ctx := t.Context()
	config, err := pgxpool.ParseConfig(db.URL)
	must(t, err)
	for name, value := range settings {
		config.ConnConfig.RuntimeParams[name] = value
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	must(t, err)
	t.Cleanup(pool.Close)
	must(t, migrations.Up(ctx, pool, "public"))

	sink := &txsink.Sink{Store: offsets.NewStore(pool, "public", "types"), Owner: offsets.NewOwner()}
	t.Cleanup(func() { must(t, sink.Store.Close()) })
	sink.Policy.MaxBad.Records = 1 << 30
	must(t, sink.Policy.Resolve(txsink.DeadLetter))
	start := []offsets.Position{{Partition: offsets.Partition{Topic: "t"}}}
	must(t, sink.Store.Seed(ctx, start, func(pgx.Tx) ([]offsets.Position, error) { return start, nil }))
	claims, err := sink.Store.Claim(ctx, sink.Owner, []offsets.Request{{Partition: start[0].Partition}})
	must(t, err)
	return &rig{writer: sink.NewWriter(), cursor: txsink.NewCursor(claims[0], txsink.Tolerance{})}
}

// bind chooses how later batches are written.
func (r *rig) bind(t *testing.T, spec table.Spec) {
	t.Helper()
	must(t, spec.Resolve(table.Insert))
	r.tables.Catalog, r.name = catalog.New(r.writer.Store, []table.Spec{spec}), table.Name{Table: spec.Name}
}

// write commits one batch, with a row for each object. It returns the codes of
// the dead letters.
func (r *rig) write(t *testing.T, objects ...record.Value) (codes []string) {
	t.Helper()
	r.batch.Reset()
	span := r.batch.Open(r.cursor, r.cursor.Offset)
	r.tables.Span = span
	target, err := r.tables.Target(t.Context(), 0, r.name)
	must(t, err)
	r.target = target
	unconverted := 0
	for _, object := range objects {
		rec := record.Record{Topic: "t", Offset: span.End}
		cells, err := encode(target, object)
		if reject, ok := errors.AsType[*record.Reject](err); ok {
			r.batch.Add(span, &rec, nil, reject)
			unconverted++
			continue
		}
		must(t, err)
		r.batch.Add(span, &rec, []relation.Row{{Target: target, Cells: cells}}, nil)
	}
	report := r.writer.Write(t.Context(), &r.batch, func() error { return nil })
	must(t, span.Err)
	unchecked := func(c relation.Column) bool { return !c.Type.Checked() }
	if refused := len(report.Rejects) - unconverted; refused > 0 && target.Spec.Mode != table.SQL && !slices.ContainsFunc(target.Table.Columns, unchecked) {
		t.Errorf("every column counts as checked, yet Postgres refused %d rows", refused)
	}
	return report.Rejects
}

func encode(target *relation.Target, object record.Value) (cells []byte, err error) {
	for i, column := range target.Table.Columns {
		if cells, err = target.Codecs[i].Append(cells, new(object.Field(column.Name))); err != nil {
			return nil, err
		}
	}
	return cells, nil
}
