package relation

import (
	"math"
	"strconv"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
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
	length := len(dst) - start
	if err == nil && (c.typ.OID == nameOID && length > sqlname.MaxNameLength || c.typ.OID == charOID && length > 1) {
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
			return nil, rejects.Within("element "+strconv.Itoa(i), err)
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
			return nil, c.inexact(v, "the name "+rejects.Excerpt(member.Name)+" twice", "rename one")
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
