package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

// moving are the flags of a command that moves offsets.
type moving struct {
	AllowDuplicates bool `help:"Read records again even where that repeats their effects."`
	planning
}

// move prints the plan, also one that is refused.
func (m moving) move(g *Globals, move func(*etl.Pipeline, etl.MoveOptions) (admin.MovePlan, error)) error {
	plan, err := ask(g, func(p *etl.Pipeline) (admin.MovePlan, error) {
		return move(p, etl.MoveOptions{AllowDuplicates: m.AllowDuplicates, Execute: m.Execute})
	})
	if plan.Moves == nil {
		return err
	}
	table := [][]string{{"PARTITION", "FROM", "TO", "EFFECT"}}
	for _, move := range plan.Moves {
		from := "none"
		if move.From != nil {
			from = fmt.Sprint(*move.From)
		}
		table = append(table, []string{move.String(), from, fmt.Sprint(move.To), effectOf(move)})
	}
	return cmp.Or(err, present(m.reporting, plan, table, append(plan.Notes, m.verdict(err))...))
}

func effectOf(move admin.Move) string {
	switch distance := move.Distance(); {
	case move.From == nil:
		return "starts here"
	case move.OtherLog:
		return "starts here in another log; what that repeats or skips cannot be told"
	case distance < 0:
		return fmt.Sprintf("reads %d again", -distance)
	case distance > 0:
		return fmt.Sprintf("skips %d", distance)
	}
	return "stays"
}

type offsetsSet struct {
	To        etl.Position `required:"" placeholder:"POSITION" help:"earliest, latest, an RFC 3339 time, or offsets as JSON, which may leave partitions out."`
	Topic     []string     `help:"Only these topics."`
	Partition []int32      `placeholder:"N" help:"Only partitions of these numbers."`
	moving
}

func (*offsetsSet) Help() string {
	return `Going back over insert, aggregate or sql tables, or a hook, needs --allow-duplicates. It also moves a group onto another Kafka cluster.

Examples:

  lockstep offsets set --to earliest --topic orders --allow-duplicates --execute
  lockstep offsets set --to '{"orders":{"0":1000}}' --execute`
}

func (c *offsetsSet) Run(ctx context.Context, g *Globals) error {
	return c.move(g, func(p *etl.Pipeline, options etl.MoveOptions) (admin.MovePlan, error) {
		return p.SetOffsets(ctx, c.To, etl.PartitionFilter{Topics: c.Topic, Partitions: c.Partition}, options)
	})
}

type offsetsImport struct {
	FromGroup      string `required:"" xor:"origin" placeholder:"GROUP" help:"A Kafka consumer group that has no members left."`
	FromCheckpoint string `required:"" xor:"origin" placeholder:"DIR" help:"The checkpoint folder of a stopped Spark Structured Streaming query."`
	FromTable      string `required:"" xor:"origin" placeholder:"TABLE" help:"A table with topic, partition and offset columns."`
	moving

	OffsetIs        admin.OffsetIs `group:"From a table" placeholder:"next|last" help:"Required: whether its offsets are the next to read, or the last written."`
	Where           string         `group:"From a table" placeholder:"SQL" help:"A condition that picks the job's rows."`
	Highest         bool           `group:"From a table" help:"Take each partition's highest offset, where there is a row for each record or batch."`
	TopicColumn     string         `group:"From a table" placeholder:"NAME" help:"The topic's column, if its name is unusual."`
	PartitionColumn string         `group:"From a table" placeholder:"NAME" help:"The partition's."`
	OffsetColumn    string         `group:"From a table" placeholder:"NAME" help:"The offset's."`
}

func (*offsetsImport) Help() string {
	return `Stop the other job first. It refuses what would double or skip rows.

Examples:

  lockstep offsets import --from-group connect-orders-sink --execute
  lockstep offsets import --from-table job_offsets --offset-is next --where "job = 'orders'"`
}

func (c *offsetsImport) Run(ctx context.Context, g *Globals) error {
	table := admin.FromTable{
		Name: c.FromTable, OffsetIs: c.OffsetIs, Where: c.Where, Highest: c.Highest,
		TopicColumn: c.TopicColumn, PartitionColumn: c.PartitionColumn, OffsetColumn: c.OffsetColumn,
	}
	var origin admin.Origin = table
	switch {
	case c.FromTable != "":
	case table != admin.FromTable{}:
		return misuse{errors.New("--offset-is, --where, --highest and the columns go only with --from-table")}
	case c.FromGroup != "":
		origin = admin.FromGroup(c.FromGroup)
	case c.FromCheckpoint != "":
		origin = admin.FromCheckpoint(c.FromCheckpoint)
	}
	return c.move(g, func(p *etl.Pipeline, options etl.MoveOptions) (admin.MovePlan, error) {
		return console(p).ImportOffsets(ctx, origin, options)
	})
}
