package display

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// Previews returns each record's rows or rejection, under the name that label gives it.
func Previews(previews []admin.Preview, label func(admin.Preview) string) string {
	if len(previews) == 0 {
		return "There are no records to preview.\n"
	}
	var out strings.Builder
	fates := map[admin.Fate]int{}
	for _, preview := range previews {
		fates[preview.Fate]++
		fmt.Fprintf(&out, "%s: %s\n", label(preview), outcome(preview))
		if preview.Passed && preview.Fate == admin.WouldReject {
			out.WriteString("  (The group has already read this record, so its own row may be in the way.)\n")
		}
		for _, change := range preview.Changes {
			fmt.Fprintf(&out, "  first: %s\n", Lines(change, "  "))
		}
		for _, row := range preview.Rows {
			writeRow(&out, row)
		}
		out.WriteString("\n")
	}
	var counts []string
	for _, fate := range []admin.Fate{admin.WouldApply, admin.WouldSkip, admin.WouldReject, admin.WouldHold} {
		if fates[fate] > 0 {
			counts = append(counts, fmt.Sprintf("%d would be %s", fates[fate], fate))
		}
	}
	fmt.Fprintf(&out, "Of %s, %s. Nothing was written.\n", english.Plural(len(previews), "record", ""), english.WordSeries(counts, "and"))
	return out.String()
}

func outcome(preview admin.Preview) string {
	switch {
	case preview.Fate == admin.WouldReject:
		return fmt.Sprintf("would be REJECTED (%s)\n  %s", preview.Code, show.Text(preview.Reason))
	case preview.Fate == admin.WouldHold:
		return "would HOLD its partition\n  " + Lines(preview.Reason, "  ")
	case preview.Fate == admin.WouldSkip:
		return "would be skipped, as it makes no row"
	case !preview.Tried:
		return "would be applied (not tried in Postgres)"
	}
	return "would be applied"
}

func writeRow(out *strings.Builder, row admin.PreviewRow) {
	fmt.Fprintf(out, "  %s (%s)\n", show.Text(row.Table), row.Action)
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cell := range row.Cells {
		fmt.Fprintf(columns, "    %s\t%s\n", show.Text(sqlname.Spell(cell.Column)), cellText(cell, table.Mode(row.Action)))
	}
	_ = columns.Flush() // A strings.Builder takes everything.
}

// cellText quotes only a value that could be taken for something else.
func cellText(cell admin.PreviewCell, mode table.Mode) string {
	switch {
	case cell.Text != nil:
		text := show.Text(*cell.Text)
		if text == "" || text == "NULL" || strings.HasPrefix(text, "DEFAULT") || text == "unchanged" || text != strings.TrimSpace(text) {
			return "'" + text + "'"
		}
		return text
	case cell.State == "null":
		return "NULL"
	case cell.State == "unavailable", cell.State == "absent" && mode == table.Update:
		return "unchanged"
	case cell.State == "absent" && mode.Keyed():
		return "DEFAULT in a new row, else unchanged"
	}
	return "DEFAULT"
}
