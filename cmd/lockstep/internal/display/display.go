// Package display words what the commands report, for people.
package display

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
)

// Lines is [show.Text] for a text of several lines. Each after the first is indented.
func Lines(text, indent string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = show.Text(strings.TrimLeft(line, "\t"))
	}
	return strings.Join(lines, "\n"+indent)
}

// File returns a file's content, indented under its name.
func File(name, content string) string {
	return List(name, strings.Split(strings.TrimSuffix(content, "\n"), "\n"))
}

// List returns lines, indented under a title; or nothing if there are none.
func List(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n%s:\n", show.Text(title))
	for _, line := range lines {
		fmt.Fprintf(&out, "    %s\n", show.Text(line))
	}
	return out.String()
}
