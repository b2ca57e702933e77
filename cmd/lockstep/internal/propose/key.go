package propose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// row is the expression for the object whose fields are the columns.
func (p *Proposal) row() string {
	if p.entry.Each != "" {
		return "item"
	}
	return cmp.Or(p.entry.From, "value")
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// member writes the expression for a field of an object.
func member(object, name string) string {
	if identifier.MatchString(name) && !slices.Contains([]string{"in", "null", "true", "false"}, name) {
		return object + "." + name
	}
	return fmt.Sprintf("%s[%q]", object, name)
}

// dmsKey returns the one field that the Kafka key always repeats, if there is just one.
func dmsKey(samples []sample) (fields []string) {
	for _, field := range samples[0].row.Items {
		differs := func(s sample) bool { return s.key.Text == "" || s.row.Field(field.Name).Text != s.key.Text }
		if !slices.ContainsFunc(samples, differs) {
			fields = append(fields, field.Name)
		}
	}
	if len(fields) > 1 {
		return nil
	}
	return fields
}

func (p *Proposal) chooseKey(fields []string, samples []sample) error {
	for _, field := range fields {
		if p.isDMS {
			field = strings.TrimPrefix(field, "data.")
		}
		i := p.columnOf(field)
		if i < 0 && p.addNested(field, samples) {
			i = len(p.Columns) - 1
		}
		if i < 0 {
			names := list.Map(p.Columns, func(c relation.Definition) string { return c.Name })
			return setting.Errorf("--key", "the records have no field %q%s", field, setting.Suggest(field, names))
		}
		if !p.Columns[i].NotNull {
			p.Columns[i].NotNull, p.Primary = true, append(p.Primary, p.Columns[i].Name)
		}
	}
	return nil
}

func (p *Proposal) columnOf(field string) int {
	return slices.IndexFunc(p.Columns, func(c relation.Definition) bool { return sqlname.Fold(c.Name) == sqlname.Fold(field) })
}

// addNested adds a column for a path such as data.object.id, if some sample has it.
func (p *Proposal) addNested(path string, samples []sample) bool {
	steps := strings.Split(path, ".")
	name := strings.Join(steps, "_")
	for p.columnOf(name) >= 0 {
		name += "_key"
	}
	var proposer mapping.Proposer
	var expression string
	lacking := 0
	for _, s := range samples {
		v, written := reach(s.row, p.row(), steps)
		if v.Kind == record.Absent || v.Kind == record.Null {
			lacking++
			continue
		}
		var schema *record.Schema
		if v.schema != nil {
			schema = &record.Schema{Fields: []record.SchemaField{{Name: name, Schema: v.schema}}}
		}
		if proposer.Add(record.ObjectValue(v.Named(name)), schema) != nil {
			return false
		}
		expression = written
	}
	if expression == "" {
		return false
	}
	if lacking > 0 {
		p.notef("%d of the %d rows have no %s, and would be rejected. To skip such records, add `where`.", lacking, len(samples), path)
	}
	column := proposer.Columns()[0]
	p.Columns, p.entry.Columns[column.Name] = append(p.Columns, column), expression
	return true
}

// reach follows steps from v, also into JSON inside a string, and extends the expression for v to match.
func reach(v part, expression string, steps []string) (part, string) {
	for _, step := range steps {
		if v.Kind == record.String {
			v, expression = part{Value: opened(v.Value)}, "from_json("+expression+")"
		}
		i := slices.IndexFunc(v.Items, func(field record.Value) bool { return field.Name == step })
		if i < 0 {
			i = slices.IndexFunc(v.Items, func(field record.Value) bool { return sqlname.Fold(field.Name) == sqlname.Fold(step) })
		}
		if i < 0 || v.Kind != record.Object {
			return part{}, ""
		}
		field := v.Items[i]
		v, expression = part{field, v.schema.Field(field.Name)}, member(expression, field.Name)
	}
	return v, expression
}
