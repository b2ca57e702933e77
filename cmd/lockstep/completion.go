package main

import (
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/completion"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string {
	return `Load it in the shell's start-up file; in zsh, after compinit. In fish, pipe it to source.

Examples:

  source <(lockstep completion bash)
  lockstep completion zsh > _lockstep`
}

func (c completionCommand) Run() error {
	script, err := completion.Scripts.ReadFile("scripts/lockstep." + c.Shell)
	fmt.Print(string(script))
	return err
}

// completeCommand is what the scripts ask.
type completeCommand struct {
	Words []string `arg:"" optional:""`
}

func (c completeCommand) Run(command *kong.Context) error {
	for _, choice := range completion.Complete(command.Model.Node, c.Words) {
		fmt.Println(choice)
	}
	return nil
}
