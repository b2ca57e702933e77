package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/term"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/yamlconfig"
)

// Globals are the flags of every command.
type Globals struct {
	Config    string     `short:"c" default:"lockstep.yaml" env:"LOCKSTEP_CONFIG" placeholder:"FILE" help:"The configuration file."`
	LogLevel  slog.Level `default:"info" env:"LOCKSTEP_LOG_LEVEL" placeholder:"LEVEL" help:"debug, info, warn or error."`
	LogFormat string     `default:"auto" enum:"auto,text,json" env:"LOCKSTEP_LOG_FORMAT" help:"auto is text on a terminal, and otherwise json."`

	// file traces a faulty setting to its line, once it is loaded.
	file *yamlconfig.File
}

// A fileConfig is the whole configuration file.
type fileConfig struct {
	etl.Config `yaml:",inline"`
	// HTTP serves the metrics, the health checks and the page.
	HTTP httpConfig `yaml:"http"`
}

func (g *Globals) load() (config fileConfig, err error) {
	config, g.file, err = yamlconfig.Load[fileConfig](g.Config, os.LookupEnv)
	return config, err
}

// build makes the pipeline of a configuration. The caller closes the pool.
func (g *Globals) build(config etl.Config) (*etl.Pipeline, *pgxpool.Pool, error) {
	config.Logger = g.logger()
	pool, err := config.Postgres.Connect(config.Workers)
	if err != nil {
		return nil, nil, err
	}
	pipeline, err := etl.New(pool, config)
	if err != nil {
		pool.Close()
		return nil, nil, err
	}
	return pipeline, pool, nil
}

// withPipeline runs a command's work on the configuration file's pipeline.
func (g *Globals) withPipeline(work func(*etl.Pipeline, *pgxpool.Pool) error) error {
	config, err := g.load()
	if err != nil {
		return err
	}
	pipeline, pool, err := g.build(config.Config)
	if err != nil {
		return err
	}
	defer pool.Close()
	return work(pipeline, pool)
}

func (g *Globals) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: g.LogLevel}
	if g.LogFormat == "text" || g.LogFormat == "auto" && term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

// report prints each fault of err on a line of its own.
func (g *Globals) report(err error) {
	for _, fault := range setting.Split(g.file.Locate(err)) {
		fmt.Fprintln(os.Stderr, "lockstep:", fault)
	}
}
