package table

import (
	"math"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/record"
)

// appendOther writes input text for the server to read. It checks only the few
// types whose input would cut or wrap a value without an error.
func (c *Codec) appendOther(dst []byte, v *record.Value) ([]byte, error) {
	switch {
	case c.typ.OID == oidOID:
		n, err := c.integer(v)
		if err == nil && (n < 0 || n > math.MaxUint32) {
			err = c.outOfRange(v)
		}
		return strconv.AppendInt(dst, n, 10), err
	case c.typ.OID == pointOID && v.Kind == record.Object:
		return c.appendPoint(dst, v)
	case v.Kind != record.String && (c.typ.OID < firstUserOID || v.Kind != record.Int && v.Kind != record.Number):
		return nil, c.mismatch(v, "a string, written as Postgres reads the type")
	}
	start := len(dst)
	dst, err := c.appendText(dst, v)
	if length := len(dst) - start; err == nil && (c.typ.OID == nameOID && length > MaxNameLength || c.typ.OID == charOID && length > 1) {
		return nil, c.tooLong(v)
	}
	return dst, err
}

// appendPoint takes x and y. Debezium repeats them in wkb, beside a null srid.
func (c *Codec) appendPoint(dst []byte, v *record.Value) ([]byte, error) {
	for i := range v.Items {
		if member := &v.Items[i]; member.Name != "x" && member.Name != "y" && member.Name != "wkb" && !isNull(member) {
			return nil, c.mismatch(v, "a literal such as (1,2), or an object of x and y")
		}
	}
	return c.appendFloats(dst, []record.Value{v.Field("x"), v.Field("y")}, "()", 8)
}

func (c *Codec) appendVector(dst []byte, v *record.Value) ([]byte, error) {
	if v.Kind == record.Array {
		return c.appendFloats(dst, v.Items, "[]", 4)
	}
	if v.Kind != record.String {
		return nil, c.mismatch(v, "an array of numbers, or a literal such as [1,2]")
	}
	return c.appendText(dst, v)
}

func (c *Codec) appendFloats(dst []byte, items []record.Value, brackets string, width int) ([]byte, error) {
	dst = append(dst, brackets[0])
	for i := range items {
		f, err := c.float(&items[i], width)
		if err != nil {
			return nil, record.Within("element "+strconv.Itoa(i), err)
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendFloat(dst, f, 'g', -1, 8*width)
	}
	return append(dst, brackets[1]), nil
}

func (c *Codec) appendHstore(dst []byte, v *record.Value) ([]byte, error) {
	if v.Kind == record.String {
		return c.appendText(dst, v)
	}
	if v.Kind != record.Object {
		return nil, c.mismatch(v, `an object, or a literal such as "a"=>"b"`)
	}
	start := len(dst)
	keys := make(map[string]bool, len(v.Items))
	for i := range v.Items {
		member := &v.Items[i]
		if member.Kind == record.Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		keyStart := len(dst)
		var err error
		if dst, err = c.appendQuotedText(dst, &record.Value{Kind: record.String, Text: member.Name}); err != nil {
			return nil, err
		}
		key := string(dst[keyStart:])
		if keys[key] {
			return nil, c.inexact(v, "the name "+excerpt(member.Name)+" twice", "rename one")
		}
		keys[key] = true
		if dst, err = c.appendQuotedText(append(dst, "=>"...), member); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (c *Codec) appendQuotedText(dst []byte, v *record.Value) ([]byte, error) {
	if v.Kind == record.Null {
		return append(dst, "NULL"...), nil
	}
	quoted, err := c.appendText(append(dst, '"'), v)
	if err != nil {
		return nil, err
	}
	return closeQuote(quoted, len(dst)+1), nil
}

// appendMoney writes a plain number. What the server prints for money depends on
// lc_monetary, so is not read.
func (c *Codec) appendMoney(dst []byte, v *record.Value) ([]byte, error) {
	// Money is an int64 of the smallest coin, and no currency has one below this scale.
	const mostWhole, mostScale = 19, 10
	var buffer intBuffer
	d, _, err := c.number(&buffer, v)
	if err != nil {
		return nil, err
	}
	if d.form != finite || d.point > mostWhole || !d.storable() {
		return nil, c.outOfRange(v)
	}
	if d.negative {
		dst = append(dst, '-')
	}
	for i := min(0, d.point-1); i < max(d.point, min(d.count, d.point+mostScale)); i++ {
		if i == d.point {
			dst = append(dst, '.')
		}
		dst = append(dst, byte('0'+d.digit(i)))
	}
	return dst, nil
}

func (c *Codec) appendBits(dst []byte, v *record.Value) ([]byte, error) {
	start := len(dst)
	switch {
	case v.Kind == record.Bool:
		dst = append(dst, byte('0'+v.Int&1))
	case c.reading == Bits:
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
