package propose

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// wholeColumn takes a value that has no fields to give columns.
const wholeColumn = "value"

// design chooses the columns and the primary key.
func (p *Proposal) design(samples []sample) error {
	hasTombstones := slices.ContainsFunc(samples, func(s sample) bool { return s.row.Kind == record.Absent })
	samples = slices.DeleteFunc(samples, func(s sample) bool { return s.row.Kind == record.Absent })
	var survey transform.Survey
	key := p.Key
	var refusals []error
	for _, s := range samples {
		// Debezium's key is the source's primary key, whose columns the row may leave out.
		if p.Format.Envelope == format.Debezium && len(p.Key) == 0 && s.key.Kind == record.Object && survey.Add(s.key.Value, s.key.schema) == nil {
			key = nil
			for _, field := range s.key.Items {
				key = append(key, field.Name)
			}
		}
		if err := survey.Add(s.row.Value, s.row.schema); err != nil {
			refusals = append(refusals, err)
		}
	}
	if p.Columns = survey.Columns(); 2*len(refusals) > len(samples) || len(p.Columns) == 0 {
		p.keepWhole(refusals)
	} else {
		p.advise(samples, refusals)
	}

	switch {
	case len(key) > 0:
		return p.chooseKey(key)
	case p.Format.Envelope == format.Debezium:
		p.notef("The records have no key, so each change becomes a row of its own. To mirror the source table, name its key with --key.")
	case hasTombstones:
		p.notef("The topic has tombstones, which plain inserts skip. To keep one row for each key, and delete it on a tombstone, name the key with --key.")
	}
	return nil
}

func (p *Proposal) keepWhole(refusals []error) {
	column := table.Definition{Name: wholeColumn, Type: "jsonb"}
	switch {
	case p.Format.Value == format.Text:
		column.Type = "text"
		p.notef("The values are text, so one column takes them whole. If they are CSV, set format.value: csv and format.csv.columns.")
	case p.Format.Value == format.Bytes:
		column.Type = "bytea"
		p.notef("The values are binary, so one column takes them whole. If they are Avro or Protobuf, set format.value and format.schema_file.")
	case len(refusals) > 0:
		p.notef("One column takes each value whole, because %v.", refusals[0])
	}
	p.Whole, p.Columns = true, []table.Definition{column}
}

func (p *Proposal) chooseKey(fields []string) error {
	var names []string
	for _, column := range p.Columns {
		names = append(names, column.Name)
	}
	for _, field := range fields {
		name, _ := transform.ColumnName(field) // A field that can have no column matches none.
		i := slices.Index(names, name)
		if i < 0 {
			return setting.Errorf("--key", "the records have no field %q%s", field, setting.Suggest(name, names))
		}
		if !p.Columns[i].NotNull {
			p.Columns[i].NotNull, p.Primary = true, append(p.Primary, name)
		}
	}
	return nil
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,29}$`)
	timeName  = regexp.MustCompile(`(^|_)(at|ts|time|timestamp|date|ms|millis|created|updated)$`)
)

// advise notes what the samples leave open. It never guesses on the user's behalf.
func (p *Proposal) advise(samples []sample, refusals []error) {
	if len(refusals) > 0 {
		p.notef("%d of the records would be rejected; of the first, %v.", len(refusals), refusals[0])
	}
	// first has each column's first value that is not null.
	first := map[string]record.Value{}
	for _, s := range slices.Backward(samples) {
		for _, field := range s.row.Items {
			if name, err := transform.ColumnName(field.Name); err == nil && field.Kind != record.Null {
				first[name] = field
			}
		}
	}
	var unknown, whole []string
	for _, column := range p.Columns {
		v, seen := first[column.Name]
		switch schemaless := samples[0].row.schema == nil; {
		case v.Kind == record.Object:
			p.noteNested(v)
		case !seen && schemaless && column.Type == "text":
			unknown = append(unknown, column.Name)
		case column.Type == "bigint" && timeName.MatchString(column.Name) && epochUnit(v) != "":
			p.notef("%s may be a time. If so, make it timestamptz, and add `types: {%[1]s: %s}` to the table's entry.", column.Name, epochUnit(v))
		case column.Type == "bigint" && schemaless && column.Name != "id" && !strings.HasSuffix(column.Name, "_id"):
			whole = append(whole, column.Name)
		}
	}
	if len(unknown) > 0 {
		p.notef("Always null, and so text for now: %s.", strings.Join(unknown, ", "))
	}
	if len(whole) > 0 {
		p.notef("Always whole numbers, and so bigint: %s. Make numeric any that can have a fraction.", strings.Join(whole, ", "))
	}
}

func (p *Proposal) noteNested(object record.Value) {
	for _, inner := range object.Items {
		if p.nested == nil && plainName.MatchString(object.Name) && plainName.MatchString(inner.Name) && !strings.HasPrefix(inner.Name, object.Name) {
			p.nested = []string{object.Name, inner.Name}
		}
	}
}

// epochUnit returns the unit in which a number is a time of this century, if there is one.
func epochUnit(v record.Value) table.Reading {
	n := v.Int
	if v.Kind == record.Number {
		n, _ = strconv.ParseInt(v.Text, 10, 64) // Anything else is no time.
	}
	for _, unit := range []table.Reading{table.EpochSeconds, table.EpochMillis, table.EpochMicros, table.EpochNanos} {
		if year := time.Unix(n, 0).Year(); year >= 2000 && year < 2100 {
			return unit
		}
		n /= 1000
	}
	return ""
}
