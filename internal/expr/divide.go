package expr

import (
	"bytes"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/record"
)

// quotientDigits is both the places and the significant digits that a quotient
// keeps at least. With 20, floor(a / b) is exact for 64-bit integers.
const quotientDigits = 20

func (s *Scope) divide(a, b *record.Value) (*record.Value, error) {
	dividend, dividendOK := toSmall(a)
	divisor, divisorOK := toSmall(b)
	if x, y, _, ok := align(dividend, divisor); ok && dividendOK && divisorOK && y != 0 && !ends(x, y) {
		return s.keep(record.Number, appendQuotient(s.buffer[:0], x, y)), nil
	}
	return arithmetic{small.divide, quotient}.of(s, a, b)
}

// ends reports whether x / y has a last digit.
func ends(x, y int64) bool {
	rest := magnitude(y) >> bits.TrailingZeros64(magnitude(y))
	for rest%5 == 0 {
		rest /= 5
	}
	return magnitude(x)%rest == 0
}

// appendQuotient does long division, for a quotient that does not end. It gives
// what [quotient] would, far faster.
func appendQuotient(text []byte, x, y int64) []byte {
	if (x < 0) != (y < 0) {
		text = append(text, '-')
	}
	divisor := magnitude(y)
	whole, rest := magnitude(x)/divisor, magnitude(x)%divisor
	text = append(strconv.AppendUint(text, whole, 10), '.')
	for counted := 0; counted < quotientDigits; {
		var digit uint64
		high, low := bits.Mul64(rest, 10)
		digit, rest = bits.Div64(high, low, divisor)
		text = append(text, '0'+byte(digit))
		if whole > 0 || counted > 0 || digit > 0 {
			counted++
		}
	}
	if 2*rest >= divisor {
		// A divisor of 19 digits cannot make 20 nines, so the carry stops before the point.
		text = bytes.TrimRight(text, "9")
		text[len(text)-1]++
	}
	return bytes.TrimRight(text, "0")
}

// quotient is exact if it ends. It has no trailing zeros.
func quotient(result, a, b *apd.Decimal) (apd.Condition, error) {
	// A divisor of n digits has under 4n factors of 2 or 5, each good for one digit.
	ends := a.NumDigits() + 4*b.NumDigits()
	context := apd.BaseContext
	context.Precision = uint32(max(ends, quotientDigits+max(wholeDigits(a)-wholeDigits(b)+1, 0)) + 1)
	context.Rounding = apd.RoundDown
	condition, err := context.Quo(result, a, b)
	if err == nil && condition.Inexact() {
		context.Rounding = apd.RoundHalfUp
		_, err = context.Quantize(result, result, int32(min(wholeDigits(result), 0)-quotientDigits))
	}
	result.Reduce(result)
	return condition, err
}
