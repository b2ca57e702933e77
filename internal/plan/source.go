package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

func isListed(letter byte) bool { return letter == supplied || letter == masked || letter == optional }

// listed returns the columns that travel as parameters.
func (s *shape) listed() []int {
	if s.parameters == nil {
		for i, letter := range s.pattern {
			if isListed(letter) {
				s.parameters = append(s.parameters, i)
			}
		}
	}
	return s.parameters
}

// A builder writes the statement of one shape.
type builder struct {
	*shape
	Statement
	// source is a query of the step's rows: c0, c1 and so on by column, states, and ord.
	source string
	// keys is an array of the step's keys, if they are of one plain column.
	keys string
	// movedRow is the FROM and WHERE that find the row which a change of key removed.
	movedRow  string
	movedRows string
	moveKey   string
	// gathered are the queries, of one row each, that give the Captures.
	gathered []string
}

func (b *builder) parameter(oid uint32) string {
	b.Types = append(b.Types, oid)
	return fmt.Sprintf("$%d", len(b.Types))
}

// buildSource declares the parameters: arrays for many rows, and for one row
// scalars, for which Postgres settles on a plan.
func (b *builder) buildSource(many bool) {
	values := func(element, array uint32) string {
		if many {
			return "unnest(" + b.parameter(array) + ")"
		}
		return b.parameter(element)
	}
	var fields []string
	for _, i := range b.listed() {
		element, array, cast := b.columns[i].Type.Parameter()
		field := values(element, array)
		if cast {
			field, b.Casts = field+"::"+b.columns[i].Type.SQL, true
		}
		if many && slices.Equal(b.key, []int{i}) && b.comparable && b.columns[i].checked {
			b.keys = "ARRAY(SELECT " + field + ")"
		}
		fields = append(fields, fmt.Sprintf("%s AS c%d", field, i))
	}
	if b.hasStates {
		fields = append(fields, values(pgtype.ByteaOID, pgtype.ByteaArrayOID)+" AS states")
	}
	if many {
		fields = append(fields, "generate_series(1, "+b.parameter(pgtype.Int4OID)+") AS ord")
	} else {
		fields = append(fields, "1 AS ord")
	}
	if b.move {
		b.moveKey = b.parameter(pgtype.TextOID) + ", " + b.parameter(pgtype.TextOID)
	}
	for i, letter := range b.pattern {
		if c := b.columns[i]; letter == moved {
			fields = append(fields, fmt.Sprintf("(columns ->> %s)::%s AS c%d", sqlname.Literal(c.Name), c.Type.SQL, i))
			b.movedRow = " FROM " + b.movedRows + " WHERE (target, move) = (" + b.moveKey + ")"
		}
	}
	b.source = "SELECT " + strings.Join(fields, ", ") + b.movedRow
}

// Describe returns a query that gives, as text, the value of each of a row's
// Present cells, as its column's type reads it.
func Describe(row relation.Row) (sql string, types []uint32, params [][]byte) {
	var fields []string
	for i, cell := range relation.Split(nil, row.Cells) {
		if t := row.Target.Table.Columns[i].Type; cell.State() == relation.Present {
			element, _, _ := t.Parameter()
			types, params = append(types, element), append(params, cell.Bytes())
			fields = append(fields, fmt.Sprintf("$%d::%s", len(types), t.SQL))
		}
	}
	return "SELECT " + strings.Join(fields, ", "), types, params
}

// CompareVersion returns a query that finds the stored row with a row's key, and
// gives 1 if the row's version is the higher, -1 if it is the lower, and 0 for a
// tie. The row's version must be Present.
func CompareVersion(row relation.Row) (sql string, types []uint32, params [][]byte) {
	target, cells := row.Target, relation.Split(nil, row.Cells)
	compared := func(i int, operator string) string {
		column := target.Table.Columns[i]
		element, _, _ := column.Type.Parameter()
		types, params = append(types, element), append(params, cells[i].Bytes())
		return compare(column.Type, fmt.Sprintf("$%d::%s", len(types), column.Type.SQL), operator, "t."+sqlname.Quote(column.Name))
	}
	var sameKey []string
	for _, i := range target.Key {
		sameKey = append(sameKey, compared(i, "="))
	}
	sql = fmt.Sprintf("SELECT CASE WHEN %s THEN 0 WHEN %s THEN -1 ELSE 1 END FROM %s t WHERE %s",
		compared(target.Version, "="), compared(target.Version, "<"), target.Table.Name.SQL(), strings.Join(sameKey, " AND "))
	return sql, types, params
}
