package catalog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A typeUse is a type with the modifier that one column gives it.
type typeUse struct {
	oid      int64
	modifier int32
}

// typesSQL finds the given types, and all that they are made of. inner is a
// domain's base, an array's element, a range's subtype or a multirange's range.
const typesSQL = `
	WITH RECURSIVE described AS NOT MATERIALIZED (
		SELECT t.*, CASE
				WHEN t.typtype = 'd' THEN t.typbasetype
				WHEN t.typtype = 'r' THEN (SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)
				WHEN t.typtype = 'm' THEN (SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid)
				WHEN t.typinput = 'array_in'::regproc THEN t.typelem ELSE 0 END AS inner_type,
			ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS field_types
		FROM pg_type t
	), needed(id) AS (
		SELECT unnest($1::bigint[]::oid[])
		UNION
		SELECT unnest(t.inner_type || t.field_types) FROM needed JOIN described t ON t.oid = needed.id
	)
	SELECT t.oid::bigint, t.typarray::bigint, t.typname::text, n.nspname::text, t.typtype::text, t.typdelim::text, t.typtypmod,
		t.inner_type::bigint, t.field_types::bigint[],
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
		ARRAY(SELECT atttypmod FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
	FROM described t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = ANY (ARRAY(SELECT id FROM needed))`

type typeRow struct {
	OID, ArrayOID                 int64
	Name, Schema, Kind, Delimiter string
	DomainModifier                int32
	Inner                         int64
	FieldTypes                    []int64
	FieldNames                    []string
	FieldModifiers                []int32
}

type typeRows map[int64]*typeRow

// resolveTypes gives each column the type of its use.
func resolveTypes(ctx context.Context, tx pgx.Tx, columns []relation.Column, uses []typeUse) error {
	rows, _ := tx.Query(ctx, typesSQL, list.Map(uses, func(use typeUse) int64 { return use.oid }))
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[typeRow])
	if err != nil {
		return err
	}
	known := typeRows(list.By(found, func(row typeRow) int64 { return row.OID }))
	for i, use := range uses {
		if known[use.oid] == nil {
			return fmt.Errorf("the type of column %s was dropped while it was read", sqlname.Spell(columns[i].Name))
		}
		columns[i].Type = known.resolve(use)
	}
	return nil
}

func (known typeRows) resolve(use typeUse) *relation.Type {
	row := known[use.oid]
	if row.Kind == "d" {
		base := known.resolve(typeUse{row.Inner, max(use.modifier, row.DomainModifier)})
		base.Domain = true
		return base
	}
	t := &relation.Type{
		OID: uint32(row.OID), ArrayOID: uint32(row.ArrayOID), Name: row.Name, Schema: row.Schema,
		SQL: pgx.Identifier{row.Schema, row.Name}.Sanitize(), Class: relation.Base, Modifier: use.modifier, Delimiter: row.Delimiter,
	}
	switch {
	case row.Kind == "e":
		t.Class = relation.Enum
	case row.Kind == "r":
		t.Class, t.Element = relation.Range, known.resolve(typeUse{row.Inner, -1})
	case row.Kind == "m":
		t.Class, t.Element = relation.Multirange, known.resolve(typeUse{row.Inner, -1})
	case row.Kind == "c":
		t.Class = relation.Composite
		for i, name := range row.FieldNames {
			t.Fields = append(t.Fields, relation.Field{Name: name, Type: known.resolve(typeUse{row.FieldTypes[i], row.FieldModifiers[i]})})
		}
	case row.Inner != 0:
		t.Class, t.Element = relation.Array, known.resolve(typeUse{row.Inner, use.modifier})
	}
	return t
}
