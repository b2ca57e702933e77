package yamlconfig

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

const (
	quoteIt          = "put the whole value in single quotes"
	typographicMarks = "“”„‘’‚«»"
)

// syntaxFault words an error of the YAML library, whose messages describe the
// parser's state rather than the mistake.
func (f *File) syntaxFault(err error) error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return f.faultAt(position{1, 1}, nil, err.Error())
	}
	if failure.Stage == yaml.ReaderStage {
		line := slices.IndexFunc(f.lines, func(line string) bool {
			return !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) })
		})
		return f.faultAt(position{max(line, 0) + 1, 1}, nil, failure.Message+"; save the file as UTF-8 text")
	}
	at := position{max(failure.Mark.Line, 1), max(failure.Mark.Column, 1)}
	problem := "not valid YAML: " + failure.Message
	// What was opened and never closed is best shown where it starts.
	if strings.Contains(failure.ContextMsg, "quoted scalar") && strings.Contains(failure.Message, "unexpected") ||
		strings.Contains(failure.ContextMsg, "flow") && failure.ContextMark.Line < at.line ||
		strings.Contains(failure.ContextMsg, "simple key") {
		at = position{failure.ContextMark.Line, failure.ContextMark.Column}
		problem += " " + failure.ContextMsg
	}
	// After such a space the line is still valid, as a text; it is a later one that fails.
	if line := slices.IndexFunc(f.lines[:min(at.line, len(f.lines))], falseSpace.MatchString); line >= 0 {
		at = position{line + 1, 1}
	}
	return f.faultAt(at, nil, problem+"; "+remedy(failure, f.line(at.line)))
}

var (
	tabIndent   = regexp.MustCompile(`^[ -]*\t`)
	falseSpace  = regexp.MustCompile(`^[ -]*([\w.]+:)?[^\P{Zs} ]`)
	specialHead = regexp.MustCompile(`(:|^\s*-)\s+[!*&%@|>` + "`]")
	quotedHead  = regexp.MustCompile(`(:|^\s*-)\s+("[^"]*"|'[^']*'|\[[^]]*\])\s*[^\s#,:}\]]`)
	secondColon = regexp.MustCompile(`:\s.*:(\s|$)`)
)

// remedy guesses the mistake from the line that failed.
func remedy(failure *yaml.LoadError, line string) string {
	inFlow := strings.Contains(failure.ContextMsg, "flow")
	switch {
	case tabIndent.MatchString(line):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fences (```) around the settings"
	case strings.ContainsAny(line, typographicMarks):
		return "replace the typographic quotes with straight ones"
	case strings.ContainsFunc(line, invisible):
		return "replace the invisible character on this line, such as a no-break space, with a plain space"
	case strings.Contains(failure.Message, "escape"), strings.Contains(failure.Message, "hexadecimal"):
		return "between double quotes a backslash starts an escape, so use single quotes"
	case strings.Contains(failure.ContextMsg, "quoted scalar"):
		return "close the quote"
	case inFlow && strings.Contains(line, "${"):
		return `inside [ ] or { }, put a variable in quotes: "${NAME}"`
	case inFlow:
		return "close the bracket, and inside it put quotes around any value that has one of , : ? [ ] { }"
	case specialHead.MatchString(line):
		return "if the value starts with one of ! * & % @ | >, " + quoteIt
	case quotedHead.MatchString(line):
		return "YAML ends the value at its closing quote or bracket, so " + quoteIt
	case secondColon.MatchString(line):
		return `if the value contains ": ", ` + quoteIt
	}
	return "check the indentation here and on the line above, and that a colon and a space follow each key"
}

func invisible(r rune) bool {
	return r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r))
}

// misreading returns the problem with a node that is valid YAML, but not for
// what its author meant. It returns "" for a sound one.
func misreading(node *yaml.Node) string {
	if node.Tag == "!" || node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str" {
		return "YAML reads a leading ! as a tag; " + quoteIt
	}
	if !plain(node) || node.Value == "" {
		return ""
	}
	first, _ := utf8.DecodeRuneInString(node.Value)
	last, _ := utf8.DecodeLastRuneInString(node.Value)
	switch {
	case strings.ContainsRune(typographicMarks, first):
		return "typographic quotes are not quotes to YAML; replace them with straight ones"
	case invisible(first), invisible(last):
		return "starts or ends with an invisible character, such as a no-break space; remove it"
	case cutByComment(node.Value, node.LineComment):
		return `YAML reads " #" as the start of a comment, which cuts this value short; ` + quoteIt
	}
	return ""
}

// cutByComment reports whether the comment closes a quote that the value opens,
// or is PostgreSQL's #> operator.
func cutByComment(value, comment string) bool {
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(value, quote)%2 == 1 && strings.Contains(comment, quote) {
			return true
		}
	}
	return strings.HasPrefix(comment, "#>")
}
