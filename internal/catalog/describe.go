package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// The version is read first: DDL during the other reads then shows as a change.
const relationSQL = `
	WITH RECURSIVE reached(id) AS (
		SELECT to_regclass($1)::oid
		UNION
		SELECT next.id FROM reached, LATERAL (
			SELECT inhrelid FROM pg_inherits WHERE inhparent = reached.id
			UNION ALL
			SELECT d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
			WHERE r.ev_class = reached.id AND d.refclassid = 'pg_class'::regclass
		) next(id)
	)
	SELECT c.oid, n.nspname::text, c.relname::text, c.relkind::text, {version}, relations::bigint[]
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, (SELECT array_agg(id) FROM reached) r(relations)
	WHERE c.oid = to_regclass($1)`

// versionSQL is the version of a table, or of none where Lockstep's own tables
// are not there yet: a check or a preview needs none, and no batch would match it.
func (c *Catalog) versionSQL(ctx context.Context, tx pgx.Tx) (string, error) {
	function := c.store.Table("lockstep_catalog_version")
	var usable bool
	err := tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
			WHERE (n.nspname, p.proname) = ($1, $2) AND has_schema_privilege(n.oid, 'USAGE'))`, function[0], function[1]).Scan(&usable)
	if !usable {
		return `''`, err
	}
	return function.Sanitize() + `(c.oid, relations)`, nil
}

// The table's own CHECKs are left to checksSQL. tgtype's bits: 1 for each row, 2 before, 4 insert.
const traitsSQL = `
	WITH relation AS (SELECT * FROM pg_class WHERE oid = ANY ($2::bigint[]::oid[])),
	trigger AS (
		SELECT t.*, p.provolatile FROM pg_trigger t JOIN relation r ON r.oid = t.tgrelid JOIN pg_proc p ON p.oid = t.tgfoid
		WHERE t.tgenabled <> 'D' AND t.tgtype & 1 = 1 AND p.proname NOT LIKE 'RI\_FKey\_%' AND p.proname <> 'unique_key_recheck'
	), index AS (SELECT i.* FROM pg_index i JOIN relation r ON r.oid = i.indrelid)
	SELECT
		coalesce((SELECT min(oid::regclass::text) FROM relation WHERE relpersistence <> 'p' OR relkind = 'f'), ''),
		EXISTS (SELECT FROM pg_rewrite WHERE ev_class = $1::bigint::oid),
		EXISTS (SELECT FROM relation WHERE (oid = $1::bigint::oid OR NOT relispartition) AND row_security_active(oid)),
		EXISTS (SELECT FROM pg_constraint c JOIN relation r ON r.oid = c.conrelid WHERE contype IN ('c', 'f') AND conislocal AND r.oid <> $1::bigint::oid)
			OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::bigint::oid AND attgenerated <> '' AND NOT attisdropped)
			OR EXISTS (SELECT FROM index WHERE indexprs IS NOT NULL OR indpred IS NOT NULL),
		EXISTS (SELECT FROM trigger),
		EXISTS (SELECT FROM trigger WHERE tgtype & 6 = 6),
		EXISTS (SELECT FROM trigger WHERE tgtype & 2 = 0 OR provolatile <> 'v')
			OR EXISTS (SELECT FROM index WHERE NOT indimmediate)
			OR EXISTS (SELECT FROM index JOIN pg_class c ON c.oid = indexrelid
				WHERE (indisunique OR indisexclusion) AND indrelid <> $1::bigint::oid AND NOT c.relispartition),
		EXISTS (SELECT FROM trigger WHERE tgdeferrable)`

// A default counts as volatile if it names any function that is.
const columnsSQL = `
	SELECT a.attnum, a.attname::text, a.atttypid::bigint, a.atttypmod, a.attnotnull, a.attidentity <> '', a.attgenerated <> '',
		coalesce(pg_get_expr(coalesce(d.adbin, t.typdefaultbin), a.attrelid), ''),
		EXISTS (SELECT FROM regexp_matches(coalesce(d.adbin, t.typdefaultbin)::text, 'funcid (\d+)', 'g') call
			JOIN pg_proc p ON p.oid = call[1]::oid WHERE p.provolatile = 'v'),
		coalesce(NOT c.collisdeterministic, false)
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
	LEFT JOIN pg_collation c ON c.oid = a.attcollation
	WHERE a.attrelid = $1::bigint::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

const uniquesSQL = `
	SELECT c.relname::text, (i.indkey::int2[])[0:i.indnkeyatts - 1], i.indisprimary,
		i.indisunique AND i.indisvalid AND NOT i.indisexclusion AND i.indpred IS NULL AND i.indexprs IS NULL, NOT i.indimmediate
	FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
	WHERE i.indrelid = $1::bigint::oid AND (i.indisunique OR i.indisexclusion) ORDER BY 1`

const constraintsSQL = `
	SELECT c.contype = 'f' AND c.conrelid = $1::bigint::oid, c.confrelid = $1::bigint::oid, c.confrelid::bigint, c.conkey, c.confkey,
		ARRAY(SELECT a.attname::text FROM unnest(c.confkey) WITH ORDINALITY k(number, place)
			JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.confrelid, k.number) ORDER BY place),
		CASE WHEN c.condeferred AND c.conparentid = 0 THEN format('%I.%I', n.nspname, c.conname) ELSE '' END
	FROM pg_constraint c JOIN pg_namespace n ON n.oid = c.connamespace
	WHERE c.conrelid = ANY ($2::bigint[]::oid[]) OR c.confrelid = ANY ($2::bigint[]::oid[]) ORDER BY c.oid`

