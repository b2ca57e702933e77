package relation

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// An intBuffer holds the digits of any int64.
type intBuffer [20]byte

// numberText returns what v says as a number, which is yet to be parsed.
func numberText(buffer *intBuffer, v *record.Value) string {
	switch v.Kind {
	case record.Int:
		return valuetext.Borrow(strconv.AppendInt(buffer[:0], v.Int, 10))
	case record.Number:
		return v.Text
	case record.String, record.JSON:
		return strings.TrimSpace(v.Text)
	default:
		return ""
	}
}

// number reads v for a column of numbers, and returns its text too.
func (c *Codec) number(buffer *intBuffer, v *record.Value) (d decimal, text string, err error) {
	if c.reading == table.Decimal && v.Kind != record.Int && v.Kind != record.Number {
		if text, err = c.unscaledText(v); err != nil {
			return d, "", err
		}
	} else {
		text = numberText(buffer, v)
	}
	d, ok := parseDecimal(text)
	switch {
	case !ok:
		return d, "", c.mismatch(v, "a number, or a string of one")
	case d.form != finite && c.finite:
		return d, "", record.Rejectf(OutOfRange, "%s is not finite, so could stay in the aggregate for good; "+
			"to add nothing for it, make it null in columns, with nullif(value.FIELD, %s)", describe(v), rejects.Excerpt(v.Text))
	}
	return d, text, nil
}

// unscaledText reads Kafka Connect's decimal, a big-endian two's complement
// integer whose scale is given apart, or Debezium's object that holds both.
func (c *Codec) unscaledText(v *record.Value) (string, error) {
	const takes = `base64, or an object of scale and value, as types says decimal`
	unscaled, scale := *v, int64(c.size)
	if v.Kind == record.Object {
		written := v.Field("scale")
		var err error
		if scale, err = strconv.ParseInt(numberText(new(intBuffer), &written), 10, 32); err != nil || len(v.Items) != 2 {
			return "", c.mismatch(v, takes)
		}
		unscaled = v.Field("value")
	} else if !c.hasSize {
		return "", c.ambiguous(v, "decimal(N), where N is the scale at the source")
	}
	raw, ok := appendBase64(nil, &unscaled)
	if !ok || len(raw) == 0 {
		return "", c.mismatch(v, takes)
	}
	if len(raw) > valuetext.MaxUnscaled {
		return "", c.outOfRange(v)
	}
	return valuetext.Borrow(valuetext.AppendUnscaled(nil, valuetext.Borrow(raw), int32(scale))), nil
}

func (c *Codec) appendInteger(dst []byte, v *record.Value) ([]byte, error) {
	n, scale, ok := v.Short()
	if !ok || scale > 0 || c.reading != "" {
		var err error
		if n, err = c.integer(v); err != nil {
			return nil, err
		}
	}
	if dst, ok = appendSized(dst, n, c.typ.width()); !ok {
		return nil, c.outOfRange(v)
	}
	return dst, nil
}

func (c *Codec) integer(v *record.Value) (int64, error) {
	var buffer intBuffer
	d, _, err := c.number(&buffer, v)
	if err != nil {
		return 0, err
	}
	if !d.whole() {
		return 0, c.inexact(v, "a fraction", "round it in an expression, or make the column numeric")
	}
	n, ok := d.truncate()
	if !ok {
		return 0, c.outOfRange(v)
	}
	return n, nil
}

// appendSized appends n in width bytes, and reports whether they hold it.
func appendSized(dst []byte, n int64, width int) ([]byte, bool) {
	switch width {
	case 2:
		return binary.BigEndian.AppendUint16(dst, uint16(n)), int64(int16(n)) == n
	case 4:
		return binary.BigEndian.AppendUint32(dst, uint32(n)), int64(int32(n)) == n
	}
	return binary.BigEndian.AppendUint64(dst, uint64(n)), true
}

// readSized undoes appendSized.
func readSized(b []byte) int64 {
	switch len(b) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(b)))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(b)))
	}
	return int64(binary.BigEndian.Uint64(b))
}

