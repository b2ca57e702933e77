package relation

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// appendOther writes input text for the server to read. It checks only the few
// types whose input would cut or wrap a value without an error.
func (c *Codec) appendOther(dst []byte, v *record.Value) ([]byte, error) {
	switch {
	case c.typ.OID == pgtype.OIDOID:
		n, err := c.integer(v)
		if err == nil && (n < 0 || n > math.MaxUint32) {
			err = c.outOfRange(v)
		}
		return strconv.AppendInt(dst, n, 10), err
	case c.typ.OID == pgtype.PointOID && v.Kind == record.Object:
		return c.appendPoint(dst, v)
	case (c.typ.Name == "geometry" || c.typ.Name == "geography") && v.Kind == record.Object:
		return c.appendGeometry(dst, v)
	case v.Kind != record.String && (c.typ.OID < firstUserOID || v.Kind != record.Int && v.Kind != record.Number):
		return nil, c.mismatch(v, "a string, written as Postgres reads the type")
	}
	start := len(dst)
	dst, err := c.appendText(dst, v)
	length := len(dst) - start
	if err == nil && (c.typ.OID == pgtype.NameOID && length > sqlname.MaxNameLength || c.typ.OID == pgtype.QCharOID && length > 1) {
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

// appendGeometry writes Debezium's wkb and srid as PostGIS's extended WKB, in hex.
func (c *Codec) appendGeometry(dst []byte, v *record.Value) ([]byte, error) {
	const header, hasSRID = 5, 0x20000000
	written, srid := v.Field("wkb"), v.Field("srid")
	wkb, ok := appendBase64(nil, &written)
	if !ok || len(wkb) < header {
		return nil, c.mismatch(v, "a literal such as POINT(1 2), or an object of wkb and srid")
	}
	var order binary.ByteOrder = binary.BigEndian
	if wkb[0] == 1 {
		order = binary.LittleEndian
	}
	if kind := order.Uint32(wkb[1:]); kind&hasSRID == 0 && !isNull(&srid) {
		n, err := c.integer(&srid)
		if err != nil {
			return nil, rejects.Within("srid", err)
		}
		if n != int64(int32(n)) {
			return nil, c.outOfRange(&srid)
		}
		wkb = slices.Insert(wkb, header, 0, 0, 0, 0)
		order.PutUint32(wkb[1:], kind|hasSRID)
		order.PutUint32(wkb[header:], uint32(n))
	}
	return hex.AppendEncode(dst, wkb), nil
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

// replacement is what [table.Replace] puts for U+0000.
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
	if c.typ.OID == pgtype.BPCharOID {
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
