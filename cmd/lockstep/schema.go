package main

import (
	_ "embed"
	"fmt"
)

// configSchema is made from fileConfig and its comments, by `go test ./cmd/lockstep -update`.
//
//go:embed lockstep.schema.json
var configSchema string

type schemaCommand struct{}

func (schemaCommand) Help() string {
	return `An editor that uses yaml-language-server then completes and explains the keys, if the configuration file starts with "# yaml-language-server: $schema=lockstep.schema.json".

Examples:

  lockstep schema > lockstep.schema.json`
}

func (schemaCommand) Run() error {
	fmt.Print(configSchema)
	return nil
}
