package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	// emptyingWait is short, since others queue behind the wait, and under the time after which Postgres ends one of a deadlock.
	emptyingWait  = 300 * time.Millisecond
	emptyingTries = 50
)

// emptyTables has the pipeline's tables begin empty, within a sandbox.
func (s operation) emptyTables(ctx context.Context) error {
	routed, err := s.RoutedTargets(ctx, s.Store.Pool)
	if err != nil {
		return err
	}
	names := list.Map(routed, func(target *relation.Target) string { return target.Table.Name.SQL() })
	for _, written := range slices.Concat(
		list.Map(s.Tables, func(spec table.Spec) string { return spec.Name }),
		list.Map(s.Rollups, func(spec table.Rollup) string { return spec.Name }),
	) {
		if name, err := sqlname.ParseName(written); err == nil {
			names = append(names, name.SQL())
		}
	}
	var tables, views []string
	// In the order in which a batch locks them.
	err = s.Store.Pool.QueryRow(ctx, `
		SELECT array_agg(oid::regclass::text ORDER BY oid) FILTER (WHERE relkind IN ('r', 'p')),
			array_agg(oid::regclass::text ORDER BY oid) FILTER (WHERE relkind IN ('v', 'f'))
		FROM pg_class WHERE oid IN (SELECT to_regclass(unnest($1::text[])))`, names).Scan(&tables, &views)
	if err != nil {
		return err
	}
	for range emptyingTries {
		if err = s.empty(ctx, tables, views); pg.Code(err) != pg.LockTimeout {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("emptying %s for the time of the test: %w; test on a database that nothing else uses, as a role that may delete",
			strings.Join(append(tables, views...), ", "), err)
	}
	return nil
}

// empty truncates, which is quick, fires no row's trigger, and has sequences begin anew and go back afterwards.
// Where that cannot be, it deletes.
func (s operation) empty(ctx context.Context, tables, views []string) (err error) {
	if len(tables) > 0 {
		err = s.Store.Transact(ctx, emptyingWait, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `TRUNCATE `+strings.Join(tables, ", ")+` RESTART IDENTITY CASCADE`)
			return err
		})
	}
	if pg.Code(err) == pg.InsufficientPrivilege {
		views = append(tables, views...)
	} else if err != nil {
		return err
	}
	return s.Store.Transact(ctx, emptyingWait, func(tx pgx.Tx) error { return deleteRows(ctx, tx, views) })
}

// deleteRows is one statement, so that the tables may refer to each other. An empty table needs no privilege to delete.
func deleteRows(ctx context.Context, tx pgx.Tx, tables []string) error {
	var deletes []string
	for i, name := range tables {
		var filled bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+name+`)`).Scan(&filled); err != nil {
			return err
		}
		if filled {
			deletes = append(deletes, fmt.Sprintf("deleted%d AS (DELETE FROM %s)", i, name))
		}
	}
	if len(deletes) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `WITH `+strings.Join(deletes, ", ")+` SELECT`)
	return err
}

// keepCreated tells a test which tables `create` has made, since those follow their records. It learns nothing else of any live group.
func (s operation) keepCreated(ctx context.Context, test *offsetstore.Store) error {
	err := s.Store.Transact(ctx, emptyingWait, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO `+test.Table("lockstep_groups").Sanitize()+s.Store.SQL(` (consumer_group, targets, go_code, sources)
			SELECT '', '{}', false, coalesce(jsonb_object_agg(key, '{"created": true}'::jsonb), '{}')
			FROM {schema}.lockstep_groups, jsonb_each(sources) WHERE value ? 'created'`))
		return err
	})
	// A test needs none of Lockstep's tables.
	if slices.Contains([]string{pg.UndefinedSchema, pg.UndefinedTable, pg.UndefinedColumn, pg.InsufficientPrivilege}, pg.Code(err)) {
		return nil
	}
	return err
}
