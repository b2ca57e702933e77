package propose

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,29}$`)
	timeName  = regexp.MustCompile(`(^|_)(at|ts|time|timestamp|date|ms|millis|created|updated)$`)
	zoneless  = regexp.MustCompile(`^[^:]*(:\d\d)*([.,]\d+)?$`)
)

// advise notes what the samples leave open. It never guesses on the user's behalf.
func (p *Proposal) advise(values map[string][]record.Value, schemaless bool, refusals []error) {
	if len(refusals) > 0 {
		p.notef("%d of the records would be rejected; of the first, %v.", len(refusals), refusals[0])
	}
	lacksZone := func(v record.Value) bool { return v.Kind == record.String && zoneless.MatchString(v.Text) }
	var unknown, whole, utc []string
	for _, column := range p.Columns {
		all := values[column.Name]
		if len(all) == 0 {
			if schemaless && column.Type == "text" {
				unknown = append(unknown, column.Name)
			}
			continue
		}
		switch v := all[0]; {
		case v.Kind == record.Object:
			p.noteNested(v)
		case v.Kind == record.Array && len(v.Items) > 0 && hasRows(v) && p.entry.Each == "":
			p.notef("%s is an array of objects. For a row of each, add an entry with `each: %s`.", column.Name, member(p.row(), v.Name))
		case column.Type == "timestamptz" && slices.ContainsFunc(all, lacksZone):
			utc = append(utc, column.Name)
		case column.Type == "bigint" && timeName.MatchString(column.Name) && epochUnit(v) != "":
			p.notef("%s may be a time. If so, make it timestamptz, and add `types: {%[1]s: %s}` to the table's entry.", column.Name, epochUnit(v))
		case column.Type == "bigint" && schemaless && column.Name != "id" && !strings.HasSuffix(column.Name, "_id"):
			whole = append(whole, column.Name)
		}
	}
	if len(utc) > 0 {
		p.notef("Times with no zone are read as UTC: %s. "+
			"If they are local, make the column timestamp, or give parse_time their zone in `columns`.",
			strings.Join(utc, ", "))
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
		if p.nested == nil && plainName.MatchString(object.Name) && plainName.MatchString(inner.Name) &&
			!strings.HasPrefix(inner.Name, object.Name) {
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
