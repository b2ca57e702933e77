package propose

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// deletedField is what Debezium's ExtractNewRecordState adds to a row in its rewrite modes.
const deletedField = "__deleted"

// openDebezium opens Debezium's envelope, if most values have it.
func (p *Proposal) openDebezium(samples []sample) []sample {
	var changes []sample
	values := 0
	for _, s := range samples {
		if s.row.Kind == record.Object {
			values++
		}
		op, after, before := s.row.Field("op"), s.row.Field("after"), s.row.Field("before")
		if !slices.Contains([]string{"r", "c", "u", "d"}, op.Text) || s.row.Field("source").Kind != record.Object {
			continue
		}
		if after.Kind == record.Object {
			changes = append(changes, sample{s.key, part{after, s.row.schema.Field("after")}})
		} else if before.Kind == record.Object {
			changes = append(changes, sample{s.key, part{before, s.row.schema.Field("before")}})
		}
	}
	if 2*len(changes) <= values {
		return samples
	}
	p.Format.Envelope = format.Debezium
	return changes
}

func isFlattened(v record.Value) bool { return v.Field(deletedField).Kind != record.Absent }

// isDMS holds for what AWS Database Migration Service writes: a change, or a control record.
func isDMS(v record.Value) bool {
	metadata := v.Field("metadata")
	return metadata.Field("record-type").Text == "control" ||
		isObject(v.Field("data")) && slices.Contains([]string{"load", "insert", "update", "delete"}, metadata.Field("operation").Text)
}

// openDMS takes the changes of one source table, since DMS may send many to a topic.
func (p *Proposal) openDMS(samples []sample) (changes []sample) {
	p.isDMS, p.entry.From = true, "value.data"
	for _, s := range samples {
		if !isObject(s.row.Field("data")) {
			continue
		}
		metadata, where := s.row.Field("metadata"), "has(value.data)"
		for _, name := range []string{"schema-name", "table-name"} {
			if v := metadata.Field(name); v.Kind == record.String {
				where += fmt.Sprintf(" && value.metadata[%q] == %q", name, v.Text)
			}
		}
		if p.entry.Where == "" {
			p.entry.Where = where
		}
		if metadata.Field("partition-key-type").Text != "primary-key" {
			s.key = part{}
		}
		if where == p.entry.Where {
			changes = append(changes, sample{s.key, part{Value: s.row.Field("data")}})
		}
	}
	p.notef("These are changes from AWS DMS. `where` skips its control records, and the changes of any other source table.")
	return changes
}

// followDeletes has the deletes of a change format remove their rows, or, with
// no key to find those by, show in a column.
func (p *Proposal) followDeletes(samples []sample) {
	isKeyed := len(p.Primary) > 0
	flagged := slices.IndexFunc(samples, func(s sample) bool { return isFlattened(s.row.Value) })
	switch {
	case p.isDMS && isKeyed:
		p.entry.DeleteWhen = `value.metadata.operation == "delete"`
	case p.isDMS:
		p.Columns = append(p.Columns, relation.Definition{Name: "dms_operation", Type: "text"})
		p.entry.Columns["dms_operation"] = "value.metadata.operation"
	case flagged >= 0 && isKeyed:
		p.entry.DeleteWhen = member(p.row(), deletedField)
		if samples[flagged].row.Field(deletedField).Kind != record.Bool {
			p.entry.DeleteWhen += ` == "true"`
		}
		p.entry.Exclude = []string{deletedField}
		p.Columns = slices.DeleteFunc(p.Columns, func(c relation.Definition) bool { return c.Name == deletedField })
	}
	switch {
	case isKeyed:
	case p.Format.Envelope == format.Debezium:
		p.notef("The records have no key, so each change becomes a row of its own. To mirror the source table, name its key with --key.")
	case p.isDMS, flagged >= 0:
		p.notef("Each change becomes a row of its own, even a delete. " +
			"To mirror the source table, name its key with --key, which adds delete_when.")
	}
}
