package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

type lettersCommand struct {
	List    lettersList    `cmd:"" help:"Print the newest dead letters, and count them all by code."`
	Show    lettersShow    `cmd:"" help:"Print one dead letter with its record."`
	Retry   lettersRetry   `cmd:"" help:"Apply dead letters again, and remove those that land."`
	Discard lettersDiscard `cmd:"" help:"Delete dead letters for good."`
}

type letterFilter struct {
	Topic     string `group:"Filters" help:"Only this topic."`
	Partition *int32 `group:"Filters" placeholder:"N" help:"Only partitions of this number."`
	Code      string `group:"Filters" help:"Only this code, such as invalid_json."`
	OlderThan age    `group:"Filters" placeholder:"AGE" help:"Only those rejected longer ago than this, such as 30d."`
	NewerThan age    `group:"Filters" placeholder:"AGE" help:"Only those rejected since, such as 2h."`
}

func (f letterFilter) filter() deadletter.Filter {
	return deadletter.Filter{Topic: f.Topic, Partition: f.Partition, Code: f.Code, OlderThan: time.Duration(f.OlderThan), NewerThan: time.Duration(f.NewerThan)}
}

// A letterChoice never picks every dead letter by default.
type letterChoice struct {
	IDs []int64 `arg:"" optional:"" name:"id" help:"Ids, as list prints them."`
	All bool    `help:"Every dead letter of the group."`
	letterFilter
}

func (c letterChoice) choice() (deadletter.Filter, error) {
	filter := c.filter()
	if filter.IDs = c.IDs; filter.IsZero() && !c.All {
		return filter, fmt.Errorf("%w: say which dead letters: give ids, a filter such as --code or --older-than, or --all", etl.ErrSetup)
	}
	return filter, nil
}

type lettersList struct {
	letterFilter
	Limit uint `default:"20" help:"The most to print; 0 only counts."`
	reporting
}

func (*lettersList) Help() string {
	return `It needs only the database. A reason may quote its record.

Examples:

  lockstep dead-letters list
  lockstep dead-letters list --code invalid_json --newer-than 2h --limit 100 --json`
}

func (c *lettersList) Run(ctx context.Context, g *Globals) error {
	type listing struct {
		Counts  []deadletter.Count   `json:"counts"`
		Letters []deadletter.Summary `json:"dead_letters"`
	}
	found, err := ask(g, func(p *etl.Pipeline) (found listing, err error) {
		found.Letters = []deadletter.Summary{}
		// With none to find, the search for the newest would read the whole table again.
		if found.Counts, err = p.CountDeadLetters(ctx, c.filter()); len(found.Counts) > 0 && err == nil {
			found.Letters, err = p.DeadLetters(ctx, c.filter(), c.Limit)
		}
		return found, err
	})
	if err != nil {
		return err
	}
	const reasonWidth = 100
	for i := range found.Letters {
		if reason := []rune(found.Letters[i].Reason); len(reason) > reasonWidth && !c.JSON {
			found.Letters[i].Reason = string(reason[:reasonWidth]) + "…"
		}
	}
	return present(c.reporting, found, letterTable(found.Letters), "In all: "+letterTally(found.Counts))
}

func letterTable(letters []deadletter.Summary) [][]string {
	table := [][]string{{"ID", "PARTITION", "OFFSET", "REJECTED", "CODE", "REASON"}}
	for _, letter := range letters {
		table = append(table, []string{fmt.Sprint(letter.ID), letter.String(), fmt.Sprint(letter.Offset), utcSecond(letter.RejectedAt), letter.Code, letter.Reason})
	}
	return table
}

func letterTally(counts []deadletter.Count) string {
	parts := make([]string, len(counts))
	for i, count := range counts {
		parts[i] = fmt.Sprintf("%d %s", count.Count, count.Code)
	}
	return cmp.Or(strings.Join(parts, ", "), "no dead letters") + "."
}

type lettersRetry struct {
	letterChoice
	OverwriteNewer bool   `help:"Apply a record even where it could overwrite what a later one wrote."`
	Value          string `type:"existingfile" placeholder:"FILE" help:"Apply the bytes of this file in place of one dead letter's value."`
	reporting
}

func (*lettersRetry) Help() string {
	return `Acts at once, in offset order, also beside a running service. Each record is applied in the transaction that removes its dead letter. One that fails again stays, with its new reason, and the exit code is then 1.

Examples:

  lockstep dead-letters retry --all
  lockstep dead-letters retry --code check_violation --overwrite-newer
  lockstep dead-letters retry 17 --value fixed.json`
}

func (c *lettersRetry) Run(ctx context.Context, g *Globals) error {
	filter, err := c.choice()
	options := etl.RetryOptions{OverwriteNewer: c.OverwriteNewer}
	if err == nil && c.Value != "" {
		options.Value, err = os.ReadFile(c.Value)
	}
	if err != nil {
		return err
	}
	report, err := ask(g, func(p *etl.Pipeline) (etl.RetryReport, error) { return p.RetryDeadLetters(ctx, filter, options) })
	left := report.Failed + report.Refused
	if err != nil && report.Applied+report.Skipped+left == 0 {
		return err
	}
	if err == nil && left > 0 {
		err = fmt.Errorf("not every dead letter could be applied: %d left, for the reasons printed", left)
	}
	return cmp.Or(err, present(c.reporting, report, letterTable(report.Left),
		fmt.Sprintf("Applied %d, skipped %d, failed again %d, not tried %d.", report.Applied, report.Skipped, report.Failed, report.Refused),
		sayIf(report.Gone > 0, fmt.Sprintf("Already gone: %d.", report.Gone))))
}

type lettersDiscard struct {
	letterChoice
	planning
}

func (*lettersDiscard) Help() string {
	return `Prints the plan, and acts only with --execute. No dead letter expires by itself.

Examples:

  lockstep dead-letters discard 17 18 --execute
  lockstep dead-letters discard --older-than 30d --execute`
}

func (c *lettersDiscard) Run(ctx context.Context, g *Globals) error {
	filter, err := c.choice()
	if err != nil {
		return err
	}
	counts, err := ask(g, func(p *etl.Pipeline) ([]deadletter.Count, error) { return p.DiscardDeadLetters(ctx, filter, c.Execute) })
	if err != nil {
		return err
	}
	plan := struct {
		Counts   []deadletter.Count `json:"counts"`
		Executed bool               `json:"executed"`
	}{counts, c.Execute}
	return present(c.reporting, plan, nil, "Plan: delete "+letterTally(counts), c.verdict(nil))
}
