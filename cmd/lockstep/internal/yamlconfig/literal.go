package yamlconfig

import (
	"regexp"
	"strings"
)

// A language is that of a setting which has string literals of its own. A field
// names it in its tag, and it holds for the settings under that field.
type language string

const (
	cel language = "cel"
	sql language = "sql"
)

// tokens match what may hold a quote: a comment, or a literal, closed or not.
var tokens = map[language]*regexp.Regexp{
	cel: regexp.MustCompile(`(?s)//[^\n]*` +
		`|\b(?i:b?r|rb)(?:""".*?"""|'''.*?'''|"[^"]*"?|'[^']*'?)` +
		`|"""(?:[^\\]|\\.)*?"""|'''(?:[^\\]|\\.)*?'''|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?`),
	sql: regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|\$\w*\$.*?\$\w*\$|\b[eE]'(?:[^'\\]|\\.|'')*'?|'[^']*'?|"[^"]*"?`),
}

var (
	literalOpening = regexp.MustCompile(`^(\w*)(["'])`)

	celEscaper     = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`, "\r", `\r`)
	sqlEscaper     = strings.NewReplacer(`'`, `''`)
	sqlNameEscaper = strings.NewReplacer(`"`, `""`)
	// sqlEEscaper is for E'…', in which a backslash is special.
	sqlEEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`)
)

// A literal is a string, within a setting's text, that has a variable in it.
type literal struct {
	start, end int
	// escaper writes any text so that the literal holds just that.
	escaper *strings.Replacer
	// raw is the offset of the r that makes it raw, or -1. A raw string cannot
	// hold every text, so is rewritten as an ordinary one.
	raw int
}

type literals []literal

// literalsIn finds the literals of typed that have variables.
func (l language) literalsIn(typed string) (found literals) {
	if l == "" {
		return nil
	}
	// A quote in a variable's default must not end the literal around it.
	masked := reference.ReplaceAllStringFunc(typed, func(text string) string { return strings.Repeat("{", len(text)) })
	for _, span := range tokens[l].FindAllStringIndex(masked, -1) {
		token := typed[span[0]:span[1]]
		opening := literalOpening.FindStringSubmatch(token)
		if opening == nil || !strings.Contains(strings.ReplaceAll(token, "$${", ""), "${") {
			continue
		}
		next := literal{start: span[0], end: span[1], escaper: celEscaper, raw: -1}
		switch prefix, quote := opening[1], opening[2]; {
		case l == cel && prefix != "":
			next.raw = next.start + strings.IndexAny(prefix, "rR")
		case l == sql && quote == `"`:
			next.escaper = sqlNameEscaper
		case l == sql && prefix != "":
			next.escaper = sqlEEscaper
		case l == sql:
			next.escaper = sqlEscaper
		}
		found = append(found, next)
	}
	return found
}

// around returns the literal that an offset lies in, or nil.
func (all literals) around(offset int) *literal {
	for i := range all {
		if all[i].start <= offset && offset < all[i].end {
			return &all[i]
		}
	}
	return nil
}

// rewrite returns what stands for a text that was typed at an offset.
func (all literals) rewrite(text string, offset int) string {
	switch in := all.around(offset); {
	case in == nil || in.raw < 0:
		return text
	case in.raw == offset:
		return ""
	}
	return strings.ReplaceAll(text, `\`, `\\`)
}
