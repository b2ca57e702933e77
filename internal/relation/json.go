package relation

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// jsonbVersion starts the binary form of jsonb, whose text follows.
const jsonbVersion = 1

// holdsDocument reports whether v's text is a JSON document, by the word of its
// format or of the reading.
func (c *Codec) holdsDocument(v *record.Value) bool {
	return v.Kind == record.JSON || c.reading == table.JSON && (v.Kind == record.String || v.Kind == record.Bytes)
}

func (c *Codec) appendJSON(dst []byte, v *record.Value) ([]byte, error) {
	parsed := c.typ.OID == pgtype.JSONBOID
	if parsed {
		dst = append(dst, jsonbVersion)
	}
	start := len(dst)
	whole := *v
	if c.holdsDocument(v) {
		whole.Kind = record.JSON
	}
	if !valuetext.EveryDocument(&whole, c.isDocument) {
		return nil, c.mismatch(v, "only valid JSON documents, in which jsonb allows no name twice")
	}
	dst = valuetext.AppendJSON(dst, whole)
	hasNul, err := c.checkDocument(valuetext.Borrow(dst[start:]), parsed)
	if err != nil || !hasNul {
		return dst, err
	}
	return c.replaceNulEscapes(dst, start)
}

// isDocument reports whether text is one JSON document. Every type but jsonb
// keeps the text, with any repeated name or lone surrogate.
func (c *Codec) isDocument(text string) bool {
	repeats := jsontext.AllowDuplicateNames(c.typ.OID != pgtype.JSONBOID)
	return utf8.ValidString(text) && jsontext.Value(valuetext.View(text)).IsValid(repeats, jsontext.AllowInvalidUTF8(true))
}

// checkDocument looks through valid JSON for what Postgres would refuse. Only
// if it is parsed, as for jsonb, do its strings and numbers matter.
func (c *Codec) checkDocument(text string, parsed bool) (hasNul bool, err error) {
	if isHarmless(text) {
		return false, nil
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			length, nul, broken := scanString(text[i+1:])
			if broken && parsed {
				return false, record.Rejectf(InvalidValue, "the string at %s has half of a surrogate pair, which jsonb cannot store; "+
					"correct the producer", rejects.Excerpt(text[i:]))
			}
			i, hasNul = i+length+1, hasNul || nul && parsed
		case b == '[' || b == '{':
			depth++
			if depth > record.MaxDepth {
				return false, record.Rejectf(OutOfRange,
					"the document is nested more than %d levels deep; flatten it, or store it as text", record.MaxDepth)
			}
		case b == ']' || b == '}':
			depth--
		case b-'0' <= 9 && parsed:
			length, ok := scanNumber(text[i:])
			if !ok {
				return false, record.Rejectf(OutOfRange, "the number %s is out of range for jsonb; "+
					"send it as a string, or make the column json", rejects.Excerpt(text[i:i+length]))
			}
			i += length - 1
		}
	}
	return hasNul, nil
}

// isHarmless is a quick test that text, as most documents, has nothing that could
// be at fault: no \u, no exponent, few brackets, and no room for a number too long.
func isHarmless(text string) bool {
	if len(text) > maxNumericScale || strings.Contains(text, `\u`) || strings.Count(text, "[")+strings.Count(text, "{") > record.MaxDepth {
		return false
	}
	const ones = 0x0101010101010101
	for ; len(text) > 8; text = text[8:] {
		// A byte is zero where one from 0 to ? comes before an e or an E.
		first, second := binary.LittleEndian.Uint64([]byte(text[:8])), binary.LittleEndian.Uint64([]byte(text[1:9]))
		if w := (first&(0xf0*ones) ^ '0'*ones) | (second&^(0x20*ones) ^ 'E'*ones); (w-ones)&^w&(0x80*ones) != 0 {
			return false
		}
	}
	for i := 1; i < len(text); i++ {
		if text[i]|0x20 == 'e' && text[i-1]-'0' <= 9 {
			return false
		}
	}
	return true
}

// scanString returns the length of a JSON string up to its closing quote, and
// whether it escapes U+0000 or a lone surrogate.
func scanString(text string) (length int, hasNul, broken bool) {
	for ; length < len(text) && text[length] != '"'; length++ {
		if text[length] != '\\' {
			continue
		}
		switch unit := escapedUnit(text[length:]); {
		case unit == 0:
			hasNul = true
		case !utf16.IsSurrogate(unit):
		case utf16.DecodeRune(unit, escapedUnit(text[length+len(nulEscape):])) == utf8.RuneError:
			broken = true
		default:
			length += len(nulEscape)
		}
		length++
	}
	return length, hasNul, broken
}

const nulEscape = `\u0000`

// escapedUnit returns the code unit of the \u escape that text starts with, or -1.
func escapedUnit(text string) rune {
	if len(text) < len(nulEscape) || text[:2] != `\u` {
		return -1
	}
	unit, err := strconv.ParseUint(text[2:len(nulEscape)], 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// scanNumber returns the length of the unsigned number that text starts with,
// and whether a numeric can hold it.
func scanNumber(text string) (length int, ok bool) {
	plain := true
	for ; length < len(text); length++ {
		if b := text[length]; b == 'e' || b == 'E' || b == '+' || b == '-' {
			plain = false
		} else if b-'0' > 9 && b != '.' {
			break
		}
	}
	if plain && length <= maxNumericScale {
		return length, true
	}
	d, ok := parseDecimal(text[:length])
	return length, ok && d.storable()
}

// replaceNulEscapes applies the nul setting to the document at dst[start:].
func (c *Codec) replaceNulEscapes(dst []byte, start int) ([]byte, error) {
	substitute, err := c.forNul()
	if err != nil {
		return nil, err
	}
	// An escaped backslash is matched too, so that the u0000 after one is left alone.
	document := strings.NewReplacer(`\\`, `\\`, nulEscape, substitute).Replace(string(dst[start:]))
	if !jsontext.Value(document).IsValid() {
		return nil, record.Rejectf(NulCharacter,
			"two names in an object are the same once U+0000 is gone, and jsonb would drop one; rename it, or make the column json")
	}
	return append(dst[:start], document...), nil
}
