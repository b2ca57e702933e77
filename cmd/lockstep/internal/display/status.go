package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
)

// Status returns the holds and the gaps, then a summary, then a table of the partitions.
func Status(status admin.Status, now time.Time) string {
	var out strings.Builder
	writeHolds(&out, status.Partitions, now)
	writePauses(&out, status.Partitions)
	for _, gap := range status.Gaps {
		fmt.Fprintf(&out, "GAP %s\n  %s\n\n", show.Text(gap.Table), show.Text(session.DescribeGap(gap)))
	}
	if status.Unmatched != "" {
		fmt.Fprintf(&out, "IDLE %s\n\n", show.Text(status.Unmatched))
	}
	for _, difference := range status.Differences {
		fmt.Fprintf(&out, "DIFFERS %s\n\n", show.Text(difference))
	}
	fmt.Fprintf(&out, "Group %s: %s\n", status.Group, condition(status))
	for _, instance := range status.Instances {
		fmt.Fprintf(&out, "  %s has %s, and started %s\n",
			show.Text(instance.Name), english.Plural(instance.Partitions, "partition", ""), ago(instance.StartedAt, now))
	}
	writeTransactions(&out, status.Transactions, now)
	if len(status.DeadLetters) > 0 {
		var counts []string
		for _, code := range slices.Sorted(maps.Keys(status.DeadLetters)) {
			counts = append(counts, fmt.Sprintf("%d %s", status.DeadLetters[code], show.Text(code)))
		}
		fmt.Fprintf(&out, "Dead letters: %s; see `lockstep dead-letters list`\n", strings.Join(counts, ", "))
	}
	if len(status.Partitions) > 0 {
		writePartitions(&out, status.Partitions, now)
	}
	return out.String()
}

func writeTransactions(out *strings.Builder, t *admin.Transactions, now time.Time) {
	switch {
	case t == nil:
		return
	case !t.SnapshotLanded:
		out.WriteString("Transactions: the snapshot has not landed yet, so readers may see states that the source did not have\n")
	case t.SourceTime != nil:
		fmt.Fprintf(out, "Transactions: whole and in order, up to the source's commit of %s\n", ago(*t.SourceTime, now))
	default:
		out.WriteString("Transactions: whole and in order, from the snapshot on\n")
	}
	if t.IncrementalSnapshot != nil {
		fmt.Fprintf(out, "  That lapses during an incremental snapshot; the last row of one came %s\n", ago(*t.IncrementalSnapshot, now))
	}
}

func condition(status admin.Status) string {
	switch {
	case status.DatabaseError != "":
		return "unknown, without the database"
	case len(status.Instances) > 0:
		return "running"
	case slices.ContainsFunc(status.Partitions, func(p admin.PartitionReport) bool { return p.Offset != nil }):
		return "not running"
	}
	return "never started"
}

// stateOf tells a hold that ends by itself from one that needs a person.
func stateOf(h *etl.HoldStatus) string {
	if hold.Reason(h.Reason).IsWait() {
		return "waiting"
	}
	return "held"
}

// writeHolds tells a cause once, however many partitions it holds.
func writeHolds(out *strings.Builder, partitions []admin.PartitionReport, now time.Time) {
	var holds []*etl.HoldStatus
	held := map[string][]string{}
	for _, p := range partitions {
		if p.Hold == nil {
			continue
		}
		if held[p.Hold.Detail] == nil {
			holds = append(holds, p.Hold)
		}
		held[p.Hold.Detail] = append(held[p.Hold.Detail], show.Text(p.Partition.String()))
	}
	for _, h := range holds {
		fmt.Fprintf(out, "%s %s (%s, since %s)\n  %s\n\n", strings.ToUpper(stateOf(h)),
			Some(held[h.Detail]), show.Text(h.Reason), ago(h.Since, now), Lines(h.Detail, "  "))
	}
}

// Some lists the first few of some names, and counts the rest.
func Some(names []string) string {
	const most = 6
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
}

func writePauses(out *strings.Builder, partitions []admin.PartitionReport) {
	var topics []string
	for _, p := range partitions {
		if p.Paused {
			topics = append(topics, show.Text(p.Topic))
		}
	}
	if len(topics) > 0 {
		fmt.Fprintf(out, "PAUSED %s\n  Nothing is committed until `lockstep resume`.\n\n", strings.Join(slices.Compact(topics), ", "))
	}
}

func writePartitions(out *strings.Builder, partitions []admin.PartitionReport, now time.Time) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nPARTITION\tOFFSET\tEND\tLAG\tAPPLIED\tSKIPPED\tREJECTED\tLAST RECORD\tOWNER")
	var total offsets.Counts
	var lag *int64
	for _, p := range partitions {
		last, owner := "-", cmp.Or(show.Text(p.Owner), "-")
		if p.RecordTime != nil {
			last = ago(*p.RecordTime, now)
		}
		if p.Hold != nil {
			owner += " (" + stateOf(p.Hold) + ")"
		}
		total = total.Plus(p.Counts)
		if p.Lag != nil {
			lag = new(*cmp.Or(lag, new(int64)) + *p.Lag)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%d\t%s\t%s\n",
			show.Text(p.Partition.String()), number(p.Offset), number(p.End), number(p.Lag), p.Applied, p.Skipped, p.Rejected, last, owner)
	}
	if len(partitions) > 1 {
		fmt.Fprintf(table, "total\t\t\t%s\t%d\t%d\t%d\n", number(lag), total.Applied, total.Skipped, total.Rejected)
	}
	_ = table.Flush() // A strings.Builder takes everything.
}

func number(n *int64) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}

func ago(then, now time.Time) string { return humanize.RelTime(then, now, "ago", "from now") }
