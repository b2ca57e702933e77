package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/etl"
)

type pauseCommand struct {
	Topic []string `help:"Only these topics. Without it, the whole group."`
}

func (*pauseCommand) Help() string {
	return `Nothing is committed once it returns. The pause is stored in the database, so it outlives restarts.

Examples:

  lockstep pause --topic orders`
}

func (c *pauseCommand) Run(ctx context.Context, g *Globals) error {
	return setPaused(ctx, g, c.Topic, true, "Paused %s.\n")
}

type resumeCommand pauseCommand

func (*resumeCommand) Help() string {
	return `Examples:

  lockstep resume --topic orders`
}

func (c *resumeCommand) Run(ctx context.Context, g *Globals) error {
	return setPaused(ctx, g, c.Topic, false, "Resumed %s.\n")
}

func setPaused(ctx context.Context, g *Globals, topics []string, paused bool, done string) error {
	partitions, err := ask(g, func(p *etl.Pipeline) (int64, error) { return console(p).SetPaused(ctx, topics, paused) })
	if err == nil {
		fmt.Printf(done, english.Plural(int(partitions), "partition", ""))
	}
	return err
}
