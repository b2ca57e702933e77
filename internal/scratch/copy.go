package scratch

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A Shape is what copying and comparing need to know of a table.
type Shape struct {
	// Columns lacks those that are generated.
	Columns []Column
	// Uniques has the primary key first.
	Uniques []Unique
}

// A Column is one of a [Shape].
type Column struct {
	Name, Type string
	NotNull    bool
	Identity   bool
	// Default is SQL, or "". Drawn is set if it is not the same each time, as with a sequence or the clock.
	Default string
	Drawn   bool
	// Assigned is set if a trigger seems to change the column before a row is stored.
	Assigned bool `db:"-"`
}

// A Unique is a unique index or an exclusion constraint.
type Unique struct {
	// Columns is empty unless it is a unique index on whole columns of every row.
	Columns []string
	// Constraint defines it, or else Index does from USING on.
	Constraint, Index string
}

const columnsSQL = `
	SELECT a.attname::text, format_type(a.atttypid, a.atttypmod), a.attnotnull, a.attidentity <> '',
		CASE WHEN a.attidentity <> '' THEN format('nextval(%L)', pg_get_serial_sequence($1, a.attname))
			ELSE coalesce(pg_get_expr(tree, a.attrelid), '') END,
		a.attidentity <> '' OR coalesce(tree::text ~ 'SQLVALUEFUNCTION|COERCEVIAIO', false) OR EXISTS (
			SELECT FROM regexp_matches(tree::text, 'funcid (\d+)', 'g') call JOIN pg_proc p ON p.oid = call[1]::oid WHERE p.provolatile <> 'i')
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum), coalesce(d.adbin, t.typdefaultbin) tree
	WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' ORDER BY a.attnum`

const uniquesSQL = `
	SELECT ARRAY(
			SELECT attname::text FROM unnest((i.indkey::int2[])[0:i.indnkeyatts - 1]) WITH ORDINALITY k(number, place)
			JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, k.number)
			WHERE NOT i.indisexclusion AND i.indpred IS NULL AND i.indexprs IS NULL ORDER BY place),
		coalesce(pg_get_constraintdef(c.oid), ''),
		substring(pg_get_indexdef(i.indexrelid) from ' USING \w+ \(.*')
	FROM pg_index i
	LEFT JOIN pg_constraint c ON (c.conrelid, c.conindid) = (i.indrelid, i.indexrelid) AND c.contype IN ('p', 'u', 'x')
	WHERE i.indrelid = to_regclass($1) AND i.indisvalid AND (i.indisunique OR i.indisexclusion) ORDER BY i.indisprimary DESC, i.indexrelid`

// tgtype's bits: 1 for each row, 2 before.
const triggersSQL = `
	SELECT coalesce(string_agg(prosrc, ' '), '') FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
	WHERE tgrelid = to_regclass($1) AND tgtype & 3 = 3 AND tgenabled <> 'D'`

// Describe returns a table's shape, which is empty if there is no such table.
func Describe(ctx context.Context, tx pgx.Tx, table sqlname.Name) (shape Shape, err error) {
	var triggers string
	rows, _ := tx.Query(ctx, columnsSQL, table.SQL())
	if shape.Columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Column]); err != nil {
		return shape, err
	}
	rows, _ = tx.Query(ctx, uniquesSQL, table.SQL())
	if shape.Uniques, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Unique]); err != nil {
		return shape, err
	}
	err = tx.QueryRow(ctx, triggersSQL, table.SQL()).Scan(&triggers)
	for i, column := range shape.Columns {
		field := `new\s*\.\s*"?` + regexp.QuoteMeta(column.Name) + `"?`
		assignment := regexp.MustCompile(`(?i)` + field + `\s*:=|(?:;|\b(?:begin|then|else|loop))\s*` + field + `\s*=|\binto\s+` + field + `\W`)
		shape.Columns[i].Assigned = assignment.MatchString(triggers)
	}
	return shape, err
}

// Column returns the one of this name, or nil.
func (s Shape) Column(name string) *Column {
	if i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

// CopyOptions say what a copy has, besides the columns.
type CopyOptions struct {
	// Keys are those by which rows are found.
	Keys [][]string
	// Uniques keeps the other unique indexes too, Checks the CHECKs, and Rows the rows.
	Uniques, Checks, Rows bool
}

// Copy makes a table like a live one. Writing it has no effect elsewhere: it has no triggers
// and no foreign keys, and a column whose default would be drawn is left NULL.
func (s *Space) Copy(ctx context.Context, live, to sqlname.Name, options CopyOptions) error {
	return s.Transact(ctx, func(tx pgx.Tx) error {
		shape, err := Describe(ctx, tx, live)
		if err != nil {
			return err
		}
		return Exec(ctx, tx, shape.copying(live.SQL(), to.SQL(), options)...)
	})
}

func (s Shape) copying(live, to string, options CopyOptions) []string {
	like := live + ` INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING STORAGE`
	if options.Checks {
		like += ` INCLUDING CONSTRAINTS`
	}
	statements := []string{`CREATE UNLOGGED TABLE ` + to + ` (LIKE ` + like + `)`}
	for _, column := range s.Columns {
		alter := `ALTER TABLE ` + to + ` ALTER ` + sqlname.Quote(column.Name)
		if column.Drawn {
			statements = append(statements, alter+` SET DEFAULT NULL`)
		}
		if column.Drawn || column.Assigned {
			statements = append(statements, alter+` DROP NOT NULL`)
		}
	}
	if options.Rows {
		columns := strings.Join(list.Map(s.Columns, func(c Column) string { return sqlname.Quote(c.Name) }), ", ")
		statements = append(statements, `INSERT INTO `+to+` (`+columns+`) SELECT `+columns+` FROM `+live)
	}
	for _, unique := range s.Uniques {
		isKey := slices.ContainsFunc(options.Keys, unique.Covers)
		switch {
		case !isKey && !options.Uniques:
		case unique.Constraint == "":
			statements = append(statements, `CREATE UNIQUE INDEX ON `+to+unique.Index)
		case isKey:
			statements = append(statements, `ALTER TABLE `+to+` ADD `+unique.Constraint)
		default:
			// A primary key would refuse the NULL that stands for a drawn value.
			statements = append(statements, `ALTER TABLE `+to+` ADD `+primaryKey.ReplaceAllString(unique.Constraint, "UNIQUE"))
		}
	}
	return statements
}

var primaryKey = regexp.MustCompile(`^PRIMARY KEY`)

// Covers reports whether it is on exactly these columns.
func (u Unique) Covers(columns []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(u.Columns)), slices.Sorted(slices.Values(columns)))
}
