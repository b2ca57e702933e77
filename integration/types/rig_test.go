// Package types_test checks what Lockstep stores in each type of column against
// real PostgreSQL.
package types_test

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/integration/harness/onepartition"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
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
	*onepartition.Rig
	// objects are the values of the records yet to be staged.
	objects []record.Value
	name    sqlname.Name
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
	return &rig{Rig: onepartition.New(t, pool)}
}

// bind chooses how later batches are written.
func (r *rig) bind(t *testing.T, spec table.Spec) {
	t.Helper()
	r.name, spec.UnknownFields.Action = sqlname.Name{Table: spec.Name}, table.Ignore
	r.Map(func(_ context.Context, m *transform.Message) error {
		m.Emit(spec.Name, r.objects[0].Items...)
		r.objects = r.objects[1:]
		return nil
	}, spec)
}

// write commits one batch, with a row for each object. It returns the codes of
// the dead letters.
func (r *rig) write(t *testing.T, objects ...record.Value) (codes []string) {
	t.Helper()
	target, err := r.Catalog.Target(t.Context(), 0, r.name)
	must(t, err)
	r.target, r.objects = target, objects
	batch, unconverted := r.Stage(make([]record.Record, len(objects))...), 0
	for _, chunk := range batch.Chunks {
		for i := range chunk.Len() {
			if chunk.Fate(i) == stage.Rejected {
				unconverted++
			}
		}
	}
	report := r.Commit(batch)
	unchecked := func(c relation.Column) bool { return !c.Type.Checked() }
	if refused := len(report.Rejects) - unconverted; refused > 0 && target.Spec.Mode != table.SQL && !slices.ContainsFunc(target.Table.Columns, unchecked) {
		t.Errorf("every column counts as checked, yet Postgres refused %d rows", refused)
	}
	return report.Rejects
}
