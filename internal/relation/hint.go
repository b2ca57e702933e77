package relation

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

// placeholders are what people write for a value that they lack.
var placeholders = []string{"", "-", "--", "?", "n/a", "#n/a", "na", "nil", "none", "null", "unknown", "undefined", `\n`}

var (
	formattedNumber = regexp.MustCompile(`^[^\pL\d]*\d[^\pL]*$`)
	dayAndMonth     = regexp.MustCompile(`^\d\d?([-/.])\d\d?[-/.]\d{4}`)
	word            = regexp.MustCompile(`^\p{Lu}?\p{Ll}+$`)
)

// hint names the setting or the function that makes v fit the type, if its looks tell of one.
func (c *Codec) hint(v *record.Value) string {
	text, isString := strings.TrimSpace(v.Text), v.Kind == record.String
	switch {
	case isString && slices.Contains(placeholders, strings.ToLower(text)):
		return "if it stands for no value, make it null in columns, with nullif(value.FIELD, " + rejects.Excerpt(v.Text) + ")"
	case c.reading != "":
		return ""
	}
	switch c.family {
	case integerFamily, floatFamily, numericFamily, moneyFamily:
		return numberHint(v, text)
	case dateFamily, timestampFamily:
		if isString {
			return dateHint(text)
		}
	case arrayFamily, compositeFamily, rangeFamily, multirangeFamily:
		if _, isDocument := parseDocument(text); isString && isDocument && strings.ContainsAny(text[:1], "[{") {
			return "for JSON in a string, set types to json"
		}
	default:
	}
	return ""
}

func numberHint(v *record.Value, text string) string {
	_, err := base64.StdEncoding.Strict().DecodeString(text)
	switch {
	case v.Kind == record.Bool:
		return "int() in columns makes it 1 or 0"
	case v.Kind == record.Timestamp, v.Kind == record.Date, v.Kind == record.Duration:
		return "to_epoch() in columns gives it as a number of any unit"
	case v.Kind == record.Bytes, v.Field("scale").Kind != record.Absent:
		return "for Kafka Connect's decimals, set types to decimal"
	case v.Kind != record.String:
		return ""
	case formattedNumber.MatchString(text):
		return "in columns, replace() can take out symbols and separators, or make a decimal comma a point"
	case err == nil && !word.MatchString(text):
		return "for Kafka Connect's decimals in base64, set types to decimal"
	}
	return "in columns, nullif() can make it null, or extract() take the number from it"
}

func dateHint(text string) string {
	match := dayAndMonth.FindStringSubmatch(text)
	if match == nil {
		return "parse_time() in columns reads other layouts"
	}
	layouts := strings.ReplaceAll(`"%d/%m/%Y" or "%m/%d/%Y"`, "/", match[1])
	return "say whether the day or the month is first with parse_time(value.FIELD, LAYOUT) in columns, where LAYOUT starts with " + layouts
}
