package main

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/offsets"
)

type resolveCommand struct {
	Topic         string `required:"" help:"The held partition's topic."`
	Partition     int32  `required:"" placeholder:"N" help:"Its number."`
	RejectThrough *int64 `required:"" xor:"way" placeholder:"OFFSET" help:"Let failing records up to this offset become dead letters."`
	AcceptLoss    bool   `required:"" xor:"way" help:"Go on after the records that Kafka has lost."`
	planning
}

func (*resolveCommand) Help() string {
	return `Prints the hold and the plan, and acts only with --execute. A running service goes on within seconds, and a stopped one at its next start.

Examples:

  lockstep resolve --topic orders --partition 0 --reject-through 812 --execute
  lockstep resolve --topic orders --partition 0 --accept-loss --execute`
}

func (c *resolveCommand) Run(ctx context.Context, g *Globals) error {
	partition := offsets.Partition{Topic: c.Topic, Number: c.Partition}
	plan, err := ask(g, func(p *etl.Pipeline) (admin.ResolvePlan, error) {
		if c.RejectThrough != nil {
			return console(p).RejectThrough(ctx, partition, *c.RejectThrough, c.Execute)
		}
		return console(p).AcceptLoss(ctx, partition, c.Execute)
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
