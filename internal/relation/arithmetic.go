package relation

import (
	"bytes"
	"cmp"
	"math"
)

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
	default:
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
	case int2OID, int4OID, int8OID, dateOID, timeOID, timestampOID, timestamptzOID:
		return cmp.Compare(readSized(a.Bytes()), readSized(b.Bytes())), true
	case float4OID, float8OID:
		// Postgres puts NaN last and cmp puts it first, so the negations are compared.
		return cmp.Compare(-readFloat(b.Bytes()), -readFloat(a.Bytes())), true
	case numericOID:
		return numeric(a.Bytes()).compare(b.Bytes()), true
	case boolOID, uuidOID, byteaOID:
		return bytes.Compare(a.Bytes(), b.Bytes()), true
	}
	return 0, false
}