func (c *Codec) appendFloat(dst []byte, v *record.Value) ([]byte, error) {
	f, err := c.float(v, c.typ.width())
	if err != nil {
		return nil, err
	}
	return appendSizedFloat(dst, f, c.typ.width()), nil
}

// float rounds v once, straight to the float of this width.
func (c *Codec) float(v *record.Value, width int) (float64, error) {
	// ParseFloat keeps no more digits than this, and misplaces a point beyond them.
	const mostDigits = 800
	var buffer intBuffer
	d, text, err := c.number(&buffer, v)
	if err != nil {
		return 0, err
	}
	switch {
	case d.form == notANumber:
		return math.NaN(), nil
	case d.form == infinite && d.negative:
		return math.Inf(-1), nil
	case d.form == infinite:
		return math.Inf(1), nil
	}
	f, err := strconv.ParseFloat(text, 8*width)
	if underflow := f == 0 && d.count > 0; err != nil || underflow || !d.storable() || len(d.head) > mostDigits {
		return 0, c.outOfRange(v)
	}
	return f, nil
}

func appendSizedFloat(dst []byte, f float64, width int) []byte {
	if width == 4 {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f))
}

func readFloat(b []byte) float64 {
	if len(b) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(b)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(b))
}

func (c *Codec) appendBool(dst []byte, v *record.Value) ([]byte, error) {
	if v.Kind == record.Bool {
		return append(dst, byte(v.Int&1)), nil
	}
	var buffer intBuffer
	if b, ok := valuetext.ParseBool(numberText(&buffer, v)); ok {
		return append(dst, byte(record.BoolValue(b).Int)), nil
	}
	return nil, c.mismatch(v, "true or false, 1 or 0, yes or no, on or off")
}

// Add appends the sum of two Present cells of integers, numerics or floats, as
// Postgres would work it out. If the type is another, or cannot hold the sum, or
// a cell is not finite, it returns dst and false.
func (t *Type) Add(dst []byte, a, b Cell) (sum []byte, ok bool) {
	sum = AppendState(dst, Present)
	switch t.family() {
	case integerFamily:
		var n int64
		if n, ok = addExactly(readSized(a.Bytes()), readSized(b.Bytes())); ok {
			sum, ok = appendSized(sum, n, t.width())
		}
	case floatFamily:
		sum = appendSizedFloat(sum, readFloat(a.Bytes())+readFloat(b.Bytes()), t.width())
		ok = math.Abs(readFloat(sum[len(dst)+4:])) <= math.MaxFloat64
	case numericFamily:
		wholeDigits := maxNumericWhole
		if precision, scale, declared := t.precision(); declared {
			wholeDigits = precision - scale
		}
		sum, ok = numeric(a.Bytes()).add(sum, b.Bytes(), wholeDigits)
	}
	if !ok {
		return dst, false
	}
	return closeCell(sum, len(dst)), true
}

func addExactly(a, b int64) (sum int64, ok bool) {
	sum = a + b
	return sum, (sum > a) == (b > 0)
}

// Compare returns -1, 0 or 1 as Postgres orders two Present cells. ok is false
// for a type whose order only Postgres knows, such as text under its collation.
func (t *Type) Compare(a, b Cell) (order int, ok bool) {
	switch t.OID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.DateOID, pgtype.TimeOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return cmp.Compare(readSized(a.Bytes()), readSized(b.Bytes())), true
	case pgtype.Float4OID, pgtype.Float8OID:
		// Postgres puts NaN last and cmp puts it first, so the negations are compared.
		return cmp.Compare(-readFloat(b.Bytes()), -readFloat(a.Bytes())), true
	case pgtype.NumericOID:
		return numeric(a.Bytes()).compare(b.Bytes()), true
	case pgtype.BoolOID, pgtype.UUIDOID, pgtype.ByteaOID:
		return bytes.Compare(a.Bytes(), b.Bytes()), true
	}
	return 0, false
}
