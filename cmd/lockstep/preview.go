package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/record"
)

const defaultPreviewCount = 5

type previewCommand struct {
	Topic        string `placeholder:"TOPIC" help:"Only this topic. With --input, the topic that the lines stand for."`
	Partition    *int32 `placeholder:"N" help:"Only this partition."`
	Offset       *int64 `placeholder:"N" xor:"source" help:"Begin at this offset."`
	Count        uint16 `placeholder:"N" help:"How many records. The default is 5; 1 with --offset; and all with --input."`
	Input        string `placeholder:"FILE" xor:"source" help:"Take the records from this file, or from the standard input for -, and leave Kafka alone. It has a value on each line, indented JSON, a JSON array of the records, or CSV with or without a header. NULL is a tombstone."`
	KeySeparator string `placeholder:"TEXT" help:"With --input: a line's key comes before the first TEXT."`
	Strict       bool   `help:"Exit with 1 if a record would be rejected, or would hold its partition, or if there are no records."`
	reporting
}

func (*previewCommand) Help() string {
	return `By default it takes the records that a run would read next, or the newest if there are none. Each is written alone, in a transaction that is rolled back: Postgres judges it against the tables as they are, without the records before it, and sequences keep what was drawn from them. A table or a column that a run would add is only shown.

Examples:

  lockstep preview --topic orders --partition 0 --offset 2
  lockstep preview --input samples.jsonl --strict
  echo '7 => {"id":7}' | lockstep preview --input - --key-separator '=>'`
}

func (c *previewCommand) Validate() error {
	if c.KeySeparator != "" && c.Input == "" {
		return errors.New("--key-separator has no meaning without --input")
	}
	return nil
}

func (c *previewCommand) Run(ctx context.Context, g *Globals) error {
	return g.withPipeline(func(pipeline *etl.Pipeline, _ *pgxpool.Pool) error {
		records, err := c.records(ctx, pipeline)
		if err != nil {
			return err
		}
		previews, err := pipeline.Preview(ctx, records)
		if err == nil {
			err = c.print(previews)
		}
		if err == nil && c.Strict && len(previews) == 0 {
			return errors.New("no record was tried, and --strict is set")
		}
		fails := func(p admin.Preview) bool { return p.Fate == admin.WouldReject || p.Fate == admin.WouldHold }
		if err == nil && c.Strict && slices.ContainsFunc(previews, fails) {
			return errors.New("some record would not be written, and --strict is set")
		}
		return err
	})
}

func (c *previewCommand) records(ctx context.Context, pipeline *etl.Pipeline) ([]record.Record, error) {
	selection := admin.Selection{Topic: c.Topic, Partition: c.Partition, Offset: c.Offset, Count: int(c.Count)}
	var text []byte
	var err error
	switch c.Input {
	case "":
		if c.Offset != nil {
			selection.Count = cmp.Or(selection.Count, 1)
		}
		selection.Count = cmp.Or(selection.Count, defaultPreviewCount)
		return console(pipeline).Sample(ctx, selection)
	case "-":
		text, err = io.ReadAll(os.Stdin)
	default:
		text, err = os.ReadFile(c.Input)
	}
	if err != nil {
		return nil, misuse{fmt.Errorf("--input: %w", err)}
	}
	return console(pipeline).SampleLines(text, c.KeySeparator, selection)
}

func (c *previewCommand) print(previews []admin.Preview) error {
	label := func(p admin.Preview) string { return fmt.Sprintf("%s offset %d", p.Partition, p.Offset) }
	if c.Input != "" {
		label = func(p admin.Preview) string { return fmt.Sprintf("line %d", p.Offset) }
		for i := range previews {
			previews[i].Passed = false // A line's number is no place in the topic.
		}
	}
	if c.JSON {
		return show.JSON(os.Stdout, previews)
	}
	fmt.Print(display.Previews(previews, label))
	return nil
}
