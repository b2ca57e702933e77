package rollup

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// A measure is what the totals keep for one or more outputs.
//
//	count           n counts the values
//	sum             v is their sum, and n counts them
//	min, max        v is that value, and n counts the rows that have it
//	count distinct  n counts the values, each of which has a row in a table of their own
type measure struct {
	function function
	sql      string
	// typ is that of v.
	typ string
}

func (m measure) isExtreme() bool { return m.function == least || m.function == greatest }

// hasValue reports whether the totals have a v for the measure.
func (m measure) hasValue() bool { return m.function == sum || m.isExtreme() }

// lost is true where the totals s cannot tell the value, and the group's rows must be read.
func (m measure) lost() string {
	switch {
	case m.isExtreme():
		return "(s.n# <= 0 AND s.v# IS NOT NULL)"
	case m.function == sum && m.typ == "numeric":
		return "(s.v# = 'NaN') IS TRUE"
	}
	return ""
}

// keep adds a measure to the totals d, unless they have it, and names its columns there.
func (r *Rollup) keep(m measure) (v, n string) {
	if !slices.Contains(r.measures, m) {
		r.measures = append(r.measures, m)
	}
	number := slices.Index(r.measures, m)
	return fmt.Sprint("d.v", number), fmt.Sprint("d.n", number)
}

// measure keeps what an output needs. It returns its SQL over the totals and over a group's rows, and its type.
func (r *Rollup) measure(ctx context.Context, tx pgx.Tx, output field) (value, aggregate, typ string, err error) {
	m := measure{function: output.function, sql: output.sql}
	aggregate, typ = string(m.function)+m.sql, "bigint"
	switch {
	case m.sql == "":
		return "d.n", "count(*)", typ, nil
	case m.function == count:
		_, value = r.keep(m)
	case m.function == countDistinct:
		m.typ, err = r.source.groupable(ctx, tx, m.sql)
		_, value = r.keep(m)
		aggregate = "count(DISTINCT " + m.sql + ")"
	case m.isExtreme():
		_, typ, err = r.source.typeOf(ctx, tx, aggregate)
		m.typ = typ
		value, _ = r.keep(m)
	default:
		return r.measureSum(ctx, tx, output)
	}
	return value, aggregate, typ, err
}

func (r *Rollup) measureSum(ctx context.Context, tx pgx.Tx, output field) (value, aggregate, typ string, err error) {
	aggregate = string(output.function) + output.sql
	oid, typ, err := r.source.typeOf(ctx, tx, aggregate)
	if err != nil {
		return "", "", "", err
	}
	var n string
	switch oid {
	case pgtype.IntervalOID:
		value, n = r.keep(measure{sum, output.sql, typ})
	case pgtype.Float4OID, pgtype.Float8OID:
		// What is taken back from a sum of floats would leave a rest.
		exact := "(" + output.sql + "::float8::numeric)"
		value, n = r.keep(measure{sum, exact, "numeric"})
		value, aggregate = value+"::float8", "sum"+exact+"::float8"
		if output.function == avg {
			aggregate += " / count" + exact
		}
	case pgtype.Int8OID, pgtype.NumericOID:
		value, n = r.keep(measure{sum, output.sql, "numeric"})
		var argument string
		if _, argument, err = r.source.typeOf(ctx, tx, output.sql); argument == "numeric" {
			value = r.rescaled(value, output.sql)
		}
	default:
		err = fmt.Errorf("%s needs a number or an interval, not %s; cast it to numeric", output.function, typ)
	}
	if output.function == avg {
		value += " / nullif(" + n + ", 0)"
	}
	return value, aggregate, typ, err
}

// rescaled gives a sum as many decimals as the longest of its present values has, on which those of an
// average depend too. One more sum counts the values of each scale, in 13 of its digits for each.
func (r *Rollup) rescaled(total, argument string) string {
	scales, _ := r.keep(measure{sum, "(('1e' || 13 * least(coalesce(scale" + argument + ", 0), 1000))::numeric)", "numeric"})
	return fmt.Sprintf("round(%s, greatest(0, min_scale(%[1]s), (length(%s::text) - 1) / 13))", total, scales)
}
