package etl

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// A rehearsal maps records as a worker would, but only imagines the tables and
// columns that a worker would add.
type rehearsal struct {
	txsink.Tables
	session *session
	mapper  *transform.Mapper
	// imagined are the targets that the database does not have.
	imagined []*relation.Target
	// changes are the statements that the record in hand would cause.
	changes []string
}

func (s *session) newRehearsal() *rehearsal {
	return &rehearsal{session: s, Tables: txsink.Tables{Catalog: catalog.New(s.store, s.config.Tables)}, mapper: s.program.NewMapper(s.formats)}
}

// rehearse returns a record's rows, which last until the next call, and a batch of them.
func (r *rehearsal) rehearse(ctx context.Context, rec *record.Record) ([]relation.Row, *txsink.Batch, error) {
	batch := &txsink.Batch{}
	var claim offsets.Claim
	claim.RejectThrough = -1
	claim.Topic, claim.Number = rec.Topic, rec.Partition
	r.Span, r.changes = batch.Open(txsink.NewCursor(claim, txsink.Tolerance{}), rec.Offset), nil
	rows, err := r.session.mapRecord(ctx, r.mapper, rec, r)
	if err == nil {
		batch.Add(r.Span, rec, rows, nil)
	}
	return rows, batch, err
}

func (r *rehearsal) isImagined(row relation.Row) bool { return slices.Contains(r.imagined, row.Target) }

func (r *rehearsal) Create(ctx context.Context, entry int, name table.Name, columns []relation.Definition, key []string) (*relation.Target, error) {
	r.changes = append(r.changes, catalog.CreateSQL(name, columns, key))
	return r.imagine(ctx, entry, name, relation.Table{Name: name}, columns, key)
}

func (r *rehearsal) AddColumns(ctx context.Context, entry int, name table.Name, columns []relation.Definition) (*relation.Target, error) {
	present, err := r.Target(ctx, entry, name)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		r.changes = append(r.changes, "ALTER TABLE "+name.SQL()+" ADD COLUMN "+table.Quote(column.Name)+" "+column.Type)
	}
	return r.imagine(ctx, entry, name, *present.Table, columns, nil)
}

func (r *rehearsal) imagine(ctx context.Context, entry int, name table.Name, t relation.Table, columns []relation.Definition, key []string) (*relation.Target, error) {
	target, err := r.Imagine(ctx, entry, name, t, columns, key)
	if err == nil {
		r.imagined = append(r.imagined, target)
	}
	return target, err
}
