package rollup

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A Rollup is a definition that fits its tables.
type Rollup struct {
	Definition
	// Index is its place in the configuration.
	Index  int
	source *source
	// result is nil until create has made it.
	result *relation
	// totals is the table that has a row for each group: k0, k1 and so on for its keys, n for
	// its rows, and v0 and n0, v1 and n1 and so on for its measures.
	totals sqlname.Name
	// groupBy has the SQL of each key, in the type of its column.
	groupBy  []string
	measures []measure
	// values has the SQL of each output over the totals d, and aggregates over the rows of a group.
	values, aggregates []string
	// types has, by name, the type of each key and output.
	types map[string]string
}

// A source is a table that roll-ups follow.
type source struct {
	*relation
	// read are the columns that they need.
	read []column
}

// explain gives a refusal of Postgres's as a fault of the setting. Any other error stays as it is.
func explain(err error, path ...string) error {
	if pg.Passing(err) {
		return err
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = errors.New(strings.TrimSuffix(cause.Message+"; "+cause.Hint, "; "))
	}
	return setting.Under(err, path...)
}

// bind checks the roll-up against its tables, and works out its types. It changes nothing.
func (r *Rollup) bind(ctx context.Context, tx pgx.Tx) (err error) {
	if r.result, err = describe(ctx, tx, r.Name); err != nil {
		return explain(err, "name")
	}
	if r.result == nil && !r.Create {
		return setting.Errorf("name", "there is no table %s; create it, or set create: true", r.Name)
	}
	for _, f := range r.expressions() {
		if err := r.source.checkExpression(ctx, tx, f.sql); err != nil {
			return explain(err, f.path...)
		}
	}
	if _, _, err := r.source.typeOf(ctx, tx, "true AND "+r.where); err != nil {
		return explain(err, "where")
	}
	r.types = map[string]string{}
	for _, key := range r.keys {
		if err := r.bindKey(ctx, tx, key); err != nil {
			return explain(err, key.path...)
		}
	}
	for _, output := range r.outputs {
		if err := r.bindOutput(ctx, tx, output); err != nil {
			return explain(err, output.path...)
		}
	}
	return r.checkResult()
}

// fickleSQL finds a function that may not give the same twice. Of Postgres's own stable ones, most depend only on the time zone.
const fickleSQL = `
	SELECT coalesce(min(name), '') FROM (
		SELECT proname::text FROM pg_proc WHERE proname = ANY ($1::text[]) GROUP BY proname
		HAVING bool_and(provolatile = 'v' OR provolatile = 's' AND (oid >= 16384 OR pronargs = 0 OR proname = 'current_setting'))
	) found(name)`

