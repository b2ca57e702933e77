package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/etl"
)

type runCommand struct {
	Until etl.Position `placeholder:"POSITION" help:"Stop once the stored offsets are here: latest, a time, or offsets as JSON."`
	Adopt bool         `help:"Take over a group that has been writing to other tables."`

	Group    string       `group:"Without a file" help:"The name under which the offsets are kept."`
	Brokers  []string     `group:"Without a file" placeholder:"HOST:PORT" help:"Kafka's brokers."`
	Topic    []string     `group:"Without a file" help:"The topics to read."`
	Database string       `group:"Without a file" placeholder:"URL" help:"The database."`
	Table    string       `group:"Without a file" help:"The table to insert into."`
	Start    etl.Position `group:"Without a file" placeholder:"POSITION" help:"Where the group's first start begins."`
}

func (c *runCommand) Run(ctx context.Context, g *Globals) error {
	config, err := c.configure(g)
	if err != nil {
		return err
	}
	config.Until, config.Adopt = c.Until, c.Adopt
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
	return pipeline.Run(ctx)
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
			missing = append(missing, fmt.Errorf("%w: --%s is required to run without a configuration file", etl.ErrSetup, flag.name))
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
