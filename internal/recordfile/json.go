package recordfile

import (
	"encoding/json/jsontext"
	"strings"
)

// lenient leaves a record's faults to its decoder, which names them.
func lenient(text string) *jsontext.Decoder {
	return jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// documentLength measures the object or array that starts on the first line. It is 0 if there is none.
func documentLength(text string) int {
	if first := strings.TrimLeft(text, " \t"); !strings.HasPrefix(first, "{") && !strings.HasPrefix(first, "[") {
		return 0
	}
	decoder := lenient(text)
	if decoder.SkipValue() != nil {
		return 0
	}
	return int(decoder.InputOffset())
}

// jsonLength keeps a malformed document in one piece as far as its indentation shows.
func jsonLength(text string) int {
	if end := documentLength(text); end > 0 {
		return end + lineLength(text[end:])
	}
	end := lineLength(text)
	for end < len(text) && strings.ContainsAny(text[end:end+1], " \t}]") {
		end += lineLength(text[end:])
	}
	return end
}

func isArray(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "[") && documentLength(text) == len(text)
}

// elements takes a text for which isArray holds.
func elements(text string) (entries []Entry) {
	decoder := lenient(text)
	_, err := decoder.ReadToken()
	line, counted := 1, 0
	for err == nil && decoder.PeekKind() != ']' {
		var element jsontext.Value
		element, err = decoder.ReadValue()
		start := int(decoder.InputOffset()) - len(element)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		entries = append(entries, Entry{Line: line, Value: element.Clone()})
	}
	return entries
}
