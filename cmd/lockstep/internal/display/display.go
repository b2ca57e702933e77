// Package display words what the commands report, for people.
package display

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/internal/list"
)

// Lines is [show.Text] for a text of several lines. Each after the first is indented.
func Lines(text, indent string) string {
	lines := list.Map(strings.Split(text, "\n"), func(line string) string { return show.Text(strings.TrimLeft(line, "\t")) })
	return strings.Join(lines, "\n"+indent)
}

// Heading returns the line above one of several files' reports.
func Heading(path string) string { return "== " + show.Text(path) + "\n" }

// File returns a file's content, indented under its name.
func File(name, content string) string {
	return List(name, strings.Split(strings.TrimSuffix(content, "\n"), "\n"))
}

// List returns lines, indented under a title; or nothing if there are none.
func List(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("\n%s:\n    %s\n", show.Text(title), strings.Join(list.Map(lines, show.Text), "\n    "))
}
