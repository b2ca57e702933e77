// Lockstep moves Kafka records into PostgreSQL tables, exactly once.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
)

// The exit codes.
const (
	exitFailed  = 1
	exitSetup   = 2
	exitHeld    = 3
	exitDiffers = 4
	exitPartial = 5
)

type commands struct {
	Globals

	Init        initCommand       `cmd:"" help:"Sample a topic, and propose a table and a configuration file."`
	Check       checkCommand      `cmd:"" help:"Try everything that a run needs, and change nothing."`
	Preview     previewCommand    `cmd:"" help:"Show the rows that some records would become, and commit nothing."`
	Test        testCommand       `cmd:"" help:"Send the records of some tests through the pipeline, without Kafka, and check the rows."`
	Run         runCommand        `cmd:"" help:"Move records into their tables, until stopped."`
	Status      statusCommand     `cmd:"" help:"Show where each partition stands, and why any is held."`
	Pause       pauseCommand      `cmd:"" help:"Stop committing, on every instance, until resume."`
	Resume      resumeCommand     `cmd:"" help:"Go on after a pause."`
	Verify      verifyCommand     `cmd:"" help:"Compare the tables with a replay of their records."`
	Rebuild     rebuildCommand    `cmd:"" help:"Make a table equal to a replay of its records, in place."`
	Resolve     resolveCommand    `cmd:"" help:"End a partition's hold over bad records or lost data, or accept a table's gap."`
	Offsets     offsetsCommand    `cmd:"" help:"Show, move and import the stored offsets."`
	DeadLetters lettersCommand    `cmd:"" help:"List, retry and discard rejected records."`
	Migrate     migrateCommand    `cmd:"" help:"Manage Lockstep's own tables."`
	Schema      schemaCommand     `cmd:"" help:"Print the configuration file's JSON Schema, for editors."`
	Completion  completionCommand `cmd:"" help:"Print the script that completes commands in a shell."`
	Complete    completeCommand   `cmd:"" hidden:""`
	Version     versionCommand    `cmd:"" help:"Print the versions of Lockstep and librdkafka."`
}

const description = `Moves Kafka records into PostgreSQL tables, exactly once.

New here? Start with "lockstep init --help", then check, preview and run.`

func newParser(cli *commands) *kong.Kong {
	return kong.Must(cli, kong.Name("lockstep"), kong.Description(description), kong.Vars{"config": defaultConfigFile},
		kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 110})
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	var cli commands
	command, err := newParser(&cli).Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "lockstep: %s\nRun `%s --help` for its usage.\n", show.Text(err.Error()), commandOf(err))
		return exitSetup
	}
	cli.Config = cmp.Or(cli.Configs...)
	// The first signal stops cleanly, and a second at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))

	err = command.Run(&cli.Globals)
	if err == nil {
		return 0
	}
	cli.report(err)
	switch _, isSetting := errors.AsType[*setting.Error](err); {
	case isSetting, errors.Is(err, etl.ErrSetup):
		return exitSetup
	case errors.Is(err, etl.ErrHeld):
		return exitHeld
	case errors.Is(err, errDiffers):
		return exitDiffers
	case errors.Is(err, errPartial):
		return exitPartial
	}
	return exitFailed
}

// commandOf returns as much of the command as was understood before a usage error.
func commandOf(err error) string {
	if usage, ok := errors.AsType[*kong.ParseError](err); ok && usage.Context != nil && usage.Context.Selected() != nil {
		return usage.Context.Selected().FullPath()
	}
	return "lockstep"
}

// A misuse is an error that ends with exitSetup, in its own words.
type misuse struct{ error }

func (m misuse) Unwrap() error      { return m.error }
func (misuse) Is(target error) bool { return target == etl.ErrSetup }
