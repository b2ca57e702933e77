package main

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/migrations"
)

type migrateCommand struct {
	Up      migrateUp      `cmd:"" help:"Create or upgrade the tables."`
	Down    migrateDown    `cmd:"" help:"Undo the newest migration."`
	Version migrateVersion `cmd:"" help:"Print the tables' version, and the one that this binary needs."`
}

type migrateUp struct{}

func (migrateUp) Help() string {
	return `A run does this by itself, unless postgres.migrate is false. Use it to let one role own the tables, and another run on them.

Examples:

  lockstep migrate up`
}

func (migrateUp) Run(ctx context.Context, g *Globals) error {
	return g.withDatabase(ctx, func(pipeline *etl.Pipeline, pool *pgxpool.Pool) error {
		if err := migrations.Up(ctx, pool, console(pipeline).Schema()); err != nil {
			return err
		}
		return printVersion(ctx, pipeline, pool)
	})
}

type migrateDown struct {
	Execute bool `help:"Do it. Without this, only the plan is printed."`
}

func (migrateDown) Help() string {
	return `Undoing the first migration drops the offsets and the dead letters of every group in the schema. Stop their instances first.

Examples:

  lockstep migrate down`
}

func (c migrateDown) Run(ctx context.Context, g *Globals) error {
	return g.withDatabase(ctx, func(pipeline *etl.Pipeline, pool *pgxpool.Pool) error {
		version, err := migrations.Version(ctx, pool, console(pipeline).Schema())
		if err != nil || version == 0 {
			return printVersion(ctx, pipeline, pool) // It meets the same error, or says that there is nothing.
		}
		fmt.Printf("Plan: take schema %s from version %d to %d.\n", console(pipeline).Schema(), version, version-1)
		if version == 1 {
			fmt.Println("This drops the offsets and the dead letters of every group in it.")
		}
		if !c.Execute {
			fmt.Println("Nothing was changed. Add --execute to do it.")
			return nil
		}
		if err := migrations.Down(ctx, pool, console(pipeline).Schema()); err != nil {
			return err
		}
		return printVersion(ctx, pipeline, pool)
	})
}

type migrateVersion struct {
	reporting
}

func (migrateVersion) Help() string {
	return `Version 0 means that there are no tables yet.

Examples:

  lockstep migrate version`
}

func (c migrateVersion) Run(ctx context.Context, g *Globals) error {
	return g.withDatabase(ctx, func(pipeline *etl.Pipeline, pool *pgxpool.Pool) error {
		if !c.JSON {
			return printVersion(ctx, pipeline, pool)
		}
		version, err := migrations.Version(ctx, pool, console(pipeline).Schema())
		if err != nil {
			return err
		}
		return show.JSON(os.Stdout, map[string]int{"version": version, "needed": migrations.Latest()})
	})
}

// withDatabase is withPipeline for work that has no words of its own for a database that is down.
func (g *Globals) withDatabase(ctx context.Context, work func(*etl.Pipeline, *pgxpool.Pool) error) error {
	return g.withPipeline(func(pipeline *etl.Pipeline, pool *pgxpool.Pool) error {
		if err := console(pipeline).Ping(ctx); err != nil {
			return err
		}
		return work(pipeline, pool)
	})
}

func printVersion(ctx context.Context, pipeline *etl.Pipeline, pool *pgxpool.Pool) error {
	version, err := migrations.Version(ctx, pool, console(pipeline).Schema())
	if err == nil {
		fmt.Printf("Schema %s is at version %d; this binary needs %d.\n", console(pipeline).Schema(), version, migrations.Latest())
	}
	return err
}
