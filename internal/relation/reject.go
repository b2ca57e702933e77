package relation

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// The codes with which a [Codec] rejects a value.
const (
	// InvalidValue is a value of the wrong kind or form.
	InvalidValue = "invalid_value"
	// OutOfRange is a number or a time that the type cannot hold.
	OutOfRange = "out_of_range"
	// TooLong is text or bits beyond the declared length.
	TooLong = "too_long"
	// InexactValue is a value of which the type would drop a part.
	InexactValue = "inexact_value"
	// AmbiguousValue is a value that needs a [table.Reading].
	AmbiguousValue = "ambiguous_value"
	// NulCharacter is U+0000 where Postgres cannot store it.
	NulCharacter = "nul_character"
	// UnavailableValue is an Unavailable value, or part of one, that is needed.
	UnavailableValue = "unavailable_value"
)

// mismatch rejects a value that is not among those that the type takes.
func (c *Codec) mismatch(v *record.Value, takes string) error {
	if hint := c.hint(v); hint != "" {
		takes += "; " + hint
	}
	return record.Rejectf(InvalidValue, "%s does not go into %s, which takes %s", describe(v), c.typ.label(), takes)
}

func (c *Codec) outOfRange(v *record.Value) error {
	return record.Rejectf(OutOfRange, "%s is out of range for %s; correct the value or its unit, or widen the column",
		describe(v), c.typ.label())
}

func (c *Codec) inexact(v *record.Value, part, remedy string) error {
	return record.Rejectf(InexactValue, "%s has %s, which %s would drop; %s", describe(v), part, c.typ.label(), remedy)
}

func (c *Codec) ambiguous(v *record.Value, choices string) error {
	return record.Rejectf(AmbiguousValue, "%s can be read as %s in several ways; set types for this column to %s",
		describe(v), c.typ.label(), choices)
}

// describe names a value for a message, with the start of its text.
func describe(v *record.Value) string {
	switch v.Kind {
	case record.Object, record.Array, record.Bytes, record.Null, record.Absent:
		return v.Kind.String()
	case record.String, record.Number, record.JSON:
		return v.Kind.String() + " " + rejects.Excerpt(v.Text)
	default:
		return v.Kind.String() + " " + rejects.Excerpt(string(valuetext.AppendText(nil, *v)))
	}
}

// label names the type for a message, with its length or precision.
func (t *Type) label() string {
	if precision, scale, declared := t.precision(); declared {
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	}
	length, hasLength := t.length()
	switch {
	case t.Class == Array:
		return t.Element.label() + "[]"
	case t.OID == pgtype.VarcharOID && hasLength:
		return fmt.Sprintf("varchar(%d)", length)
	case t.OID == pgtype.BPCharOID && hasLength:
		return fmt.Sprintf("char(%d)", length)
	case t.family() == bitFamily && t.Modifier > 0:
		return fmt.Sprintf("%s(%d)", t.Name, t.Modifier)
	}
	return t.Name
}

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
	case c.typ.Name == "sparsevec" && v.Kind == record.Object:
		return "make the column jsonb, which takes Debezium's dimensions and vector"
	case c.family >= dateFamily && c.family <= intervalFamily && v.Kind == record.Object:
		return "if it is from Debezium's time.precision.mode=structured, set that to adaptive and take a new snapshot, or make the column jsonb"
	}
	switch c.family {
	case integerFamily, floatFamily, numericFamily, moneyFamily:
		return numberHint(v, text)
	case dateFamily, timestampFamily:
		if isString {
			return dateHint(text)
		}
	case arrayFamily, compositeFamily, rangeFamily, multirangeFamily:
		if isString && c.isDocument(text) && strings.ContainsAny(text[:1], "[{") {
			return "for JSON in a string, set types to json"
		}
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

func (c *Codec) tooLong(v *record.Value) error {
	return record.Rejectf(TooLong, "%s is too long for %s; widen the column, or shorten the value in an expression",
		describe(v), c.typ.label())
}
