package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/record"
)

func patternFunctions() map[string]function {
	return map[string]function{
		"matches":       {takes: takes(texts, texts), gives: booleans, prepare: searching(matches)},
		"extract":       {takes: takes(texts, texts), gives: texts, prepare: searching(extract)},
		"extract_all":   {takes: takes(texts, texts), gives: arrays, prepare: searching(extractAll)},
		"replace_regex": {takes: takes(texts, texts, texts), gives: texts, prepare: prepareReplace},
	}
}

type pattern struct {
	*regexp.Regexp
	// size is the length of its program: the most work that one byte of text can cause.
	size int
}

func compilePattern(s *Scope, v *record.Value) (pattern, error) {
	const compileCost = 1024
	if err := s.charge(compileCost * len(v.Text)); err != nil {
		return pattern{}, err
	}
	tree, err := syntax.Parse(v.Text, syntax.Perl)
	if err != nil {
		return pattern{}, rejectf("%v", err)
	}
	p := pattern{size: programSize(tree)}
	if err := s.charge(compileCost * p.size); err != nil {
		return pattern{}, err
	}
	if p.Regexp, err = regexp.Compile(v.Text); err != nil {
		return pattern{}, rejectf("%v", err)
	}
	return p, nil
}

// programSize estimates without compiling, as x{1000} compiles x a thousand times.
func programSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += programSize(sub)
	}
	return size * max(tree.Min, tree.Max, 1)
}

// searching prepares a function of a string and a pattern.
func searching(run func(s *Scope, args arguments, p pattern) (*record.Value, error)) preparer {
	return reading(1, compilePattern, func(s *Scope, args arguments, p pattern) (*record.Value, error) {
		if err := s.charge(p.size * (len(args[0].Text) + 1)); err != nil {
			return nil, err
		}
		return run(s, args, p)
	})
}

func matches(_ *Scope, args arguments, p pattern) (*record.Value, error) {
	return boolean(p.MatchString(args[0].Text)), nil
}

func extract(s *Scope, args arguments, p pattern) (*record.Value, error) {
	return s.hold(p.extracted(args[0].Text, p.FindStringSubmatchIndex(args[0].Text))), nil
}

// extracted is the first group that took part in a match, or all of the match
// of a pattern that has no groups.
func (p pattern) extracted(text string, match []int) record.Value {
	for i := 2 * min(p.NumSubexp(), 1); i < len(match); i += 2 {
		if match[i] >= 0 {
			return record.StringValue(text[match[i]:match[i+1]])
		}
	}
	return record.NullValue()
}

// findAll stops at as many matches as the evaluation can still pay for.
func (p pattern) findAll(s *Scope, text string) ([][]int, error) {
	each := 2*valueCost + stepCost*p.NumSubexp()
	found := p.FindAllStringSubmatchIndex(text, (costLimit-s.spent)/each+1)
	return found, s.charge(each * len(found))
}

func extractAll(s *Scope, args arguments, p pattern) (*record.Value, error) {
	found, err := p.findAll(s, args[0].Text)
	if err != nil {
		return nil, err
	}
	elements := list.Map(found, func(match []int) record.Value { return p.extracted(args[0].Text, match) })
	return s.hold(record.ArrayValue(elements...)), nil
}

func prepareReplace(args []node) (body, error) {
	run, err := searching(replacePattern)(args)
	if err == nil && args[1].constant != nil && args[2].constant != nil && args[1].constant.Kind == record.String {
		// A trial finds a group that the pattern lacks.
		_, err = run(new(Scope), arguments{new(record.StringValue("")), args[1].constant, args[2].constant})
	}
	return run, err
}

func replacePattern(s *Scope, args arguments, p pattern) (*record.Value, error) {
	text, template := args[0].Text, args[2].Text
	for rest := template; rest != ""; {
		var group int
		if _, group, rest = cutGroup(rest); group > p.NumSubexp() {
			return nil, rejectf("the pattern has no group %d; write $$ for a dollar sign", group)
		}
	}
	found, err := p.findAll(s, text)
	if err != nil {
		return nil, err
	}
	out, done := s.buffer[:0], 0
	for _, match := range found {
		out, done = append(out, text[done:match[0]]...), match[1]
		for rest := template; rest != ""; {
			var literal, captured string
			var group int
			if literal, group, rest = cutGroup(rest); group >= 0 && match[2*group] >= 0 {
				captured = text[match[2*group]:match[2*group+1]]
			}
			if err := s.charge(stepCost + len(literal) + len(captured)); err != nil {
				return nil, err
			}
			out = append(append(out, literal...), captured...)
		}
	}
	return s.keep(record.String, append(out, text[done:]...)), nil
}

// cutGroup splits a replacement at its first $1 or \1; group is -1 if the
// literal ends for another reason. Go's own Expand would read $1_x as a name,
// and replace it with nothing.
func cutGroup(template string) (literal string, group int, rest string) {
	i := strings.IndexAny(template, `$\`)
	switch {
	case i < 0 || i == len(template)-1:
		return template, -1, ""
	case '0' <= template[i+1] && template[i+1] <= '9':
		return template[:i], int(template[i+1] - '0'), template[i+2:]
	case template[i+1] == template[i]:
		return template[:i+1], -1, template[i+2:]
	}
	return template[:i+1], -1, template[i+1:]
}
