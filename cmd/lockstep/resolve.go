package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/offsets"
)

type resolveCommand struct {
	Topic         string `help:"The held partition's topic."`
	Partition     *int32 `placeholder:"N" help:"Its number."`
	RejectThrough *int64 `required:"" xor:"way" placeholder:"OFFSET" help:"Let failing records up to this offset become dead letters."`
	AcceptLoss    bool   `required:"" xor:"way" help:"Go on after the records that Kafka has lost."`
	Table         string `help:"The table that has a gap."`
	AcceptGap     bool   `required:"" xor:"way" help:"Let it do without the records that it has missed."`
	planning
}

func (*resolveCommand) Help() string {
	return `A running service goes on within seconds, and a stopped one at its next start.

Examples:

  lockstep resolve --topic orders --partition 0 --reject-through 812 --execute
  lockstep resolve --table sales --accept-gap --execute`
}

func (c *resolveCommand) Validate() error {
	switch {
	case c.AcceptGap && (c.Table == "" || c.Topic != "" || c.Partition != nil):
		return errors.New("--accept-gap takes --table, and neither --topic nor --partition")
	case !c.AcceptGap && (c.Table != "" || c.Topic == "" || c.Partition == nil):
		return errors.New("give --topic and --partition with --reject-through or --accept-loss, or --table with --accept-gap")
	}
	return nil
}

func (c *resolveCommand) acceptGap(ctx context.Context, g *Globals) error {
	plan, err := ask(g, func(p *etl.Pipeline) (admin.GapPlan, error) { return console(p).AcceptGap(ctx, c.Table, c.Execute) })
	if err != nil {
		return err
	}
	table := [][]string{{"PARTITION", "FROM", "BEFORE"}}
	for _, missed := range plan.Ranges {
		table = append(table, []string{missed.Partition.String(), fmt.Sprint(missed.From), fmt.Sprint(missed.To)})
	}
	action := fmt.Sprintf("Plan: %s does without these records, and its gap is no longer shown.", plan.Table)
	if plan.Snapshot {
		action = fmt.Sprintf("Plan: %s keeps the rows that it has, and the snapshot of this record is no longer shown.", plan.Table)
	}
	return present(c.reporting, plan, table, action, c.verdict(nil))
}

func (c *resolveCommand) Run(ctx context.Context, g *Globals) error {
	if c.AcceptGap {
		return c.acceptGap(ctx, g)
	}
	partition := offsets.Partition{Topic: c.Topic, Number: *c.Partition}
	plan, err := ask(g, func(p *etl.Pipeline) (admin.ResolvePlan, error) {
		return console(p).Resolve(ctx, partition, c.RejectThrough, c.Execute)
	})
	if err != nil {
		return err
	}
	state := fmt.Sprintf("%s stands at offset %d, and is not held.", partition, plan.Offset)
	if plan.HoldReason != "" {
		state = fmt.Sprintf("%s is held at offset %d for %s: %s", partition, plan.Offset, plan.HoldReason, plan.HoldDetail)
	}
	action := "Plan: give up the lost records, go on after them, and write the gap to the history."
	if plan.RejectThrough != nil {
		action = fmt.Sprintf("Plan: records %d to %d become dead letters if they fail, and are applied if not.", plan.Offset, *plan.RejectThrough)
	}
	verdict := c.verdict(nil)
	if plan.Executed && !plan.Ended {
		verdict = "Stored. It takes effect when an instance next reads these records."
	}
	return present(c.reporting, plan, nil, state, action, verdict)
}
