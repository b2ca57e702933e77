package rollup

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/sqlname"
)

// This file writes the SQL by which rows become totals. Totals of some rows have the shape
// of the stored ones, with negative counts for rows that have gone, so merging is adding.

func join[T any](items []T, separator string, write func(i int, item T) string) string {
	var parts []string
	for i, item := range items {
		if part := write(i, item); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, separator)
}

// keyList returns k0, k1 and so on, each after prefix.
func (r *Rollup) keyList(prefix string) string {
	return join(r.keys, ", ", func(i int, _ field) string { return fmt.Sprint(prefix, "k", i) })
}

// eachMeasure returns what write makes of each measure, to follow a list. # stands for the measure's number.
func (r *Rollup) eachMeasure(write func(measure) string) string {
	return join(r.measures, "", func(i int, m measure) string {
		if part := write(m); part != "" {
			return ", " + strings.ReplaceAll(part, "#", fmt.Sprint(i))
		}
		return ""
	})
}

// valuesOf names the table that counts the rows of each distinct value in each group.
func (r *Rollup) valuesOf(measure int) string {
	return sqlname.Name{Schema: r.totals.Schema, Table: fmt.Sprint(r.totals.Table, "_", measure)}.SQL()
}

// inputs is a query of the sign, the keys, the measures' arguments and more, for the rows of from.
func (r *Rollup) inputs(sign int, from, more string) string {
	keys := join(r.groupBy, ", ", func(i int, sql string) string { return fmt.Sprint(sql, " AS k", i) })
	arguments := join(r.measures, "", func(i int, m measure) string { return fmt.Sprint(", ", m.sql, " AS v", i) })
	return fmt.Sprint("SELECT ", sign, " AS sign, ", keys, arguments, more, " FROM ", from, " WHERE ", r.where)
}

// withExtremes gives each row of from the extremes of its group, as best0, best1 and so on.
func (r *Rollup) withExtremes(from, group string) string {
	extremes := r.eachMeasure(func(m measure) string {
		if m.isExtreme() {
			return string(m.function) + "(v#) OVER (PARTITION BY " + group + ") AS best#"
		}
		return ""
	})
	return "(SELECT *" + extremes + " FROM " + from + ") x"
}

// fold is a query of the totals of the inputs r, for each group and sign. It leaves distinct values uncounted.
func (r *Rollup) fold(group string) string {
	totals := r.eachMeasure(func(m measure) string {
		switch m.function {
		case count:
			return "sign * count(v#) AS n#"
		case countDistinct:
			return "0::bigint AS n#"
		case sum:
			return "(CASE sign WHEN 1 THEN sum(v#) ELSE -sum(v#) END)::" + m.typ + " AS v#, sign * count(v#) AS n#"
		}
		return string(m.function) + "(v#) AS v#, sign * count(*) FILTER (WHERE v# = best#) AS n#"
	})
	return "SELECT " + group + ", sign * count(*) AS n" + totals + " FROM " + r.withExtremes("r", group+", sign") +
		" GROUP BY " + group + ", sign"
}

// hash indexes a group. Unlike the keys themselves it finds a NULL, and is never too long for an index.
func hash(columns string) string { return "hash_record_extended(ROW(" + columns + "), 0)" }

// withStored is the rows of a WITH query, and those of a table that may have the same columns, each after its ctid as at.
// One that only shares a hash is merged with nothing, and so stays as it is.
func withStored(query, table, columns string) string {
	return "(SELECT NULL::tid AS at, * FROM " + query +
		" UNION ALL SELECT s.* FROM (SELECT DISTINCT " + hash(columns) + " FROM " + query + ") h(hash)," +
		" LATERAL (SELECT ctid, * FROM " + table + " WHERE " + hash(columns) + " = h.hash OFFSET 0) s) y"
}

// distinctValues is a query of how many of the inputs r have each value of a measure.
func (r *Rollup) distinctValues(measure int) string {
	return fmt.Sprintf("SELECT %s, v%d AS v, sum(sign) AS n FROM r WHERE v%[2]d IS DISTINCT FROM NULL "+
		"GROUP BY %[1]s, v%[2]d HAVING sum(sign) <> 0",
		r.keyList(""), measure)
}

