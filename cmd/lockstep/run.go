package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/etl"
)

type runCommand struct {
	Until etl.Position `placeholder:"POSITION" help:"Stop once the stored offsets are here: latest, a time, or offsets as JSON."`
	Adopt bool         `help:"Take over a group that has been writing to other tables."`

	Group    string       `group:"Without a file" placeholder:"NAME" help:"The name under which the offsets are kept."`
	Brokers  []string     `group:"Without a file" placeholder:"HOST:PORT" help:"Kafka's brokers."`
	Topic    []string     `group:"Without a file" placeholder:"TOPIC" help:"The topics to read."`
	Database string       `group:"Without a file" placeholder:"URL" help:"The database."`
	Table    string       `group:"Without a file" placeholder:"NAME" help:"The table to insert into."`
	Start    etl.Position `group:"Without a file" placeholder:"POSITION" help:"Where the group's first start begins."`
}

func (*runCommand) Help() string {
	return `It waits for a server that is down, and says so in the log. SIGTERM or Ctrl-C commits what is in hand, and stops. With --until it shows its progress on the standard output.

Examples:

  lockstep run
  lockstep run --until latest
  lockstep run --group orders --brokers localhost:9092 --topic orders \
      --database "$DATABASE_URL" --table orders`
}

func (c *runCommand) Run(ctx context.Context, g *Globals) error {
	config, err := c.configure(g)
	if err != nil {
		return err
	}
	config.Until, config.Adopt = c.Until, c.Adopt
	progress := display.NewProgress(os.Stdout, terminalWidth)
	config.Logger = g.logger(progress.Above(os.Stderr))
	tuneMemory(config.Config)
	serve := instrument(&config)
	pipeline, pool, err := g.build(config.Config)
	if err != nil {
		return err
	}
	defer pool.Close()
	stop, err := serve(pipeline)
	if err != nil {
		return err
	}
	defer stop()
	if !c.Until.IsZero() {
		defer progress.Follow(pipeline.Snapshot)()
	}
	return pipeline.Run(ctx)
}

// terminalWidth is that of the standard output, or 0 if it is no terminal that can erase a line.
func terminalWidth() int {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return 0
	}
	return width
}

// configure takes the configuration from the flags if any is given, and otherwise from the file.
func (c *runCommand) configure(g *Globals) (fileConfig, error) {
	var missing []error
	given := !c.Start.IsZero()
	for _, flag := range []struct {
		name  string
		isSet bool
	}{{"group", c.Group != ""}, {"brokers", c.Brokers != nil}, {"topic", c.Topic != nil}, {"database", c.Database != ""}, {"table", c.Table != ""}} {
		if given = given || flag.isSet; !flag.isSet {
			missing = append(missing, misuse{fmt.Errorf("--%s is required to run without a configuration file; to run with one, leave out all of these flags", flag.name)})
		}
	}
	if !given {
		return g.load()
	}
	return fileConfig{Config: etl.Config{
		Group:    c.Group,
		Kafka:    etl.Kafka{Brokers: c.Brokers, Topics: c.Topic, Start: c.Start},
		Postgres: etl.Postgres{URL: c.Database},
		Tables:   []etl.Table{{Name: c.Table}},
	}}, errors.Join(missing...)
}
