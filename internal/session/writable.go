package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// prepareWait is how long trying a statement may wait for a lock.
const prepareWait = 5 * time.Second

// CheckWritable reports what would keep our role from writing target: missing grants,
// and in SQL mode statements that Postgres does not accept. It changes nothing.
// Faults are [setting.Error]s, with paths relative to the entry.
func (s *Session) CheckWritable(ctx context.Context, target *relation.Target) error {
	grants, err := s.MissingGrants(ctx, target.Table.Name, privileges(target.Spec)...)
	if err != nil {
		return err
	}
	var faults []error
	if len(grants) > 0 {
		faults = append(faults, setting.Errorf("name", "the role lacks a privilege; run: %s", strings.Join(grants, " ")))
	}
	if target.Spec.Mode != table.SQL {
		return errors.Join(faults...)
	}
	statement := plan.Script(target)
	for i, sql := range statement.SQL {
		err := s.Store.Transact(ctx, prepareWait, func(tx pgx.Tx) error {
			_, err := tx.Conn().PgConn().Prepare(ctx, "", sql, statement.Types)
			return err
		})
		if pg.Passing(err) {
			return err
		}
		if err != nil {
			faults = append(faults, setting.Errorf("sql", "statement %d must be a SELECT, INSERT, UPDATE, "+
				"DELETE or MERGE that Postgres accepts: %v", i+1, err))
		}
	}
	return errors.Join(faults...)
}

func privileges(spec *table.Spec) []string {
	var needed []string
	need := func(when bool, privileges ...string) {
		if when {
			needed = append(needed, privileges...)
		}
	}
	need(spec.Mode.Keyed(), "SELECT", "UPDATE")
	need(spec.Mode == table.Insert || spec.Mode == table.Upsert || spec.OnMissing == table.InsertRow, "INSERT")
	need(spec.OnDelete.Action == table.DeleteRow || spec.OnTruncate == table.TruncateRows, "DELETE")
	return needed
}

// MissingGrants returns the statements that would give our role the privileges
// on a table, on its schema and, for INSERT, on the sequences of its defaults.
func (s *Session) MissingGrants(ctx context.Context, name sqlname.Name, privileges ...string) ([]string, error) {
	rows, _ := s.Store.Pool.Query(ctx, `
		WITH target AS (
			SELECT c.oid, c.relnamespace, format('%I.%I', n.nspname, c.relname) AS name
			FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE (n.nspname, c.relname) = ($1, $2)
		)
		SELECT format('GRANT USAGE ON SCHEMA %I TO %I;', $1::text, current_user) FROM target WHERE NOT has_schema_privilege(relnamespace, 'USAGE')
		UNION ALL
		SELECT format('GRANT %s ON %s TO %I;', string_agg(privilege, ', '), name, current_user)
		FROM target, unnest($3::text[]) privilege WHERE NOT has_table_privilege(oid, privilege) GROUP BY name
		UNION ALL
		SELECT DISTINCT format('GRANT USAGE ON SEQUENCE %s TO %I;', s.seqrelid::regclass, current_user)
		FROM target JOIN pg_attrdef a ON a.adrelid = target.oid
		JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid AND d.refclassid = 'pg_class'::regclass
		JOIN pg_sequence s ON s.seqrelid = d.refobjid
		WHERE $4 AND NOT has_sequence_privilege(s.seqrelid, 'USAGE, UPDATE')`,
		name.Schema, name.Table, privileges, slices.Contains(privileges, "INSERT"))
	grants, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("reading the privileges on %s: %w", name, err)
	}
	return grants, nil
}
