package propose

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// wholeColumn takes a value that has no fields to give columns.
const wholeColumn = "value"

func (p *Proposal) design(samples []sample) error {
	isTombstone := func(s sample) bool { return s.row.Kind == record.Absent }
	hasTombstones := slices.ContainsFunc(samples, isTombstone)
	if samples = slices.DeleteFunc(samples, isTombstone); len(samples) == 0 {
		return errors.New("the records hold no rows to learn from; sample more of them with --count")
	}
	fromDebezium := p.Format.Envelope == format.Debezium || p.entry.Each == "" && some(samples, isFlattened)
	if fromDebezium && p.Format.Value == format.JSON {
		p.notef("Without schemas, Debezium sends dates and times as numbers, and decimals in base64. " +
			"Give such columns their real types, and say how to read them under `types`.")
	}
	var proposer mapping.Proposer
	key := p.Key
	var refusals []error
	for _, s := range samples {
		// Debezium's key is the source's primary key, whose columns the row may leave out.
		if fromDebezium && len(p.Key) == 0 && s.key.Kind == record.Object && proposer.Add(s.key.Value, s.key.schema) == nil {
			key = list.Map(s.key.Items, func(field record.Value) string { return field.Name })
		}
		forgetUnavailable(s.row.Items)
		if err := proposer.Add(s.row.Value, s.row.schema); err != nil {
			refusals = append(refusals, err)
		}
	}
	if p.Columns = proposer.Columns(); 2*len(refusals) > len(samples) || len(p.Columns) == 0 {
		p.keepWhole(refusals)
	} else {
		values := valuesByColumn(samples)
		p.openDocuments(values)
		p.advise(values, samples[0].row.schema == nil, refusals)
	}

	if p.isDMS && len(key) == 0 {
		key = dmsKey(samples)
	}
	if err := p.chooseKey(key, samples); err != nil {
		return err
	}
	p.followDeletes(samples)
	if p.entry.Fields == table.NoFields {
		p.entry.From = ""
	}
	switch {
	case hasTombstones && len(key) == 0:
		p.notef("The topic has tombstones, which plain inserts skip. " +
			"To keep one row for each key, and delete it on a tombstone, name the key with --key.")
	case hasTombstones && p.entry.Each != "" && p.entry.DeleteWhen == "":
		p.entry.OnDelete.Action = table.Ignore
		p.notef("The topic has tombstones, which are skipped, since one cannot say which of a record's rows to delete.")
	}
	return nil
}

// forgetUnavailable makes Debezium's marker null, as it tells nothing of a field's type.
func forgetUnavailable(fields []record.Value) {
	for i := range fields {
		if logical.IsUnavailable(&fields[i]) {
			fields[i] = record.NullValue().Named(fields[i].Name)
		}
	}
}

func (p *Proposal) keepWhole(refusals []error) {
	column := relation.Definition{Name: wholeColumn, Type: "jsonb"}
	switch {
	case p.Format.Value == format.Text && p.row() == "value":
		column.Type = "text"
		p.notef("The values are text, so one column takes them whole. If they are CSV, set format.value: csv and format.csv.columns.")
	case p.Format.Value == format.Bytes:
		column.Type = "bytea"
		p.notef("The values are binary, so one column takes them whole; %s.",
			cmp.Or(p.foreignFraming, "if they are Avro or Protobuf, set format.value and format.schema_file"))
	case len(refusals) > 0:
		p.notef("One column takes each value whole, because %v.", refusals[0])
	}
	p.Columns, p.entry.Columns[wholeColumn], p.entry.Fields = []relation.Definition{column}, p.row(), table.NoFields
}

// openDocuments makes jsonb of each column whose values are all strings that hold JSON.
func (p *Proposal) openDocuments(values map[string][]record.Value) {
	isOther := func(v record.Value) bool { return v.Kind != record.String || opened(v).Kind == record.String }
	for i, column := range p.Columns {
		if all := values[column.Name]; column.Type == "text" && len(all) > 0 && !slices.ContainsFunc(all, isOther) {
			p.Columns[i].Type, p.entry.Types[column.Name] = "jsonb", table.JSON
		}
	}
}

// valuesByColumn leaves out nulls.
func valuesByColumn(samples []sample) map[string][]record.Value {
	values := map[string][]record.Value{}
	for _, s := range samples {
		for _, field := range s.row.Items {
			if name, err := mapping.ColumnName(field.Name); err == nil && field.Kind != record.Null {
				values[name] = append(values[name], field)
			}
		}
	}
	return values
}
