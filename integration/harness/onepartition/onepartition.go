// Package onepartition stages and commits records of one partition on real PostgreSQL, with no Kafka.
package onepartition

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Rig is a new group, which has claimed the only partition of topic t.
type Rig struct {
	Sink    *txsink.Sink
	Writer  *txsink.Writer
	Catalog *catalog.Catalog

	t      testing.TB
	stager stage.Stager
	cursor txsink.Cursor
}

// New makes Lockstep's tables, and lets any number of records be bad.
func New(t testing.TB, pool *pgxpool.Pool) *Rig {
	t.Helper()
	ctx, owner := t.Context(), offsetstore.NewOwner()
	must(t, migrations.Up(ctx, pool, "public"))
	sink := &txsink.Sink{Store: offsetstore.NewStore(pool, "public", string(owner)), Owner: owner}
	t.Cleanup(func() { must(t, sink.Store.Close()) })
	sink.Policy = txsink.Policy{MaxBad: txsink.MaxBad{Records: 1 << 30}}
	must(t, sink.Policy.Resolve(txsink.DeadLetter))
	start := []offsets.Position{{Partition: offsets.Partition{Topic: "t"}}}
	must(t, sink.Store.Seed(ctx, start, func(pgx.Tx) ([]offsets.Position, error) { return start, nil }))
	claims, err := sink.Store.Claim(ctx, owner, []offsetstore.Request{{Partition: start[0].Partition}})
	must(t, err)
	return &Rig{Sink: sink, Writer: sink.NewWriter(), t: t, cursor: txsink.Cursor{}.At(claims[0])}
}

// Map says how later records, which are JSON, become rows. first may be nil.
func (r *Rig) Map(first transform.Func, specs ...table.Spec) {
	r.t.Helper()
	for i := range specs {
		must(r.t, specs[i].Resolve(table.Insert))
	}
	var formats format.Config
	must(r.t, formats.Resolve())
	set, err := format.Open(formats)
	must(r.t, err)
	program, err := mapping.Compile(mapping.Config{Format: formats, Tables: specs, OnUnmatched: table.Skip, Func: first})
	must(r.t, err)
	r.Catalog = catalog.New(r.Sink.Store, specs)
	r.stager = stage.Stager{Mapper: program.NewMapper(set), Catalog: r.Catalog}
}

// Stage gives records the next offsets, and returns their batch.
func (r *Rig) Stage(records ...record.Record) txsink.Batch {
	r.t.Helper()
	batch := txsink.Batch{Cursors: map[offsets.Partition]txsink.Cursor{r.cursor.Partition: r.cursor}}
	if len(records) == 0 {
		return batch
	}
	for i := range records {
		records[i].Topic, records[i].Offset = r.cursor.Topic, r.cursor.Offset+int64(i)
	}
	for run := kafka.RunOf(records...); !run.Empty(); {
		var chunk *stage.Chunk
		chunk, run = r.stager.Stage(r.t.Context(), stage.Job{Run: run, RejectThrough: -1})
		must(r.t, chunk.Err)
		batch.Chunks = append(batch.Chunks, chunk)
	}
	return batch
}

// Commit commits a batch, which must get to its end.
func (r *Rig) Commit(batch txsink.Batch) txsink.Report {
	r.t.Helper()
	report := r.Writer.Commit(r.t.Context(), batch, func() error { return nil })
	for _, outcome := range report.Outcomes {
		must(r.t, outcome.Err)
		r.cursor = outcome.Cursor
	}
	return report
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
