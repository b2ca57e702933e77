package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

type lettersCommand struct {
	List    lettersList    `cmd:"" help:"Print the newest dead letters, and count them all by code."`
	Show    lettersShow    `cmd:"" help:"Print one dead letter with its record."`
	Retry   lettersRetry   `cmd:"" help:"Apply dead letters again, and remove those that land."`
	Discard lettersDiscard `cmd:"" help:"Delete dead letters for good."`
}

type letterFilter struct {
	Topic      string  `group:"Filters" help:"Only this topic."`
	Partition  *int32  `group:"Filters" placeholder:"N" help:"Only partitions of this number."`
	Code       string  `group:"Filters" help:"Only this code, such as invalid_json."`
	OlderThan  age     `group:"Filters" placeholder:"AGE" help:"Only those rejected longer ago than this, such as 30d."`
	NewerThan  age     `group:"Filters" placeholder:"AGE" help:"Only those rejected since, such as 2h."`
	Key        *string `group:"Filters" help:"Only those with this Kafka key."`
	Containing *sought `group:"Filters" placeholder:"TEXT" help:"Only those that hold this text, or its hash, in the key, value, headers or reason."`
	NeedsKafka bool    `group:"Filters" help:"Only those that can be retried only while Kafka has their records."`
}

// sought is a text to look for. An empty one, as from a variable that is not set, would be in every dead letter.
type sought string

func (s *sought) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("the text is empty, so every dead letter would hold it")
	}
	*s = sought(text)
	return nil
}

func (f letterFilter) filter() deadletter.Filter {
	filter := deadletter.Filter{
		Topic: f.Topic, Partition: f.Partition, Code: f.Code, Key: f.Key, NeedsKafka: f.NeedsKafka,
		OlderThan: time.Duration(f.OlderThan), NewerThan: time.Duration(f.NewerThan),
	}
	if f.Containing != nil {
		filter.Containing = []string{string(*f.Containing)}
	}
	return filter
}

// searchLimit tells of the dead letters in which --containing cannot see everything.
func searchLimit(ctx context.Context, p *etl.Pipeline, filter deadletter.Filter) (string, error) {
	if filter.Containing == nil {
		return "", nil
	}
	filter.Containing, filter.Redacted = nil, true
	counts, err := p.CountDeadLetters(ctx, filter)
	return sayIf(len(counts) > 0, "What redacted dead letters leave out was not searched; try --key too, or a text that they keep."), err
}

// A letterChoice never picks every dead letter by default.
type letterChoice struct {
	IDs []int64 `arg:"" optional:"" name:"id" help:"Ids, as list prints them."`
	All bool    `help:"Every dead letter of the group."`
	letterFilter
}

func (c letterChoice) choice() (deadletter.Filter, error) {
	filter := c.filter()
	filter.IDs = c.IDs
	if filter.IsZero() && !c.All {
		return filter, misuse{errors.New("say which dead letters: give ids, a filter such as --code or --older-than, or --all")}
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

  lockstep dead-letters list --code invalid_json --newer-than 2h --limit 100 --json`
}

func (c *lettersList) Run(ctx context.Context, g *Globals) error {
	type listing struct {
		Counts  []deadletter.Count   `json:"counts"`
		Letters []deadletter.Summary `json:"dead_letters"`
		Note    string               `json:"note,omitempty"`
	}
	found, err := ask(g, func(p *etl.Pipeline) (found listing, err error) {
		found.Letters = []deadletter.Summary{}
		// With none to find, the search for the newest would read the whole table again.
		if found.Counts, err = p.CountDeadLetters(ctx, c.filter()); len(found.Counts) > 0 && err == nil {
			found.Letters, err = p.DeadLetters(ctx, c.filter(), c.Limit)
		}
		if err == nil {
			found.Note, err = searchLimit(ctx, p, c.filter())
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
	return present(c.reporting, found, letterTable(found.Letters), "In all: "+letterTally(found.Counts), found.Note)
}

func letterTable(letters []deadletter.Summary) [][]string {
	table := [][]string{{"ID", "PARTITION", "OFFSET", "REJECTED", "CODE", "REASON"}}
	for _, letter := range letters {
		table = append(table, []string{
			fmt.Sprint(letter.ID), letter.String(), fmt.Sprint(letter.Offset), utcSecond(letter.RejectedAt), letter.Code, letter.Reason,
		})
	}
	return table
}

func letterTally(counts []deadletter.Count) string {
	parts := list.Map(counts, func(count deadletter.Count) string { return fmt.Sprintf("%d %s", count.Count, count.Code) })
	return cmp.Or(strings.Join(parts, ", "), "no dead letters") + "."
}

type lettersRetry struct {
	letterChoice
	OverwriteNewer bool   `help:"Apply a record even where it could overwrite what a later one wrote."`
	Value          string `type:"existingfile" placeholder:"FILE" help:"Apply the bytes of this file in place of one dead letter's value."`
	reporting
}

func (*lettersRetry) Help() string {
	return `Acts at once, in offset order, also beside a running service. One that fails again stays, with its new reason, and the exit code is then 1.

Examples:

  lockstep dead-letters retry --all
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
	report, err := ask(g, func(p *etl.Pipeline) (admin.RetryReport, error) { return p.RetryDeadLetters(ctx, filter, options) })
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
	return `None expires by itself. Kafka keeps the records, and any copies in errors.topic.

Examples:

  lockstep dead-letters discard 17 18 --execute
  lockstep dead-letters discard --older-than 30d --execute`
}

func (c *lettersDiscard) Run(ctx context.Context, g *Globals) error {
	filter, err := c.choice()
	if err != nil {
		return err
	}
	type discarding struct {
		Counts   []deadletter.Count `json:"counts"`
		Executed bool               `json:"executed"`
		Note     string             `json:"note,omitempty"`
	}
	plan, err := ask(g, func(p *etl.Pipeline) (plan discarding, err error) {
		plan.Executed = c.Execute
		if plan.Counts, err = p.DiscardDeadLetters(ctx, filter, c.Execute); err == nil {
			plan.Note, err = searchLimit(ctx, p, filter)
		}
		return plan, err
	})
	if err != nil {
		return err
	}
	return present(c.reporting, plan, nil, "Plan: delete "+letterTally(plan.Counts), plan.Note, c.verdict(nil))
}
