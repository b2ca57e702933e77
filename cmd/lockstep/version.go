package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/internal/kafka"
)

// version is set by `make`. Otherwise it is the module's, as `go install` records it.
var version string

type versionCommand struct {
	reporting
}

func (versionCommand) Help() string {
	return `Examples:

  lockstep version`
}

func (c versionCommand) Run() error {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	if c.JSON {
		return show.JSON(os.Stdout, map[string]string{"lockstep": version, "librdkafka": kafka.Version()})
	}
	fmt.Printf("lockstep %s (librdkafka %s)\n", version, kafka.Version())
	return nil
}
