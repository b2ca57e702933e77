package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

type offsetsCommand struct {
	Show    offsetsShow    `cmd:"" help:"Print the stored offsets."`
	History offsetsHistory `cmd:"" help:"Print past positions, takeovers, moves and gaps."`
	Export  offsetsExport  `cmd:"" help:"Print the stored offsets as a POSITION."`
	Set     offsetsSet     `cmd:"" help:"Move the stored offsets, also under a running service."`
	Import  offsetsImport  `cmd:"" help:"Take over the offsets of a Kafka group, a Spark checkpoint or a table."`
}

type offsetsShow struct{ reporting }

func (offsetsShow) Help() string {
	return `Each is the next one to read. It needs only the database.

Examples:

  lockstep offsets show`
}

func (c offsetsShow) Run(ctx context.Context, g *Globals) error {
	states, err := ask(g, func(p *etl.Pipeline) ([]offsets.State, error) { return p.Offsets(ctx) })
	if err != nil {
		return err
	}
	table := [][]string{{"PARTITION", "OFFSET", "UPDATED", "OWNER", "HELD"}}
	for _, state := range states {
		table = append(table, []string{state.String(), fmt.Sprint(state.Offset), utcSecond(state.UpdatedAt), state.Instance, state.HoldReason})
	}
	return present(c.reporting, states, table, sayIf(len(states) == 0, "The group has no stored offsets."))
}

type offsetsHistory struct {
	Topic     string    `help:"Only this topic."`
	Partition *int32    `placeholder:"N" help:"Only partitions of this number."`
	Since     time.Time `placeholder:"TIME" help:"Only from this RFC 3339 time on."`
	Until     time.Time `placeholder:"TIME" help:"Only up to this time."`
	Limit     uint16    `default:"100" help:"The most events to print; 0 is all."`
	reporting
}

func (*offsetsHistory) Help() string {
	return `The newest come first. Positions and takeovers are kept for 14 days; starts, moves and gaps stay.

Examples:

  lockstep offsets history --topic orders --partition 0 --since 2026-01-31T12:00:00Z`
}

func (c *offsetsHistory) Run(ctx context.Context, g *Globals) error {
	filter := offsetstore.HistoryFilter{Topic: c.Topic, Partition: c.Partition, Since: c.Since, Until: c.Until, Limit: int(c.Limit)}
	events, err := ask(g, func(p *etl.Pipeline) ([]offsetstore.Event, error) { return console(p).OffsetHistory(ctx, filter) })
	if err != nil {
		return err
	}
	table := [][]string{{"TIME", "PARTITION", "EVENT", "OFFSET", "DETAIL"}}
	for _, event := range events {
		offset := fmt.Sprint(event.Offset)
		if event.Previous != nil {
			offset = fmt.Sprintf("%d to %d", *event.Previous, event.Offset)
		}
		table = append(table, []string{utcSecond(event.At), event.String(), event.Kind, offset, event.Detail})
	}
	return present(c.reporting, events, table, sayIf(len(events) == 0, "The history has no such events."))
}

type offsetsExport struct {
	At   time.Time `placeholder:"TIME" help:"Where the history last saw them, at or before this RFC 3339 time."`
	JSON bool      `help:"Changes nothing: a POSITION is JSON already."`
}

func (*offsetsExport) Help() string {
	return `What it prints suits kafka.start, run --until and offsets set --to.

Examples:

  lockstep offsets export --at 2026-01-31T12:00:00Z`
}

func (c *offsetsExport) Run(ctx context.Context, g *Globals) error {
	position, err := ask(g, func(p *etl.Pipeline) (etl.Position, error) { return console(p).ExportOffsets(ctx, c.At) })
	if err == nil {
		_, err = fmt.Println(position)
	}
	return err
}