// mergeValues returns the WITH queries that count the inputs among a measure's distinct
// values, and a query of what that adds to the totals.
func (r *Rollup) mergeValues(number int) (with, totals string) {
	table, columns := r.valuesOf(number), r.keyList("")+", v"
	changes, merged := fmt.Sprint("changes", number), fmt.Sprint("merged", number)
	with = ", " + changes + " AS (" + r.distinctValues(number) + ")" +
		", " + merged + " AS (SELECT " + columns + ", max(at) AS at, sum(n) AS n FROM " + withStored(changes, table, columns) +
		" GROUP BY " + columns + ")" +
		", " + merged + "_updated AS (UPDATE " + table + " s SET n = m.n FROM " + merged + " m WHERE s.ctid = m.at AND m.n > 0)" +
		", " + merged + "_deleted AS (DELETE FROM " + table + " s USING " + merged + " m WHERE s.ctid = m.at AND m.n <= 0)" +
		", " + merged + "_inserted AS (INSERT INTO " + table + " SELECT " + columns + ", n FROM " + merged + " WHERE at IS NULL AND n > 0)"
	counts := r.eachMeasure(func(m measure) string {
		switch {
		case m == r.measures[number]:
			return "CASE WHEN n > 0 THEN 1 ELSE -1 END"
		case m.hasValue():
			return "NULL, 0"
		}
		return "0"
	})
	return with, "SELECT " + r.keyList("") + ", 0" + counts + " FROM " + merged + " WHERE (at IS NULL) = (n > 0)"
}

// merge adds some inputs to the stored totals, and answers with [Rollup.groups] of those that it has written.
func (r *Rollup) merge(inputs string) string {
	keys, table := r.keyList(""), r.totals.SQL()
	with, changes := "WITH r AS ("+inputs+")", r.fold(keys)
	for i, m := range r.measures {
		if m.function == countDistinct {
			queries, totals := r.mergeValues(i)
			with, changes = with+queries, changes+" UNION ALL "+totals
		}
	}
	merged := r.eachMeasure(func(m measure) string {
		switch {
		case m.isExtreme():
			return string(m.function) + "(v#) AS v#, coalesce(sum(n#) FILTER (WHERE v# = best#), 0) AS n#"
		case m.function == sum:
			return "CASE WHEN sum(n#) > 0 THEN sum(v#) END AS v#, sum(n#) AS n#"
		}
		return "sum(n#) AS n#"
	})
	columns := func(prefix string) string {
		return prefix + "n" + r.eachMeasure(func(m measure) string {
			if m.hasValue() {
				return prefix + "v#, " + prefix + "n#"
			}
			return prefix + "n#"
		})
	}
	return with + ", changes AS (" + changes + ")" +
		", merged AS (SELECT " + keys + ", max(at) AS at, sum(n) AS n" + merged +
		" FROM " + r.withExtremes(withStored("changes", table, keys), keys) + " GROUP BY " + keys + ")" +
		", updated AS (UPDATE " + table + " s SET (" + columns("") + ") = ROW(" + columns("m.") + ")" +
		" FROM merged m WHERE s.ctid = m.at RETURNING s.ctid, s.*)" +
		", inserted AS (INSERT INTO " + table + " SELECT " + keys + ", " + columns("") + " FROM merged WHERE at IS NULL RETURNING ctid, *) " +
		r.groups("(TABLE updated UNION ALL TABLE inserted)")
}

// groups is a query of some totals, by their ctids. It sorts them by which keys
// are NULL, since only = and IS NULL can use an index, and by whether a value is lost.
func (r *Rollup) groups(totals string) string {
	nulls := join(r.keys, ", ", func(i int, _ field) string { return fmt.Sprint("num_nulls(k", i, ")") })
	lost := "s.n > 0 AND true IN (false" + r.eachMeasure(measure.lost) + ")"
	return "SELECT concat(" + nulls + "), " + lost + ", array_agg(ctid) FROM " + totals + " s GROUP BY 1, 2"
}

