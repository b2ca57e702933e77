package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

type statusCommand struct {
	reporting
}

func (statusCommand) Help() string {
	return `It asks Postgres and Kafka, so it works whether or not the service is up. If one of them is down, it shows what the other knows, and exits with 1.

Examples:

  lockstep status
  lockstep status --json`
}

func (c statusCommand) Run(ctx context.Context, g *Globals) error {
	return g.withPipeline(func(pipeline *etl.Pipeline, _ *pgxpool.Pool) error {
		status, err := pipeline.Status(ctx)
		if c.JSON {
			return errors.Join(show.JSON(os.Stdout, status), err)
		}
		fmt.Print(display.Status(status, time.Now()))
		return err
	})
}

func console(pipeline *etl.Pipeline) admin.Console { return admin.Console{Admin: pipeline.Operations} }
