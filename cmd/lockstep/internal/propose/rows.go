package propose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// findRows replaces each value by the rows in it, and has the entry say where they are.
func (p *Proposal) findRows(samples []sample, hasLines bool) []sample {
	if hasLines {
		p.entry.Each = `value.split("\n").filter(line, trim(line) != "").map(line, from_json(line))`
		p.notef("A record can hold several lines of JSON, so each line becomes a row.")
		return expand(samples, func(row part) []part { return parts(jsonLines(row.Text), nil) })
	}
	if samples = p.openDebezium(samples); p.Format.Envelope == format.Debezium {
		return samples
	}
	if most(samples, isDMS) {
		return p.openDMS(samples)
	}
	value := "value"
	if most(samples, func(v record.Value) bool { return hasRows(opened(v)) && v.Kind == record.String }) {
		value = "from_json(value)"
		p.entry.From = value
		samples = expand(samples, func(row part) []part { return []part{{Value: opened(row.Value)}} })
	}
	isArrayOfRows := func(v record.Value) bool { return hasRows(v) && len(v.Items) > 0 && v.Kind == record.Array }
	if !most(samples, hasRows) || !some(samples, isArrayOfRows) {
		return samples
	}
	p.entry.From, p.entry.Each = "", value
	if some(samples, isObject) {
		p.entry.Each = fmt.Sprintf(`kind(%s) == "array" ? %[1]s : [%[1]s]`, value)
	}
	p.notef("A record can hold an array, so each element becomes a row.")
	return expand(samples, func(row part) []part {
		if row.Kind != record.Array {
			return []part{row}
		}
		return parts(row.Items, cmp.Or(row.schema, new(record.Schema)).Element)
	})
}

// expand replaces each sample by its rows. A tombstone stays.
func expand(samples []sample, rows func(part) []part) (expanded []sample) {
	for _, s := range samples {
		if s.row.Kind == record.Absent {
			expanded = append(expanded, s)
			continue
		}
		for _, row := range rows(s.row) {
			expanded = append(expanded, sample{s.key, row})
		}
	}
	return expanded
}

func parts(values []record.Value, schema *record.Schema) []part {
	return list.Map(values, func(v record.Value) part { return part{v, schema} })
}

// most leaves tombstones out of the count.
func most(samples []sample, holds func(record.Value) bool) bool {
	lead := 0
	for _, s := range samples {
		if holds(s.row.Value) {
			lead++
		} else if s.row.Kind != record.Absent {
			lead--
		}
	}
	return lead > 0
}

func some(samples []sample, holds func(record.Value) bool) bool {
	return slices.ContainsFunc(samples, func(s sample) bool { return holds(s.row.Value) })
}

func isObject(v record.Value) bool { return v.Kind == record.Object }

// hasRows holds for an object, and for an array of nothing else.
func hasRows(v record.Value) bool {
	return isObject(v) || v.Kind == record.Array && !slices.ContainsFunc(v.Items, func(item record.Value) bool { return !isObject(item) })
}

// opened returns the object or array that a string holds as JSON, or else v.
func opened(v record.Value) record.Value {
	if v.Kind == record.String {
		if inner, err := json.Parse(v.Text); err == nil && (inner.Kind == record.Object || inner.Kind == record.Array) {
			return inner
		}
	}
	return v
}

// jsonLines returns nothing unless each line that is not blank is a JSON object.
func jsonLines(text string) (objects []record.Value) {
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		v, err := json.Parse(line)
		if err != nil || !isObject(v) {
			return nil
		}
		objects = append(objects, v)
	}
	return objects
}

// hasJSONLines reports whether more values can be read only line by line than only whole.
func hasJSONLines(records []record.Record) bool {
	lead := 0
	for _, rec := range records {
		if lines := len(jsonLines(string(rec.Value))); lines > 1 {
			lead++
		} else if lines == 0 && rec.Value != nil {
			lead--
		}
	}
	return lead > 0
}