const checksSQL = `SELECT pg_get_expr(conbin, conrelid), conkey FROM pg_constraint WHERE conrelid = $1::bigint::oid AND contype = 'c' ORDER BY oid`

// A description is a table being read.
type description struct {
	relation.Table
	// places maps the numbers of writable attributes to their columns.
	places map[int16]int
	types  []typeUse
}

func (c *Catalog) describe(ctx context.Context, tx pgx.Tx, name sqlname.Name) (*relation.Table, error) {
	d := description{places: map[int16]int{}}
	var kind string
	version, err := c.versionSQL(ctx, tx)
	if err == nil {
		err = tx.QueryRow(ctx, strings.Replace(relationSQL, "{version}", version, 1), name.SQL()).
			Scan(&d.OID, &d.Name.Schema, &d.Name.Table, &kind, &d.Version, &d.Relations)
	}
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, missingTable(ctx, tx, name)
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"r", "p", "v", "f"}, kind):
		return nil, fmt.Errorf("%s is neither a table nor a view, so takes no rows; name a table", d.Name)
	}

	var queries pgx.Batch
	oid := int64(d.OID)
	queries.Queue(traitsSQL, oid, d.Relations).QueryRow(func(row pgx.Row) error {
		return row.Scan(&d.Undurable, &d.View, &d.RowSecurity, &d.Checked, &d.Triggers, &d.BeforeInsert, &d.SeesStatement, &d.DeferredTriggers)
	})
	queries.Queue(columnsSQL, oid).Query(d.readColumns)
	queries.Queue(uniquesSQL, oid).Query(d.readUniques)
	queries.Queue(constraintsSQL, oid, d.Relations).Query(d.readConstraints)
	queries.Queue(checksSQL, oid).Query(d.readChecks)
	if err := tx.SendBatch(ctx, &queries).Close(); err != nil {
		return nil, err
	}
	return &d.Table, resolveTypes(ctx, tx, d.Columns, d.types)
}

func (d *description) readColumns(rows pgx.Rows) error {
	var number int16
	var column relation.Column
	var use typeUse
	var generated bool
	_, err := pgx.ForEachRow(rows, []any{
		&number, &column.Name, &use.oid, &use.modifier, &column.NotNull, &column.Identity, &generated, &column.Default, &column.Volatile, &column.Loose,
	}, func() error {
		if generated {
			d.Generated = append(d.Generated, column.Name)
			return nil
		}
		column.Number = number
		d.places[number] = len(d.Columns)
		d.Columns, d.types = append(d.Columns, column), append(d.types, use)
		return nil
	})
	return err
}

// columns returns those of the attributes that can be written.
func (d *description) columns(numbers []int16) (columns []int) {
	for _, number := range numbers {
		if place, writable := d.places[number]; writable {
			columns = append(columns, place)
		}
	}
	return columns
}

func (d *description) readUniques(rows pgx.Rows) error {
	var unique relation.Unique
	var numbers []int16
	_, err := pgx.ForEachRow(rows, []any{&unique.Name, &numbers, &unique.Primary, &unique.Plain, &unique.Deferrable}, func() error {
		unique.Columns = d.columns(numbers)
		unique.Plain = unique.Plain && len(unique.Columns) == len(numbers)
		d.Uniques = append(d.Uniques, unique)
		return nil
	})
	return err
}

func (d *description) readChecks(rows pgx.Rows) error {
	var check string
	var numbers, read []int16
	var checks []string
	_, err := pgx.ForEachRow(rows, []any{&check, &numbers}, func() error {
		checks, read = append(checks, "("+check+")"), append(read, numbers...)
		return nil
	})
	slices.Sort(read)
	read = slices.Compact(read)
	if columns := d.columns(read); !d.Checked && len(columns) == len(read) {
		d.Checks, d.CheckColumns = checks, columns
	}
	d.Checked = d.Checked || len(checks) > 0
	return err
}

func (d *description) readConstraints(rows pgx.Rows) error {
	var outgoing, incoming bool
	var parent int64
	var ours, theirs []int16
	var parentColumns []string
	var deferred string
	_, err := pgx.ForEachRow(rows, []any{&outgoing, &incoming, &parent, &ours, &theirs, &parentColumns, &deferred}, func() error {
		if outgoing {
			d.ForeignKeys = append(d.ForeignKeys, relation.ForeignKey{
				Columns: d.columns(ours), Parent: uint32(parent), ParentColumns: slices.Clone(parentColumns),
			})
		}
		if incoming {
			d.Referenced = append(d.Referenced, d.columns(theirs))
			// A change of any column may change a generated one that is referred to.
			d.SeesStatement = d.SeesStatement || len(d.columns(theirs)) < len(theirs)
		}
		if deferred != "" {
			d.Deferred = append(d.Deferred, deferred)
		}
		return nil
	})
	return err
}