// chosen is a query of the totals whose ctids are $1.
func (r *Rollup) chosen() string {
	return "SELECT ctid AS at, * FROM " + r.totals.SQL() + " WHERE ctid = ANY ($1::tid[])"
}

// isGroup compares some keys with those of the totals d. nulls has a 1 for each that is NULL.
func (r *Rollup) isGroup(nulls string, key func(i int) (sql, collate string)) string {
	return join(r.keys, " AND ", func(i int, _ field) string {
		sql, collate := key(i)
		if nulls[i] == '1' {
			return sql + " IS NULL"
		}
		return fmt.Sprint(sql, " = d.k", i, collate)
	})
}

// rowsOfGroups joins the totals d with the inputs x of their groups.
func (r *Rollup) rowsOfGroups(nulls string) string {
	var times, spans string
	for i := range r.keys {
		if column, unit := r.truncated(i); column != nil && nulls[i] == '0' {
			times += fmt.Sprint(", ", sqlname.Quote(column.Name), " AS t", i)
			spans += fmt.Sprintf(" AND x.t%d >= d.k%[1]d AND x.t%[1]d <= d.k%[1]d + interval '1 %s'", i, unit)
		}
	}
	inGroup := r.isGroup(nulls, func(i int) (string, string) { return fmt.Sprint("x.k", i), "" })
	return "d JOIN (" + r.inputs(1, r.source.from(), times) + ") x ON " + inGroup + spans
}

// rescan works out the lost values of the chosen totals from their rows, and answers with their new ctids.
func (r *Rollup) rescan(nulls string) string {
	found := r.eachMeasure(func(m measure) string {
		if m.lost() == "" {
			return ""
		}
		return "v# = CASE WHEN " + m.lost() + " THEN f.v# ELSE s.v# END, n# = CASE WHEN " + m.lost() + " THEN coalesce(f.n#, 0) ELSE s.n# END"
	})
	return "WITH d AS (" + r.chosen() + "), r AS (SELECT d.at, x.* FROM " + r.rowsOfGroups(nulls) + ")" +
		", updated AS (UPDATE " + r.totals.SQL() + " s SET n = s.n" + found + " FROM d LEFT JOIN (" + r.fold("at") + ") f USING (at)" +
		" WHERE s.ctid = d.at RETURNING s.ctid) SELECT array_agg(ctid) FROM updated"
}

// publish copies the chosen totals to the result, and removes the groups that have no rows.
func (r *Rollup) publish(nulls string) string {
	result, totals := r.result.name.SQL(), r.totals.SQL()
	quoted := func(prefix string, fields []field) string {
		return join(fields, ", ", func(_ int, f field) string { return prefix + sqlname.Quote(f.name) })
	}
	same := r.isGroup(nulls, func(i int) (string, string) {
		c := r.result.column(r.keys[i].name)
		return "t." + sqlname.Quote(c.Name), c.Collate
	})
	values := strings.Join(r.values, ", ")
	stored := join(r.outputs, ", ", func(i int, f field) string {
		c := r.result.column(f.name)
		return r.values[i] + "::" + c.Plain + c.Collate
	})
	return "WITH d AS (" + r.chosen() + ")" +
		", emptied AS (DELETE FROM " + totals + " WHERE ctid = ANY ($1::tid[]) AND n <= 0)" +
		", deleted AS (DELETE FROM " + result + " t USING d WHERE d.n <= 0 AND " + same + ")" +
		", updated AS (UPDATE " + result + " t SET (" + quoted("", r.outputs) + ") = ROW(" + values + ") FROM d WHERE d.n > 0 AND " + same +
		" AND (" + quoted("t.", r.outputs) + ") IS DISTINCT FROM (" + stored + "))" +
		" INSERT INTO " + result + " (" + quoted("", r.keys) + ", " + quoted("", r.outputs) + ") SELECT " + r.keyList("d.") + ", " + values +
		" FROM d WHERE d.n > 0 AND NOT EXISTS (SELECT FROM " + result + " t WHERE " + same + " OFFSET 0)"
}
