package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/record"
)

// A dryRun stages records as a worker would, but only imagines the tables and
// columns that a worker would add.
type dryRun struct {
	*catalog.Catalog
	stager *stage.Stager
	// imagined are the targets that the database does not have.
	imagined []*relation.Target
	// changes are the statements that the record in hand would cause.
	changes []string
}

func (s operation) newDryRun() *dryRun {
	r := &dryRun{Catalog: catalog.New(s.Store, s.Tables)}
	r.stager = s.NewStager(r)
	return r
}

func (r *dryRun) stage(ctx context.Context, rec *record.Record) *stage.Chunk {
	r.changes = nil
	return r.stager.StageOne(ctx, rec)
}

// withoutPlace returns the cause of a hold at a record, for a message that names the record itself.
func withoutPlace(err error) error {
	if held, ok := errors.AsType[*hold.Error](err); ok {
		return cmp.Or(errors.Unwrap(held.Err), err)
	}
	return err
}

func (r *dryRun) isImagined(row relation.Row) bool { return slices.Contains(r.imagined, row.Target) }

func (r *dryRun) Create(
	ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string,
) (*relation.Target, error) {
	r.changes = append(r.changes, catalog.CreateSQL(name, columns, key))
	return r.imagine(ctx, entry, name, relation.Table{Name: name, Source: &relation.Source{Created: true}}, columns, key)
}

func (r *dryRun) AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error) {
	present, err := r.Target(ctx, entry, name)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		r.changes = append(r.changes, "ALTER TABLE "+name.SQL()+" ADD COLUMN "+column.SQL())
	}
	return r.imagine(ctx, entry, name, *present.Table, columns, nil)
}

func (r *dryRun) Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (*relation.Target, error) {
	present, err := r.Target(ctx, entry, name)
	if err != nil {
		return nil, err
	}
	for _, column := range change.Widened {
		r.changes = append(r.changes, "ALTER TABLE "+name.SQL()+" ALTER COLUMN "+sqlname.Quote(column.Name)+" TYPE "+column.Type)
	}
	t := *present.Table
	t.Source = change.Source
	if len(change.Widened) == 0 && !slices.Contains(r.imagined, present) {
		// The database can still try its rows.
		return r.Imagine(ctx, entry, name, t, nil, nil)
	}
	return r.imagine(ctx, entry, name, t, change.Widened, nil)
}

func (r *dryRun) imagine(
	ctx context.Context, entry int, name sqlname.Name, t relation.Table, columns []relation.Definition, key []string,
) (*relation.Target, error) {
	target, err := r.Imagine(ctx, entry, name, t, columns, key)
	if err == nil {
		r.imagined = append(r.imagined, target)
	}
	return target, err
}
