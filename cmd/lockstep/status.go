package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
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

  lockstep status`
}

// A fileStatus is one pipeline's status. Status is nil if its file is at fault.
type fileStatus struct {
	Pipeline string `json:"pipeline"`
	*admin.Status
	Error string `json:"error,omitempty"`
	err   error
}

func (c statusCommand) Run(ctx context.Context, g *Globals) error {
	files, err := g.files()
	if err != nil {
		return err
	}
	statuses := askEach(files, func(file *Globals) fileStatus {
		one := fileStatus{Pipeline: file.name()}
		one.err = file.withPipeline(func(pipeline *etl.Pipeline, _ *pgxpool.Pool) error {
			status, err := pipeline.Status(ctx)
			one.Status = &status
			return err
		})
		if one.err = file.file.Locate(one.err); one.err != nil {
			one.Error = one.err.Error()
		}
		return one
	})
	if g.alone() {
		return c.print(statuses[0])
	}
	for i, one := range statuses {
		err = errors.Join(err, fleet.Named(one.Pipeline, one.err))
		if one.Status != nil && !c.JSON {
			fmt.Print(display.Heading(files[i].Config), display.Status(*one.Status, time.Now()), "\n")
		}
	}
	if c.JSON {
		return errors.Join(show.JSON(os.Stdout, statuses), err)
	}
	return err
}

func (c statusCommand) print(one fileStatus) error {
	switch {
	case one.Status == nil:
	case c.JSON:
		return errors.Join(show.JSON(os.Stdout, one.Status), one.err)
	default:
		fmt.Print(display.Status(*one.Status, time.Now()))
	}
	return one.err
}
