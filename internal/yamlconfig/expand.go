package yamlconfig

import (
	"regexp"
	"strconv"
	"strings"
)

// reference matches an escape, a variable with its default, or a malformed start.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// A secret is a text from the environment, which no message may show.
type secret struct{ text, reference string }

// expand sets at.text to its scalar with the variables replaced, and reports
// whether all of them could be.
func (d *decoder) expand(at *place) bool {
	typed, done, before := at.value.Value, 0, len(d.faults)
	var text []byte
	// put appends a part that starts at an offset of typed, and was copied or replaced.
	put := func(part string, offset, stride int) {
		text = append(text, part...)
		for i := range len(part) {
			at.origins = append(at.origins, offset+i*stride)
		}
	}
	for _, match := range reference.FindAllStringSubmatchIndex(typed, -1) {
		put(typed[done:match[0]], done, 1)
		replacement, problem := d.replace(at, reference.FindStringSubmatch(typed[match[0]:match[1]]))
		if problem != "" {
			d.faults = append(d.faults, d.file.faultAt(d.file.within(at.value, match[0]), at.path, problem))
		}
		put(replacement, match[0], 0)
		done = match[1]
	}
	put(typed[done:], done, 1)
	at.text = string(text)
	return len(d.faults) == before
}

func (d *decoder) replace(at *place, match []string) (replacement, problem string) {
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
		return fallback, ""
	case !set:
		return "", "the environment variable " + name + " is not set; set it, or give a default: ${" + name + ":-value}"
	}
	// A list is split at its commas, and a message may quote any one part.
	for _, part := range append([]string{value}, strings.Split(value, ",")...) {
		if part = strings.TrimSpace(part); part != "" {
			at.secrets = append(at.secrets, secret{part, "${" + name + "}"})
		}
	}
	return value, ""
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
