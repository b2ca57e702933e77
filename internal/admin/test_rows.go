package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
)

// An Expectation is the rows that a query must return: in their order, if it has an ORDER BY.
type Expectation struct {
	Query string
	Rows  [][]Cell
}

// A Cell is a value of a row.
type Cell struct {
	// Text is nil for NULL.
	Text []byte
	// JSON is set if it stands for a list or an object.
	JSON bool
}

var orderBy = regexp.MustCompile(`(?i)\border\s+by\b`)

// mostRowsShown bounds each side of a difference.
const mostRowsShown = 50

// compareRows returns how the query's rows differ from those expected, or "".
func (t *tester) compareRows(ctx context.Context, expectation Expectation) (string, error) {
	tx, err := t.Store.Pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'`})
	if err != nil {
		return "", err
	}
	defer func() {
		_ = tx.Rollback(ctx) // If it fails, so does all that follows.
	}()
	// A cursor takes nothing but a query, so no COMMIT.
	conn := tx.Conn().PgConn()
	result := conn.ExecParams(ctx, `DECLARE lockstep_expected CURSOR FOR `+expectation.Query, nil, nil, nil, nil).Read()
	if result.Err == nil {
		result = conn.ExecParams(ctx, `FETCH ALL FROM lockstep_expected`, nil, nil, nil, nil).Read()
	}
	if result.Err != nil {
		return "", result.Err
	}
	c := comparison{tx: tx, columns: result.FieldDescriptions, known: map[question]bool{}}
	difference := c.difference(ctx, expectation.Rows, result.Rows, orderBy.MatchString(expectation.Query))
	return difference, c.err
}

// A comparison has Postgres judge values by their columns' types, so that 2.5 is 2.50, and true is t.
type comparison struct {
	tx      pgx.Tx
	columns []pgconn.FieldDescription
	known   map[question]bool
	// err is the first failure that says nothing about the values.
	err error
}

type question struct {
	column    int
	want, got string
}

func (c *comparison) difference(ctx context.Context, want [][]Cell, got [][][]byte, ordered bool) string {
	equal := func(want []Cell, got [][]byte) bool { return c.equalRows(ctx, want, got) }
	if slices.EqualFunc(want, got, equal) {
		return ""
	}
	var missing []string
	extra := slices.Clone(got)
	for _, row := range want {
		if i := slices.IndexFunc(extra, func(other [][]byte) bool { return equal(row, other) }); i >= 0 {
			extra = slices.Delete(extra, i, i+1)
		} else {
			missing = append(missing, showRow(row))
		}
	}
	switch {
	case len(missing)+len(extra) > 0:
		return fmt.Sprintf("want %d, got %d; - is missing, + is not expected", len(want), len(got)) +
			showRows("- ", missing) + showRows("+ ", list.Map(extra, c.showResult))
	case ordered:
		return "the rows come in another order" + showRows("  ", list.Map(got, c.showResult))
	}
	return ""
}

func (c *comparison) equalRows(ctx context.Context, want []Cell, got [][]byte) bool {
	if len(want) != len(got) {
		return false
	}
	for i := range want {
		if (want[i].Text == nil) != (got[i] == nil) || string(want[i].Text) != string(got[i]) && !c.equalValues(ctx, i, want[i], got[i]) {
			return false
		}
	}
	return true
}

// equalValues takes a text that is no value of the column's type for a different one.
func (c *comparison) equalValues(ctx context.Context, column int, want Cell, got []byte) bool {
	asked := question{column, string(want.Text), string(got)}
	if equal, known := c.known[asked]; known {
		return equal
	}
	oid := c.columns[column].DataTypeOID
	if oid == pgtype.JSONOID {
		oid = pgtype.JSONBOID
	}
	sql, types, text := `SELECT $1 = $2`, []uint32{oid, oid}, want.Text
	if want.JSON {
		sql, types[0] = `SELECT $1 = to_jsonb($2)`, pgtype.JSONBOID
	} else if oid == pgtype.JSONBOID && !json.Valid(text) {
		text, _ = json.Marshal(string(text)) // A string always has a JSON form.
	}
	err := pgx.BeginFunc(ctx, c.tx, func(tx pgx.Tx) error {
		result := tx.Conn().PgConn().ExecParams(ctx, sql, [][]byte{text, got}, types, nil, nil).Read()
		c.known[asked] = result.Err == nil && string(result.Rows[0][0]) == "t"
		return result.Err
	})
	if c.err == nil && (pg.Code(err) == "" || pg.Passing(err)) {
		c.err = err
	}
	return c.known[asked]
}

// showResult writes a row as a test would expect it.
func (c *comparison) showResult(row [][]byte) string {
	cells := make([]Cell, len(row))
	for i, text := range row {
		cells[i].Text = text
		switch c.columns[i].DataTypeOID {
		case pgtype.JSONOID, pgtype.JSONBOID:
			cells[i].JSON = string(text) != "null"
		case pgtype.BoolOID:
			if text != nil {
				cells[i].Text = strconv.AppendBool(nil, string(text) == "t")
			}
		}
	}
	return showRow(cells)
}

// needsNoQuotes matches texts that YAML reads as they are, within brackets.
var needsNoQuotes = regexp.MustCompile(`^-?[\w/]([\w./@+:-]*[\w/])?$`)

func showRow(row []Cell) string {
	return "[" + strings.Join(list.Map(row, func(cell Cell) string {
		switch text := string(cell.Text); {
		case cell.Text == nil:
			return "null"
		case cell.JSON || needsNoQuotes.MatchString(text) && !strings.EqualFold(text, "null"):
			return text
		default:
			return strconv.Quote(text)
		}
	}), ", ") + "]"
}

func showRows(mark string, rows []string) (text string) {
	for _, row := range rows[:min(len(rows), mostRowsShown)] {
		text += "\n" + mark + row
	}
	if more := len(rows) - mostRowsShown; more > 0 {
		text += fmt.Sprintf("\n%sand %d more", mark, more)
	}
	return text
}
