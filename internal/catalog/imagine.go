package catalog

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// Imagine binds entry to t as it would be with more columns, and with key as its
// primary key if that is not empty. The database is not changed, so the target
// serves to make rows, and never to write them.
func (c *Catalog) Imagine(ctx context.Context, entry int, name sqlname.Name, t relation.Table, columns []relation.Definition, key []string) (*relation.Target, error) {
	added := make([]relation.Column, len(columns))
	err := c.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		uses := make([]typeUse, len(columns))
		for i, column := range columns {
			added[i], uses[i].modifier = relation.Column{Name: column.Name, NotNull: column.NotNull}, -1
			if err := tx.QueryRow(ctx, `SELECT $1::text::regtype::oid::bigint`, column.Type).Scan(&uses[i].oid); err != nil {
				return err
			}
		}
		return resolveTypes(ctx, tx, added, uses)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the types of the new columns of %s: %w", name, err)
	}
	t.Columns = slices.Concat(t.Columns, added)
	if len(key) > 0 {
		primary := relation.Unique{Primary: true, Plain: true}
		for _, column := range key {
			primary.Columns = append(primary.Columns, t.Column(column))
		}
		t.Uniques = []relation.Unique{primary}
	}
	target, err := relation.Bind(&c.specs[entry], &t)
	if err != nil {
		return nil, setting.Under(err, "tables", strconv.Itoa(entry))
	}
	return c.remember(use{entry, name}, target), nil
}
