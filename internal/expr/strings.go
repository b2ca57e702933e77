package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/record"
)

// Positions and lengths in strings count code points.
func stringFunctions() map[string]function {
	test := func(holds func(text, part string) bool) function {
		return function{takes: takes(texts, texts), gives: booleans, run: func(_ *Scope, args arguments) (*record.Value, error) {
			return boolean(holds(args[0].Text, args[1].Text)), nil
		}}
	}
	change := func(to func(string) string) function {
		return function{takes: takes(texts), gives: texts, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.textValue(record.String, to(args[0].Text)), nil
		}}
	}
	return map[string]function{
		"contains":    test(strings.Contains),
		"startsWith":  test(strings.HasPrefix),
		"endsWith":    test(strings.HasSuffix),
		"trim":        change(strings.TrimSpace),
		"lower":       change(strings.ToLower),
		"upper":       change(strings.ToUpper),
		"lowerAscii":  change(inASCII(unicode.ToLower)),
		"upperAscii":  change(inASCII(unicode.ToUpper)),
		"reverse":     change(reverse),
		"size":        {takes: takes(texts | binaries | arrays | objects), gives: numbers, run: size},
		"charAt":      {takes: takes(texts, numbers), gives: texts, run: charAt},
		"substring":   {takes: takes(texts, numbers, numbers), optional: 1, gives: texts, run: substring},
		"left":        {takes: takes(texts, numbers), gives: texts, run: left},
		"right":       {takes: takes(texts, numbers), gives: texts, run: right},
		"indexOf":     {takes: takes(texts, texts, numbers), optional: 1, gives: numbers, run: indexOf},
		"lastIndexOf": {takes: takes(texts, texts, numbers), optional: 1, gives: numbers, run: lastIndexOf},
		"replace":     {takes: takes(texts, texts, texts, numbers), optional: 1, gives: texts, run: replace},
		"split":       {takes: takes(texts, texts, numbers), optional: 1, gives: arrays, run: split},
		"join":        {takes: takes(arrays, texts), optional: 1, gives: texts, run: join},
		"mask":        {takes: takes(texts, numbers, numbers), optional: 2, gives: texts, conceals: true, run: mask},
		"format":      {takes: takes(texts, arrays), gives: texts, prepare: reading(0, parseTemplate, format)},
	}
}

func inASCII(change func(rune) rune) func(string) string {
	each := func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return change(r)
	}
	return func(text string) string { return strings.Map(each, text) }
}

func reverse(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

func size(s *Scope, args arguments) (*record.Value, error) {
	switch v := args[0]; v.Kind {
	case record.String:
		return s.intValue(int64(utf8.RuneCountInString(v.Text))), nil
	case record.Bytes:
		return s.intValue(int64(len(v.Text))), nil
	default:
		return s.intValue(int64(len(v.Items))), nil
	}
}

// skip returns the offset in bytes after n code points, or the end of text.
func skip(text string, n int) int {
	for offset := range text {
		if n <= 0 {
			return offset
		}
		n--
	}
	return len(text)
}

// position reads argument i as a position in the string that is the first, and
// returns it in bytes.
func position(args arguments, i, otherwise int) (int, error) {
	if i >= len(args) {
		return otherwise, nil
	}
	n, err := integer(args[i], 0, utf8.RuneCountInString(args[0].Text))
	return skip(args[0].Text, n), err
}

// count reads an optional argument that says how many.
func count(args arguments, i, least, otherwise int) (int, error) {
	if i >= len(args) {
		return otherwise, nil
	}
	return integer(args[i], least, math.MaxInt32)
}

func charAt(s *Scope, args arguments) (*record.Value, error) {
	start, err := position(args, 1, 0)
	rest := args[0].Text[start:]
	return s.textValue(record.String, rest[:skip(rest, 1)]), err
}

func substring(s *Scope, args arguments) (*record.Value, error) {
	start, startErr := position(args, 1, 0)
	end, endErr := position(args, 2, len(args[0].Text))
	if err := cmp.Or(startErr, endErr); err != nil {
		return nil, err
	}
	if end < start {
		return nil, rejectf("the end, %s, is before the start, %s", digitsOf(args[2]), digitsOf(args[1]))
	}
	return s.textValue(record.String, args[0].Text[start:end]), nil
}

func left(s *Scope, args arguments) (*record.Value, error) {
	n, err := count(args, 1, 0, 0)
	return s.textValue(record.String, args[0].Text[:skip(args[0].Text, n)]), err
}

func right(s *Scope, args arguments) (*record.Value, error) {
	n, err := count(args, 1, 0, 0)
	text := args[0].Text
	return s.textValue(record.String, text[skip(text, utf8.RuneCountInString(text)-n):]), err
}

func indexOf(s *Scope, args arguments) (*record.Value, error) {
	start, err := position(args, 2, 0)
	found := strings.Index(args[0].Text[start:], args[1].Text)
	if found >= 0 {
		found = utf8.RuneCountInString(args[0].Text[:start+found])
	}
	return s.intValue(int64(found)), err
}

func lastIndexOf(s *Scope, args arguments) (*record.Value, error) {
	text, part := args[0].Text, args[1].Text
	latest, err := position(args, 2, len(text))
	found := strings.LastIndex(text[:min(latest+len(part), len(text))], part)
	if found >= 0 {
		found = utf8.RuneCountInString(text[:found])
	}
	return s.intValue(int64(found)), err
}

func replace(s *Scope, args arguments) (*record.Value, error) {
	text, old, replacement := args[0].Text, args[1].Text, args[2].Text
	most, err := count(args, 3, -1, -1)
	if err := cmp.Or(err, s.charge(atMost(strings.Count(text, old), most)*(stepCost+len(replacement)))); err != nil {
		return nil, err
	}
	return s.textValue(record.String, strings.Replace(text, old, replacement, most)), nil
}

// atMost applies a limit, of which -1 is none.
func atMost(n, limit int) int {
	if limit < 0 {
		return n
	}
	return min(n, limit)
}

func split(s *Scope, args arguments) (*record.Value, error) {
	text, separator := args[0].Text, args[1].Text
	most, err := count(args, 2, -1, -1)
	if err := cmp.Or(err, s.charge(atMost(strings.Count(text, separator)+1, most)*(stepCost+valueCost))); err != nil {
		return nil, err
	}
	elements := list.Map(strings.SplitN(text, separator, most), record.StringValue)
	return s.hold(record.ArrayValue(elements...)), nil
}

// join passes over nulls, as SQL's concat_ws does.
func join(s *Scope, args arguments) (_ *record.Value, err error) {
	text, separator := s.buffer[:0], ""
	for i := range args[0].Items {
		element := &args[0].Items[i]
		if err = s.charge(valueCost + len(separator) + len(element.Text)); err == nil && element.Kind != record.Null {
			text, err = appendString(append(text, separator...), element)
			if len(args) > 1 {
				separator = args[1].Text
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return s.keep(record.String, text), nil
}

// mask hides all of a string that is too short to have a middle.
func mask(s *Scope, args arguments) (*record.Value, error) {
	first, firstErr := count(args, 1, 0, 0)
	last, lastErr := count(args, 2, 0, 0)
	if len(args) == 2 {
		first, last = 0, first
	}
	text := args[0].Text
	length := utf8.RuneCountInString(text)
	if first+last >= length {
		first, last = 0, 0
	}
	masked := append(s.buffer[:0], text[:skip(text, first)]...)
	for range length - first - last {
		masked = append(masked, '*')
	}
	return s.keep(record.String, append(masked, text[skip(text, length-last):]...)), cmp.Or(firstErr, lastErr)
}
