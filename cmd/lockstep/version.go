package main

import (
	"fmt"
	"runtime/debug"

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
	return present(c.reporting, map[string]string{"lockstep": version, "librdkafka": kafka.Version()}, nil,
		fmt.Sprintf("lockstep %s (librdkafka %s)", version, kafka.Version()))
}
