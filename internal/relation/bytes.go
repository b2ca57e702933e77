package relation

import (
	"encoding/hex"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func (c *Codec) appendBytea(dst []byte, v *record.Value) ([]byte, error) {
	if v.Kind != record.Bytes && v.Kind != record.String {
		return nil, c.mismatch(v, "bytes or a string")
	}
	if v.Kind == record.Bytes || c.reading == table.UTF8 || v.Text == "" {
		return append(dst, v.Text...), nil
	}
	if c.reading == table.Base64 {
		if dst, ok := appendBase64(dst, v); ok {
			return dst, nil
		}
		return nil, c.mismatch(v, "base64, as types says")
	}
	digits, prefixed := strings.CutPrefix(v.Text, `\x`)
	if !prefixed && c.reading != table.Hex {
		return nil, c.ambiguous(v, "base64, hex or utf8")
	}
	dst, err := hex.AppendDecode(dst, valuetext.View(digits))
	if err != nil {
		return nil, c.mismatch(v, "pairs of hexadecimal digits, unless types says base64 or utf8")
	}
	return dst, nil
}

// appendBase64 appends Bytes as they are, and decodes a String.
func appendBase64(dst []byte, v *record.Value) ([]byte, bool) {
	if v.Kind != record.String {
		return append(dst, v.Text...), v.Kind == record.Bytes
	}
	return valuetext.AppendFromBase64(dst, v.Text)
}

func (c *Codec) appendUUID(dst []byte, v *record.Value) ([]byte, error) {
	const size = 16
	if v.Kind == record.Bytes && len(v.Text) == size {
		return append(dst, v.Text...), nil
	}
	text := v.Text
	if len(text) > 2 && text[0] == '{' && text[len(text)-1] == '}' {
		text = text[1 : len(text)-1]
	}
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		var digits [2 * size]byte
		copy(digits[:], text[:8])
		copy(digits[8:], text[9:13])
		copy(digits[12:], text[14:18])
		copy(digits[16:], text[19:23])
		copy(digits[20:], text[24:])
		text = valuetext.Borrow(digits[:])
	}
	if len(text) == 2*size && (v.Kind == record.String || v.Kind == record.Bytes) {
		if dst, err := hex.AppendDecode(dst, valuetext.View(text)); err == nil {
			return dst, nil
		}
	}
	return nil, c.mismatch(v, "32 hexadecimal digits, with or without the usual hyphens, or 16 bytes")
}

func (c *Codec) appendBits(dst []byte, v *record.Value) ([]byte, error) {
	start := len(dst)
	switch {
	case v.Kind == record.Bool:
		dst = append(dst, byte('0'+v.Int&1))
	case c.reading == table.Bits:
		var err error
		if dst, err = c.appendPackedBits(dst, v); err != nil {
			return nil, err
		}
	case v.Kind == record.String && strings.Trim(v.Text, "01") == "":
		dst = append(dst, v.Text...)
	default:
		return nil, c.mismatch(v, "a string of 0 and 1; for Debezium's packed bits, set types to bits")
	}
	switch length, declared := len(dst)-start, int(c.typ.Modifier); {
	case declared > 0 && length > declared:
		return nil, c.tooLong(v)
	case c.typ.OID == pgtype.BitOID && length < declared:
		return nil, c.mismatch(v, "exactly that many bits")
	}
	return dst, nil
}

// appendPackedBits reads Debezium's bits: a little-endian number, which may lack
// its high zero bytes.
func (c *Codec) appendPackedBits(dst []byte, v *record.Value) ([]byte, error) {
	if !c.hasSize {
		return nil, c.ambiguous(v, "bits(N), where N is the length at the source")
	}
	packed, ok := appendBase64(nil, v)
	if !ok {
		return nil, c.mismatch(v, "base64, as types says bits")
	}
	if valuetext.BitLength(valuetext.Borrow(packed)) > c.size {
		return nil, c.tooLong(v)
	}
	return valuetext.AppendBits(dst, valuetext.Borrow(packed), c.size), nil
}
