package relation

import (
	"fmt"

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
	// AmbiguousValue is a value that needs a [Reading].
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
	case t.OID == varcharOID && hasLength:
		return fmt.Sprintf("varchar(%d)", length)
	case t.OID == bpcharOID && hasLength:
		return fmt.Sprintf("char(%d)", length)
	case t.family() == bitFamily && t.Modifier > 0:
		return fmt.Sprintf("%s(%d)", t.Name, t.Modifier)
	}
	return t.Name
}
