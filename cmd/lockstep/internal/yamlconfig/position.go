package yamlconfig

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// A position counts lines and characters from 1.
type position struct{ line, column int }

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

// line returns a line of the file, or nothing past its end.
func (f *File) line(number int) string {
	if number < 1 || number > len(f.lines) {
		return ""
	}
	return f.lines[number-1]
}

// origin turns a line and column of at.text into an offset in at.value.Value.
func (at *place) origin(line, column int) int {
	here := position{1, 1}
	for offset, r := range at.text {
		if here.line == line && (here.column >= column || r == '\n') {
			return at.origins[offset]
		}
		here = here.after(string(r))
	}
	return len(at.value.Value)
}

func (p position) after(text string) position {
	for _, r := range text {
		if p.column++; r == '\n' {
			p = position{p.line + 1, 1}
		}
	}
	return p
}

// opening matches what stands before a scalar's text: an anchor, a tag, and a
// quote or the header of a block.
var opening = regexp.MustCompile(`^([&!]\S*\s+)*(["']|[|>].*)?`)

const spaces = " \t\r\n"

// within returns the position in the file of an offset in a scalar's value.
// Folding and indentation change only white space, so it counts the other characters.
func (f *File) within(scalar *yaml.Node, offset int) position {
	at := positionOf(scalar)
	if f.line(at.line) == "" {
		return at
	}
	source := strings.Join(f.lines[at.line-1:], "\n")
	for range at.column - 1 {
		_, size := utf8.DecodeRuneInString(source)
		source = source[size:]
	}
	open := opening.FindString(source)
	at, source = at.after(open), source[len(open):]

	toPass := 0
	for _, r := range scalar.Value[:offset] {
		if !strings.ContainsRune(spaces, r) {
			toPass++
		}
	}
	// A fault at white space, or at the end, is shown right after what precedes it.
	atSpace := offset == len(scalar.Value) || strings.ContainsRune(spaces, rune(scalar.Value[offset]))
	for source != "" {
		size, space := character(source, scalar.Style)
		if toPass == 0 && (atSpace || !space) {
			break
		}
		if !space {
			toPass--
		}
		at, source = at.after(source[:size]), source[size:]
	}
	return at
}

// character measures how the next character of a scalar is spelled in source.
func character(source string, style yaml.Style) (size int, space bool) {
	switch {
	case style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(source, "''"):
		return 2, false
	case style&yaml.DoubleQuotedStyle != 0 && source[0] == '\\' && len(source) > 1:
		if r, _, rest, err := strconv.UnquoteChar(source, '"'); err == nil {
			return len(source) - len(rest), strings.ContainsRune(spaces, r)
		}
		return 2, strings.ContainsRune(spaces, rune(source[1]))
	}
	r, size := utf8.DecodeRuneInString(source)
	return size, strings.ContainsRune(spaces, r)
}