// checkExpression notes the columns that an expression reads.
func (s *source) checkExpression(ctx context.Context, tx pgx.Tx, sql string) error {
	// A WHERE refuses aggregates, windows and functions that return sets.
	if _, _, err := s.typeOf(ctx, tx, "(SELECT 1 FROM "+s.from()+" WHERE "+sql+" IS NULL)"); err != nil {
		return err
	}
	names, called := words(sql)
	for _, name := range names {
		switch c := s.column(name); {
		case c != nil && !slices.Contains(s.read, *c):
			s.read = append(s.read, *c)
		case c == nil && slices.Contains([]string{s.name.Table, "ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}, name):
			return fmt.Errorf("%s is no column of the table's own; name those that are needed", sqlname.Spell(name))
		}
	}
	var fickle string
	if err := tx.QueryRow(ctx, fickleSQL, called).Scan(&fickle); err != nil {
		return err
	}
	if fickle != "" {
		return errFickle(fickle + "()")
	}
	return s.checkClock(ctx, tx, sql)
}

var (
	ageAtPresent = regexp.MustCompile(`(?i)\bage\s*\([^,]*\)`)
	namedMoment  = regexp.MustCompile(`(?i)'\s*(now|today|tomorrow|yesterday)\b[^']*'`)
)

// checkClock finds the ways to read the clock that have another meaning too.
func (s *source) checkClock(ctx context.Context, tx pgx.Tx, sql string) error {
	if call := ageAtPresent.FindString(sql); strings.Count(call, "(") <= strings.Count(call, ")") && call != "" {
		return errFickle("age()")
	}
	literal := namedMoment.FindString(sql)
	if literal == "" {
		return nil
	}
	// Only where Postgres reads such a word as a time does it refuse any other as one.
	_, err := tx.Exec(ctx, "SAVEPOINT other_word")
	if err != nil {
		return err
	}
	const badTime = "22007"
	if _, _, err := s.typeOf(ctx, tx, namedMoment.ReplaceAllString(sql, "'word'")); pg.Code(err) == badTime {
		return errFickle(literal)
	}
	_, err = tx.Exec(ctx, "ROLLBACK TO other_word")
	return err
}

// typeOf returns the type of some SQL over the table, by its OID and its name.
func (s *source) typeOf(ctx context.Context, tx pgx.Tx, sql string) (oid uint32, name string, err error) {
	query, err := tx.Conn().PgConn().Prepare(ctx, "", "SELECT "+sql+" FROM "+s.from(), nil)
	if err != nil {
		return 0, "", err
	}
	field := query.Fields[0]
	err = tx.QueryRow(ctx, `SELECT format_type($1::bigint::oid, $2)`, int64(field.DataTypeOID), field.TypeModifier).Scan(&name)
	return field.DataTypeOID, name, err
}

// groupable returns the type of an expression by whose values rows are told apart.
func (s *source) groupable(ctx context.Context, tx pgx.Tx, sql string) (name string, err error) {
	oid, name, err := s.typeOf(ctx, tx, sql)
	if err != nil {
		return "", err
	}
	_, err = tx.Exec(ctx, "SELECT hash_record_extended(ROW(k), 0) FROM (SELECT NULL::"+name+") x(k) ORDER BY k")
	if oid == pgtype.RecordOID || err != nil && !pg.Passing(err) {
		return "", fmt.Errorf("rows cannot be grouped by a value of type %s; cast it to one that can be sorted and hashed, such as text", name)
	}
	return name, err
}

// usersColumn returns the result's column for a field, unless that is for create to make or to change.
func (r *Rollup) usersColumn(f field) (*column, error) {
	switch c := r.result.column(f.name); {
	case r.Create && (c == nil || c.Ours):
		return nil, nil
	case c == nil:
		return nil, fmt.Errorf("%s has no such column; add it, or set create: true", r.result.name)
	case c.Generated:
		return nil, fmt.Errorf("this column of %s is generated, so cannot be written", r.result.name)
	default:
		return c, nil
	}
}

func (r *Rollup) bindKey(ctx context.Context, tx pgx.Tx, key field) error {
	c, err := r.usersColumn(key)
	if err != nil {
		return err
	}
	// Values that the column cannot tell apart are one group.
	sql := key.sql
	if c != nil {
		sql += "::" + c.Plain
	}
	r.groupBy = append(r.groupBy, sql)
	r.types[key.name], err = r.source.groupable(ctx, tx, sql)
	return err
}

func (r *Rollup) bindOutput(ctx context.Context, tx pgx.Tx, output field) error {
	c, err := r.usersColumn(output)
	if err != nil {
		return err
	}
	value, aggregate, typ, err := r.measure(ctx, tx, output)
	if err != nil {
		return err
	}
	r.values, r.aggregates = append(r.values, "("+value+")::"+typ), append(r.aggregates, "("+aggregate+")::"+typ)
	r.types[output.name] = typ
	if c != nil {
		sql := "UPDATE " + r.result.name.SQL() + " SET " + sqlname.Quote(c.Name) + " = NULL::" + typ
		_, err = tx.Conn().PgConn().Prepare(ctx, "", sql, nil)
	}
	return err
}

func (r *Rollup) checkResult() error {
	if r.result == nil {
		return nil
	}
	if slices.ContainsFunc(r.result.parts, func(oid int64) bool { return slices.Contains(r.source.parts, oid) }) {
		return setting.Errorf("name", "is the table that the roll-up follows; name one of its own")
	}
	for _, c := range r.result.columns {
		if c.Required && r.types[c.Name] == "" && !(c.Ours && r.Create) {
			return setting.Errorf("columns", "column %s of %s needs a value; give it a function, or a default", sqlname.Spell(c.Name), r.result.name)
		}
	}
	if !r.Create && !r.isKeyed() {
		return setting.Errorf("group_by", "no unique index covers exactly these columns; run: CREATE UNIQUE INDEX ON %s (%s)",
			r.result.name, join(r.keys, ", ", func(_ int, key field) string { return r.result.column(key.name).Spelled }))
	}
	return nil
}

func (r *Rollup) isKeyed() bool {
	return slices.ContainsFunc(r.result.uniques, func(u unique) bool { return u.covers(r.keys) })
}
