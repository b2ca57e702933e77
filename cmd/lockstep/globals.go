package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/term"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
)

const defaultConfigFile = "lockstep.yaml"

// Globals are the flags of every command.
type Globals struct {
	Configs   []string   `name:"config" short:"c" sep:"none" default:"${config}" env:"LOCKSTEP_CONFIG" placeholder:"FILE" help:"The configuration file; ${config} by default. run, check and status take several, or a folder."`
	LogLevel  slog.Level `default:"info" env:"LOCKSTEP_LOG_LEVEL" placeholder:"LEVEL" help:"debug, info (the default), warn or error."`
	LogFormat string     `default:"auto" enum:"auto,text,json" env:"LOCKSTEP_LOG_FORMAT" placeholder:"FORMAT" help:"text, json, or auto (the default): text on a terminal, and otherwise json."`

	// Config is the first of Configs.
	Config string `kong:"-"`
	// file traces a faulty setting to its line, once it is loaded.
	file *yamlconfig.File
}

// A fileConfig is the whole configuration file.
type fileConfig struct {
	etl.Config `yaml:",inline"`
	// HTTP serves the metrics, the health checks and the page.
	HTTP httpConfig `yaml:"http"`
}

// load reads the configuration file. If that has faults, those that building
// the pipeline would find come with them.
func (g *Globals) load() (config fileConfig, err error) {
	if err := g.needOneFile(); err != nil {
		return config, err
	}
	config, g.file, err = yamlconfig.Load[fileConfig](g.Config, os.LookupEnv)
	if errors.Is(err, fs.ErrNotExist) {
		return config, misuse{fmt.Errorf("there is no configuration file %s; make one with `lockstep init --brokers HOST:PORT --topic TOPIC`, or name yours with -c FILE", g.Config)}
	}
	if err == nil {
		return config, nil
	}
	faults := setting.Split(err)
	_, pool, later := g.build(config.Config)
	if later == nil {
		pool.Close()
	}
	for _, fault := range setting.Split(g.file.Locate(later)) {
		if !slices.ContainsFunc(setting.Split(err), func(first error) bool { return followsFrom(fault, first) }) {
			faults = append(faults, fault)
		}
	}
	return config, errors.Join(faults...)
}

// followsFrom reports whether a fault may only be due to a setting that could not
// be read: it is in that setting, or beside it, where a mistyped key leaves a gap.
func followsFrom(fault, unread error) bool {
	later, _ := errors.AsType[*setting.Error](fault)
	first, _ := errors.AsType[*setting.Error](unread)
	if later == nil || first == nil {
		return true
	}
	within := func(path []string) bool {
		return len(later.Path) >= len(path) && slices.Equal(later.Path[:len(path)], path)
	}
	if within(first.Path) {
		return true
	}
	last := len(first.Path) - 1
	return within(first.Path[:last]) && (len(later.Path) == last || setting.Suggest(first.Path[last], later.Path[last:last+1]) != "")
}

// build makes the pipeline of a configuration. The caller closes the pool.
func (g *Globals) build(config etl.Config) (*etl.Pipeline, *pgxpool.Pool, error) {
	if config.Logger == nil {
		config.Logger = g.logger(os.Stderr)
	}
	pool, poolErr := config.Postgres.Connect(config.Workers)
	pipeline, err := etl.New(pool, config)
	if err != nil && poolErr == nil {
		pool.Close()
	}
	return pipeline, pool, errors.Join(poolErr, err)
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

// logger writes to stderr, which leads to the standard error.
func (g *Globals) logger(stderr io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: g.LogLevel}
	if g.LogFormat == "text" || g.LogFormat == "auto" && term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(slog.NewTextHandler(stderr, options))
	}
	return slog.New(slog.NewJSONHandler(stderr, options))
}

// faults words each fault of err, with its place in the file.
func (g *Globals) faults(err error) (messages []string) {
	for _, fault := range setting.Split(g.file.Locate(err)) {
		messages = append(messages, fault.Error())
	}
	return messages
}

// report prints each fault of err on a line of its own.
func (g *Globals) report(err error) {
	for _, message := range g.faults(err) {
		fmt.Fprintln(os.Stderr, "lockstep:", display.Lines(message, "  "))
	}
}
