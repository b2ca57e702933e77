package main

import (
	"fmt"
	"runtime/debug"

	"github.com/lockstep/lockstep/etl/source"
)

// version is set by `make`. Otherwise it is the module's, as `go install` records it.
var version string

type versionCommand struct{}

func (versionCommand) Run() error {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	fmt.Printf("lockstep %s (librdkafka %s)\n", version, source.Version())
	return nil
}
