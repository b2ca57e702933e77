package valuetext

import "strings"

// boolWords has false and true by turns.
var boolWords = [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y", "off", "on"}

// ParseBool reads the words that Postgres has for a boolean, in any case.
func ParseBool(text string) (b, ok bool) {
	text = strings.TrimSpace(text)
	for i, word := range boolWords {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return i%2 == 1, true
		}
	}
	return false, false
}
