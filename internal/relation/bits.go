package relation

import (
	"strings"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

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
	case c.typ.OID == bitOID && length < declared:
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
	for i := max(c.size, 8*len(packed)) - 1; i >= 0; i-- {
		var bit byte
		if i/8 < len(packed) {
			bit = packed[i/8] >> (i % 8) & 1
		}
		if i < c.size {
			dst = append(dst, '0'+bit)
		} else if bit != 0 {
			return nil, c.tooLong(v)
		}
	}
	return dst, nil
}
