package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/replay"
	"github.com/lockstep/lockstep/internal/session"
)

// These end verify with exit codes of their own.
var (
	errDiffers = errors.New("a table differs from its replay")
	errPartial = errors.New("no difference was found, but not everything could be checked")
)

type verifyCommand struct {
	Table []string `sep:"none" placeholder:"NAME" help:"Only this table. It may be repeated."`
	reporting
}

func (*verifyCommand) Help() string {
	return `It works beside the service, and logs its progress. The exit code is 0 if the tables are equal, 4 if one differs, and 5 if none was found to, but not everything could be checked.

Examples:

  lockstep verify`
}

func (c *verifyCommand) Run(ctx context.Context, g *Globals) error {
	report, err := ask(g, func(p *etl.Pipeline) (replay.Report, error) { return p.Verify(ctx, c.Table...) })
	if err != nil {
		return err
	}
	table, sentences := describeTables(report.Tables...)
	for _, unchecked := range report.Unchecked {
		sentences = append(sentences, "Not checked: "+unchecked+".")
	}
	for _, t := range report.Tables {
		sentences = append(sentences, sayIf(t.Verdict == replay.Differs, session.RebuildCommand(t.Name)+" plans its repair."))
	}
	equal := fmt.Sprintf("Equal to a replay of %s records.", humanize.Comma(report.Records))
	err = present(c.reporting, report, table, append(sentences, sayIf(report.Verdict == replay.Equal, equal))...)
	return cmp.Or(err, map[replay.Verdict]error{replay.Differs: errDiffers, replay.Partial: errPartial}[report.Verdict])
}

// describeTables returns the counts of some tables, and the sentences that go below them.
func describeTables(tables ...replay.Table) (table [][]string, sentences []string) {
	kinds := []string{"missing", "extra", "doubled", "different", "unconfirmed"}
	table = [][]string{strings.Fields(strings.ToUpper("table verdict rows replayed " + strings.Join(kinds, " ")))}
	for _, t := range tables {
		row := []string{t.Name, string(t.Verdict), humanize.Comma(t.Rows), humanize.Comma(t.Replayed)}
		for i, rows := range []replay.Rows{t.Missing, t.Extra, t.Doubled, t.Different, t.Unconfirmed} {
			row = append(row, humanize.Comma(rows.Count))
			more := sayIf(rows.Count > int64(len(rows.Samples)), " ...")
			sentences = append(sentences, sayIf(rows.Count > 0,
				fmt.Sprintf("%s: %s (%s): %s%s", t.Name, kinds[i], strings.Join(t.Key, ", "), strings.Join(rows.Samples, " "), more)))
		}
		for _, note := range t.Notes {
			sentences = append(sentences, fmt.Sprintf("%s: %s.", t.Name, note))
		}
		for _, unchecked := range t.Unchecked {
			sentences = append(sentences, fmt.Sprintf("%s: not checked: %s.", t.Name, unchecked))
		}
		table = append(table, row)
	}
	return table, sentences
}

type rebuildCommand struct {
	Table       string `required:"" placeholder:"NAME" help:"The table."`
	DeleteExtra bool   `help:"Also delete the rows that the replay lacks, and take it for the table's only source."`
	planning
}

func (*rebuildCommand) Help() string {
	return `The service may keep running, with this configuration. Readers are never blocked.

Examples:

  lockstep rebuild --table orders
  lockstep rebuild --table orders --delete-extra --execute`
}

func (c *rebuildCommand) Run(ctx context.Context, g *Globals) error {
	plan, err := ask(g, func(p *etl.Pipeline) (replay.Plan, error) {
		return p.Rebuild(ctx, c.Table, etl.RebuildOptions{DeleteExtra: c.DeleteExtra, Execute: c.Execute})
	})
	if plan.Name == "" {
		return err
	}
	table, sentences := describeTables(plan.Table)
	sentences = append(sentences, fmt.Sprintf("Plan: %sinsert %s rows, update %s and delete %s.", sayIf(plan.Creates, "create the table, "),
		humanize.Comma(plan.Inserts), humanize.Comma(plan.Updates), humanize.Comma(plan.Deletes)))
	if plan.Left > 0 {
		sentences = append(sentences, fmt.Sprintf("Rows that do not match, and stay as they are: %s.", humanize.Comma(plan.Left)),
			sayIf(plan.Replaceable, "If nothing else writes the table, --delete-extra makes them match."))
	}
	verdict := c.verdict(err)
	if plan.Executed && !plan.Whole {
		verdict = "The plan is carried out, but the table is not known to be right in all."
	}
	paused := sayIf(plan.Executed, fmt.Sprintf("The group was paused for %s.", plan.Paused.Round(time.Millisecond)))
	return cmp.Or(err, present(c.reporting, plan, table, append(sentences, paused, verdict)...))
}
