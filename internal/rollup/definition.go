// Package rollup keeps tables equal to a GROUP BY over others.
//
// The statements of a transaction answer with the rows that they have removed and
// added. Before the commit those are folded into a table of totals, which has what it
// takes to retract a row, and the groups that changed are copied to the user's table.
// Only that last part is done by one transaction at a time.
package rollup

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Definition is a roll-up's settings, parsed.
type Definition struct {
	Name, Of sqlname.Name
	Create   bool
	where    string
	keys     []field
	outputs  []field
}

// A field is a column of the result.
type field struct {
	name string
	// path leads to its setting.
	path []string
	// function is that of an output.
	function function
	// sql is a key's expression, or the function's argument. It is empty for count(*).
	sql string
}

type function string

const (
	count         function = "count"
	countDistinct function = "count distinct"
	sum           function = "sum"
	avg           function = "avg"
	least         function = "min"
	greatest      function = "max"
)

// Parse reads the settings, and reports every fault that shows without a database.
func Parse(specs []table.Rollup) ([]Definition, error) {
	var definitions []Definition
	var faults []error
	for i, spec := range specs {
		d, err := parse(spec)
		if err == nil && slices.ContainsFunc(definitions, func(other Definition) bool { return other.Name == d.Name }) {
			err = setting.Errorf("name", "is that of a roll-up above; give each a table of its own")
		}
		definitions, faults = append(definitions, d), append(faults, At(i, err))
	}
	return definitions, errors.Join(faults...)
}

// At gives the faults of a roll-up their place in the configuration.
func At(index int, err error, path ...string) error {
	return setting.Under(setting.Under(err, path...), "rollups", strconv.Itoa(index))
}

func parse(spec table.Rollup) (Definition, error) {
	d := Definition{Create: spec.Create, where: "true"}
	var faults []error
	note := func(err error, path ...string) { faults = append(faults, setting.Under(err, path...)) }
	name := func(key, written, meaning string) sqlname.Name {
		name, err := sqlname.ParseName(written)
		if written == "" {
			err = errors.New("is required: " + meaning)
		}
		note(err, key)
		return name
	}
	d.Name, d.Of = name("name", spec.Name, "the table that holds the result"), name("of", spec.Of, "the table to follow")
	if spec.Where != "" {
		var err error
		d.where, err = expression(plan.Tokens(spec.Where))
		note(err, "where")
	}
	if len(spec.GroupBy) == 0 {
		note(errors.New(`is required: an expression for each column of the key; for one grand total, write {total: "true"}`), "group_by")
	}
	if len(spec.Columns) == 0 {
		note(errors.New("is required: a function for each column, such as {orders: count(*)}"), "columns")
	}
	named := map[string]bool{}
	fields := func(key string, texts map[string]string, read func([]string) (function, string, error)) (fields []field) {
		for _, written := range slices.Sorted(maps.Keys(texts)) {
			f := field{path: []string{key, written}}
			var err error
			if f.name, err = sqlname.ParseIdentifier(written); err == nil && named[f.name] {
				err = errors.New("names a column for the second time")
			} else if err == nil {
				f.function, f.sql, err = read(plan.Tokens(texts[written]))
			}
			named[f.name], fields = true, append(fields, f)
			note(err, f.path...)
		}
		return fields
	}
	d.keys = fields("group_by", spec.GroupBy, func(tokens []string) (function, string, error) {
		sql, err := expression(tokens)
		return "", sql, err
	})
	d.outputs = fields("columns", spec.Columns, call)
	return d, errors.Join(faults...)
}

// fickle are the words by which an expression reads something besides its row.
var fickle = regexp.MustCompile(`^(?i:select|table|current_(date|time|timestamp|user|role|schema|catalog)|localtime(stamp)?|session_user)$`)

// expression returns SQL that cannot reach outside its parentheses.
func expression(tokens []string) (string, error) {
	for i, token := range tokens {
		switch {
		case fickle.MatchString(token):
			return "", errFickle(token)
		case token == ";" || token == "$" || token == "'" || token == `"` || token == ")" && depth(tokens[:i]) == 0:
			return "", fmt.Errorf("must be one SQL expression, but has a stray %s", token)
		}
	}
	sql := strings.TrimSpace(strings.Join(tokens, ""))
	if depth(tokens) > 0 || sql == "" {
		return "", errors.New("must be one whole SQL expression; inside YAML's { }, quote one that has a comma")
	}
	return "(" + sql + ")", nil
}

func errFickle(what string) error {
	return fmt.Errorf("%s may give another value when the row is taken back; read only the row's own columns, "+
		"with functions that are IMMUTABLE, and leave the rest to the query that reads the roll-up", what)
}

func depth(tokens []string) (open int) {
	for _, token := range tokens {
		if token == "(" {
			open++
		} else if token == ")" {
			open--
		}
	}
	return open
}

// A reader takes tokens off the front of some SQL.
type reader []string

func (r *reader) atEnd() bool {
	for len(*r) > 0 && strings.TrimSpace((*r)[0]) == "" {
		*r = (*r)[1:]
	}
	return len(*r) == 0
}

// take consumes the word, if it is next.
func (r *reader) take(word string) bool {
	if r.atEnd() || !strings.EqualFold((*r)[0], word) {
		return false
	}
	*r = (*r)[1:]
	return true
}

// enclosed consumes a pair of parentheses, and returns what is between them.
func (r *reader) enclosed() (inside reader, found bool) {
	if !r.take("(") {
		return nil, false
	}
	for i := range *r {
		if depth((*r)[:i+1]) < 0 {
			inside, *r = (*r)[:i], (*r)[i+1:]
			return inside, true
		}
	}
	return nil, false
}

var errNoCall = errors.New("must be one call of count, count(distinct), sum, avg, min or max, which may have a FILTER (WHERE ...); " +
	"work out anything else from those, in a view or a generated column")

// call reads function([DISTINCT] argument) [FILTER (WHERE condition)]. The condition becomes part of the argument.
func call(tokens []string) (f function, argument string, err error) {
	r := reader(tokens)
	for _, known := range []function{count, sum, avg, least, greatest} {
		if f == "" && r.take(string(known)) {
			f = known
		}
	}
	inside, found := r.enclosed()
	var condition reader
	filtered := r.take("filter")
	if filtered {
		condition, _ = r.enclosed()
	}
	if f == "" || !found || !r.atEnd() || filtered && !condition.take("where") {
		return "", "", errNoCall
	}
	if inside.take("distinct") {
		if f != count {
			return "", "", errNoCall
		}
		f = countDistinct
	}
	if f != count || !inside.take("*") || !inside.atEnd() {
		argument, err = expression(inside)
	}
	if err != nil || !filtered {
		return f, argument, err
	}
	if argument == "" {
		argument = "true"
	}
	when, err := expression(condition)
	return f, "(CASE WHEN " + when + " THEN " + argument + " END)", err
}

// words returns the names in some SQL, and those of them that are called.
func words(sql string) (names, called []string) {
	for r := reader(plan.Tokens(sql)); !r.atEnd(); {
		name, err := sqlname.ParseIdentifier(r[0])
		r = r[1:]
		if err != nil {
			continue
		}
		if r.take("(") {
			called = append(called, name)
		} else if !r.take(".") || r.take("*") {
			names = append(names, name)
		}
	}
	return names, called
}

// expressions returns all that the roll-up works out from a row.
func (d *Definition) expressions() []field {
	all := slices.Concat([]field{{path: []string{"where"}, sql: d.where}}, d.keys, d.outputs)
	return slices.DeleteFunc(all, func(f field) bool { return f.sql == "" })
}
