// Package completion completes command lines in a shell, from kong's model. The
// shells' scripts only ask the program, so they never go out of date.
package completion

import (
	"embed"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/lockstep/lockstep/internal/list"
)

// Scripts has, for each shell, the code that makes it ask `lockstep complete`.
// Where that has no answer, file names are offered.
//
//go:embed scripts
var Scripts embed.FS

// Complete returns what the last of words, which follow the program's name, may become.
func Complete(node *kong.Node, words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	typed := words[len(words)-1]
	// awaited is the flag whose value comes next.
	var awaited *kong.Flag
	for _, word := range words[:len(words)-1] {
		switch {
		case word == "=": // Bash makes three words of --flag=value.
		case awaited != nil:
			awaited = nil
		case strings.HasPrefix(word, "-"):
			awaited = flagWithValue(node, word)
		default:
			if i := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
				node = node.Children[i]
			}
		}
	}
	return list.Filter(choices(node, awaited, typed), func(choice string) bool { return choice != "" && strings.HasPrefix(choice, typed) })
}

func flags(node *kong.Node) []*kong.Flag { return slices.Concat(node.AllFlags(true)...) }

func flagWithValue(node *kong.Node, word string) *kong.Flag {
	for _, flag := range flags(node) {
		if !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
			return flag
		}
	}
	return nil
}

func choices(node *kong.Node, awaited *kong.Flag, typed string) (names []string) {
	switch {
	case awaited != nil:
		return awaited.EnumSlice()
	case len(node.Positional) > 0 && !strings.HasPrefix(typed, "-"):
		return node.Positional[0].EnumSlice()
	case node.Leaf() || strings.HasPrefix(typed, "-"):
		for _, flag := range flags(node) {
			names = append(names, "--"+flag.Name)
		}
	default:
		for _, child := range node.Children {
			if !child.Hidden {
				names = append(names, child.Name)
			}
		}
	}
	return names
}
