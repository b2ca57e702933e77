package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// Create makes a table, unless someone else has by now, and binds entry to it.
func (c *Catalog) Create(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string) (*relation.Target, error) {
	return c.load(ctx, entry, name, change(name, CreateSQL(name, columns, key)))
}

// CreateSQL returns the statement that makes a table.
func CreateSQL(name sqlname.Name, columns []relation.Definition, key []string) string {
	var parts []string
	for _, column := range columns {
		part := sqlname.Quote(column.Name) + " " + column.Type
		if column.NotNull {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	if len(key) > 0 {
		quoted := make([]string, len(key))
		for i, column := range key {
			quoted[i] = sqlname.Quote(column)
		}
		parts = append(parts, "PRIMARY KEY ("+strings.Join(quoted, ", ")+")")
	}
	return "CREATE TABLE IF NOT EXISTS " + name.SQL() + " (\n  " + strings.Join(parts, ",\n  ") + "\n)"
}

// AddColumns adds those of columns that the table lacks, and binds entry to it
// again. They take NULL, since the stored rows have no value for them.
func (c *Catalog) AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error) {
	return c.load(ctx, entry, name, func(ctx context.Context, tx pgx.Tx) error {
		t, err := c.describe(ctx, tx, name)
		if err != nil {
			return err
		}
		var parts []string
		for _, column := range columns {
			if t.Column(column.Name) < 0 {
				parts = append(parts, "ADD COLUMN IF NOT EXISTS "+sqlname.Quote(column.Name)+" "+column.Type)
			}
		}
		if len(parts) == 0 {
			return nil
		}
		if err := awaitHolders(ctx, tx, t); err != nil {
			return err
		}
		return change(name, "ALTER TABLE "+name.SQL()+" "+strings.Join(parts, ", "))(ctx, tx)
	})
}

func change(name sqlname.Name, sql string) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) error {
		// IF NOT EXISTS does not wait for a table that another worker is creating.
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('lockstep ddl ' || $1, 0))`, name.Table)
		if err == nil {
			_, err = tx.Exec(ctx, sql)
		}
		switch {
		case pg.Code(err) == pg.InsufficientPrivilege:
			return fmt.Errorf("adding to %s, for which the role must own the table or may create in its schema: %w", name, err)
		case err != nil:
			return fmt.Errorf("adding to %s: %w", name, err)
		}
		return nil
	}
}
