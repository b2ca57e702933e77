package yamlconfig

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/expr"
)

// reference matches an escape, a variable with its default, or a malformed start.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// A secret is a text from the environment, which no message may show.
type secret struct{ text, reference string }

// expand sets at.text to its scalar with the variables replaced, and reports
// whether all of them could be.
func (d *decoder) expand(at *place) bool {
	typed, done, before := at.value.Value, 0, len(d.faults)
	literals := at.language.literalsIn(typed)
	var text []byte
	// put appends what stands for the text at an offset of typed.
	put := func(part string, offset int) {
		text = append(text, part...)
		at.origins = append(at.origins, slices.Repeat([]int{offset}, len(part))...)
	}
	copyUpTo := func(end int) {
		for ; done < end; done++ {
			put(literals.rewrite(typed[done:done+1], done), done)
		}
	}
	if at.language == cel && len(literals) > 0 {
		put(expr.Confidential, 0)
	}
	for _, match := range reference.FindAllStringIndex(typed, -1) {
		copyUpTo(match[0])
		replacement, problem := d.replace(at, reference.FindStringSubmatch(typed[done:match[1]]), literals, done)
		if problem != "" {
			d.faults = append(d.faults, d.file.faultAt(d.file.within(at.value, done), at.path, problem))
		}
		put(replacement, done)
		done = match[1]
	}
	copyUpTo(len(typed))
	at.text = string(text)
	return len(d.faults) == before
}

// replace returns what stands for the reference at an offset.
func (d *decoder) replace(at *place, match []string, literals literals, offset int) (replacement, problem string) {
	name := match[1]
	fallback, hasFallback := strings.CutPrefix(match[2], ":-")
	switch {
	case match[0] == "$${":
		return "${", ""
	case name == "":
		return "", "a variable is written ${NAME} or ${NAME:-default}; for the characters themselves, write $${"
	case strings.Contains(fallback, "${"):
		return "", "a default cannot contain another variable"
	}
	value, set := d.lookupEnv(name)
	switch {
	case value == "" && hasFallback:
		return literals.rewrite(fallback, offset), ""
	case !set:
		return "", "the environment variable " + name + " is not set; set it, or give a default: ${" + name + ":-value}"
	}
	replacement = value
	if in := literals.around(offset); in != nil {
		if !utf8.ValidString(value) {
			return "", "the environment variable " + name + " is not UTF-8, so cannot be in a string; encode it, as in hexadecimal"
		}
		replacement = in.escaper.Replace(value)
	}
	// A list is split at its commas, and a message may quote any one part.
	for _, part := range slices.Compact(append([]string{replacement, value}, strings.Split(value, ",")...)) {
		if part = strings.TrimSpace(part); part != "" {
			at.secrets = append(at.secrets, secret{part, "${" + name + "}"})
		}
	}
	return replacement, ""
}

// redact puts the reference in place of the secret, as it is or as %q shows it.
func (s secret) redact(message string) string {
	// A very short value is part of many an innocent word.
	const short = 3
	quoted := strconv.Quote(s.text)
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(s.text, "\uFFFD")) + "|" + regexp.QuoteMeta(quoted[1:len(quoted)-1])
	if len(s.text) <= short && word.MatchString(s.text) {
		pattern = `\b` + s.text + `\b`
	}
	return regexp.MustCompile(pattern).ReplaceAllLiteralString(message, s.reference)
}

var word = regexp.MustCompile(`^\w+$`)
