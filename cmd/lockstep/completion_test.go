package main

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/completion"
)

func TestCompletion(t *testing.T) {
	model := newParser(&commands{}).Model.Node
	for line, want := range map[string]string{
		"c":                         "check completion",
		"migrate ":                  "up down version",
		"-c run migrate d":          "down",
		"preview --strict --p":      "--partition",
		"run --log-format ":         "auto text json",
		"run --log-format = j":      "json",
		"run --log-format json --u": "--until",
		"check -c ":                 "",
		"completion z":              "zsh",
	} {
		if got := strings.Join(completion.Complete(model, strings.Split(line, " ")), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
