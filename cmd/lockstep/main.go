// Lockstep moves Kafka records into PostgreSQL tables, exactly once.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
)

// The exit codes.
const (
	exitFailed = 1
	exitSetup  = 2
	exitHeld   = 3
)

type commands struct {
	Globals

	Run     runCommand     `cmd:"" help:"Move records into their tables, until stopped."`
	Repair  repairCommands `embed:""`
	Migrate migrateCommand `cmd:"" help:"Manage Lockstep's own tables."`
	Version versionCommand `cmd:"" help:"Print the versions of Lockstep and librdkafka."`
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	var cli commands
	parser := kong.Must(&cli, kong.Name("lockstep"), kong.Description("Moves Kafka records into PostgreSQL tables, exactly once."))
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "lockstep: %v\nRun `lockstep --help` for the commands.\n", err)
		return exitSetup
	}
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
	}
	return exitFailed
}
