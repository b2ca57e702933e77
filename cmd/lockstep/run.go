package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/etl"
)

type runCommand struct {
	Until etl.Position `placeholder:"POSITION" help:"Stop once the stored offsets are here: latest, a time, or offsets as JSON. It shows its progress."`
	Adopt bool         `help:"Take over a group that has been writing to other tables."`

	Group    string       `group:"Without a file" placeholder:"NAME" help:"The name under which the offsets are kept."`
	Brokers  []string     `group:"Without a file" placeholder:"HOST:PORT" help:"Kafka's brokers."`
	Topic    []string     `group:"Without a file" placeholder:"TOPIC" help:"The topics to read."`
	Database string       `group:"Without a file" placeholder:"URL" help:"The database."`
	Table    string       `group:"Without a file" placeholder:"NAME" help:"The table to insert into."`
	Start    etl.Position `group:"Without a file" placeholder:"POSITION" help:"Where the group's first start begins."`
}

func (*runCommand) Help() string {
	return `It waits for a server that is down. SIGTERM or Ctrl-C commits what is in hand, and stops. SIGHUP reads the files again, and restarts the pipelines that have changed.

Examples:

  lockstep run --until latest
  lockstep run -c pipelines/
  lockstep run --group orders --brokers localhost:9092 --topic orders \
      --database "$DATABASE_URL" --table orders`
}

func (c *runCommand) Run(ctx context.Context, g *Globals) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	progress := display.NewProgress(os.Stdout, terminalWidth)
	log := g.logger(progress.Above(os.Stderr))
	specs, http, err := c.read(g, log)
	if err == nil && g.alone() {
		err = specs[0].Err
	}
	if err != nil {
		return err
	}
	pipelines := fleet.New(fleet.Options{Alone: g.alone(), Finite: !c.Until.IsZero(), Logger: log})
	stop, err := serve(http.httpConfig, pipelines)
	if err != nil {
		return http.file.Locate(err)
	}
	defer stop()
	if pipelines.Finite {
		defer progress.Follow(pipelines.Snapshot)()
	}
	c.Adopt = false // It was meant for the files as they were.
	return pipelines.Run(ctx, specs, hangups, func() ([]fleet.Spec, error) {
		specs, wanted, err := c.read(g, log)
		if err == nil && wanted.file != nil && (wanted.address() != http.address() || wanted.Pprof != http.Pprof) {
			log.Warn("http has changed, which takes a restart")
		}
		return specs, err
	})
}

// An httpChoice is the http of the first file that has one, which serves all the pipelines.
type httpChoice struct {
	httpConfig
	file *yamlconfig.File
}

// read returns what each file asks for, and makes room in memory for that.
func (c *runCommand) read(g *Globals, log *slog.Logger) (specs []fleet.Spec, http httpChoice, err error) {
	files, err := g.files()
	if err != nil {
		return nil, http, err
	}
	for _, file := range files {
		config, err := c.configure(file)
		config.Until, config.Adopt = c.Until, c.Adopt
		specs = append(specs, fleet.Spec{Name: file.name(), Path: file.Config, Config: config.Config, File: file.file, Err: err})
		switch {
		case config.HTTP == httpConfig{}:
		case http.file == nil:
			http = httpChoice{config.HTTP, file.file}
		case config.HTTP.Listen != nil && config.HTTP.address() != http.address():
			log.Warn("the pipelines share the port of the first file that sets http", "unused", config.HTTP.address(), "file", file.Config)
		}
	}
	tuneMemory(specs)
	return specs, http, nil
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
	}{
		{"group", c.Group != ""}, {"brokers", c.Brokers != nil}, {"topic", c.Topic != nil},
		{"database", c.Database != ""}, {"table", c.Table != ""},
	} {
		given = given || flag.isSet
		if !flag.isSet {
			missing = append(missing, misuse{
				fmt.Errorf("--%s is required to run without a configuration file; to run with one, leave out all of these flags", flag.name),
			})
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
