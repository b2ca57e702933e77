package relation

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// replacement is what [Replace] puts for U+0000.
const replacement = string(utf8.RuneError)

// appendText writes any value as its plain text.
func (c *Codec) appendText(dst []byte, v *record.Value) ([]byte, error) {
	start := len(dst)
	if v.Kind == record.String {
		if len(v.Text) <= c.safeLength && strings.IndexByte(v.Text, 0) < 0 {
			return append(dst, v.Text...), nil
		}
		dst = append(dst, v.Text...)
	} else if v.Kind != record.JSON && !valuetext.EveryDocument(v, c.isDocument) {
		return nil, c.mismatch(v, "an object or an array only if each JSON document in it is valid")
	} else if dst = valuetext.AppendText(dst, *v); !utf8.Valid(dst[start:]) {
		return nil, c.mismatch(v, "only UTF-8; make the column bytea, or encode the bytes in an expression")
	}
	if bytes.IndexByte(dst[start:], 0) >= 0 {
		substitute, err := c.forNul()
		if err != nil {
			return nil, err
		}
		dst = append(dst[:start], bytes.ReplaceAll(dst[start:], []byte{0}, []byte(substitute))...)
	}
	length, declared := c.typ.length()
	if !declared || c.family != textFamily {
		return dst, nil
	}
	if c.typ.OID == bpcharOID {
		// Postgres pads it again, and ignores the padding when it compares.
		dst = dst[:start+len(bytes.TrimRight(dst[start:], " "))]
	}
	if len(dst)-start > length && utf8.RuneCountInString(valuetext.Borrow(dst[start:])) > length {
		return nil, c.tooLong(v)
	}
	return dst, nil
}

// forNul returns what to write in place of U+0000.
func (c *Codec) forNul() (string, error) {
	switch c.nul {
	case table.Strip:
		return "", nil
	case table.Replace:
		return replacement, nil
	default:
		return "", record.Rejectf(NulCharacter, "the value holds U+0000, which %s cannot store; set nul to strip or replace", c.typ.label())
	}
}

func (c *Codec) tooLong(v *record.Value) error {
	return record.Rejectf(TooLong, "%s is too long for %s; widen the column, or shorten the value in an expression",
		describe(v), c.typ.label())
}
