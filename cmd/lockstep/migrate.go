package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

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
	return g.withSchema(ctx, func(pool *pgxpool.Pool, schema string) error {
		if err := migrations.Up(ctx, pool, schema); err != nil {
			return err
		}
		return printVersion(ctx, reporting{}, pool, schema)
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
	return g.withSchema(ctx, func(pool *pgxpool.Pool, schema string) error {
		version, err := migrations.Version(ctx, pool, schema)
		if err != nil || version == 0 {
			return printVersion(ctx, reporting{}, pool, schema) // It meets the same error, or says that there is nothing.
		}
		fmt.Printf("Plan: take schema %s from version %d to %d.\n", schema, version, version-1)
		if version == 1 {
			fmt.Println("This drops the offsets and the dead letters of every group in it.")
		}
		if !c.Execute {
			fmt.Println(planning{}.verdict(nil))
			return nil
		}
		if err := migrations.Down(ctx, pool, schema); err != nil {
			return err
		}
		return printVersion(ctx, reporting{}, pool, schema)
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
	return g.withSchema(ctx, func(pool *pgxpool.Pool, schema string) error { return printVersion(ctx, c.reporting, pool, schema) })
}

// withSchema runs work on the schema of Lockstep's tables. It pings first, since that has the words for a database that is down.
func (g *Globals) withSchema(ctx context.Context, work func(pool *pgxpool.Pool, schema string) error) error {
	return g.withPipeline(func(pipeline *etl.Pipeline, pool *pgxpool.Pool) error {
		if err := console(pipeline).Ping(ctx); err != nil {
			return err
		}
		return work(pool, console(pipeline).Schema())
	})
}

func printVersion(ctx context.Context, flags reporting, pool *pgxpool.Pool, schema string) error {
	version, err := migrations.Version(ctx, pool, schema)
	if err != nil {
		return err
	}
	return present(flags, map[string]int{"version": version, "needed": migrations.Latest()}, nil,
		fmt.Sprintf("Schema %s is at version %d; this binary needs %d.", schema, version, migrations.Latest()))
}
