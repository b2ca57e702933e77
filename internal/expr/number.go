package expr

import (
	"bytes"
	"cmp"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

const (
	// maxDigits bounds a number on each side of the point, and so the work of
	// one operation.
	maxDigits = 1000
	// decimalCost and digitCost price an operation of apd.
	decimalCost, digitCost = 512, 32
)

// parseDecimal reads a finite number within maxDigits.
func parseDecimal(text string) (*apd.Decimal, error) {
	if len(text) > 2*maxDigits+len("-.") {
		return nil, tooManyDigits()
	}
	d := new(apd.Decimal)
	// SetString computes with the exponent, however large.
	if exponentDigits(text) > len("1000") {
		return nil, tooManyDigits()
	}
	if _, _, err := d.SetString(text); err != nil {
		return nil, rejectf("%s is not a number", rejects.Excerpt(text))
	}
	if d.Form != apd.Finite {
		return nil, rejectf("%s is not a finite number", rejects.Excerpt(text))
	}
	return d, checkDigits(d)
}

// exponentDigits counts the significant digits after an e.
func exponentDigits(text string) int {
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	return len(strings.TrimLeft(exponent, "+-0"))
}

// wholeDigits is how many digits d has before the point; it is 0 or less below 1.
func wholeDigits(d *apd.Decimal) int64 { return d.NumDigits() + int64(d.Exponent) }

func checkDigits(d *apd.Decimal) error {
	if d.Exponent < -maxDigits || wholeDigits(d) > maxDigits {
		return tooManyDigits()
	}
	return nil
}

func tooManyDigits() error {
	return rejectf("a number in a computation has at most %d digits on each side of the point", maxDigits)
}

// decimal reads an Int or a Number, and charges for an operation on it.
func (s *Scope) decimal(v *record.Value) (*apd.Decimal, error) {
	if v.Kind == record.Int {
		return apd.New(v.Int, 0), s.charge(decimalCost)
	}
	d, err := parseDecimal(v.Text)
	if err != nil {
		return nil, err
	}
	return d, s.charge(decimalCost + digitCost*int(d.NumDigits()+int64(max(d.Exponent, -d.Exponent))))
}

func (s *Scope) decimals(a, b *record.Value) (x, y *apd.Decimal, err error) {
	if x, err = s.decimal(a); err == nil {
		y, err = s.decimal(b)
	}
	return x, y, err
}

// decimalValue writes d without an exponent, as an Int if it can.
func (s *Scope) decimalValue(d *apd.Decimal) (*record.Value, error) {
	if d.IsZero() {
		d.Negative, d.Exponent = false, min(d.Exponent, 0)
	}
	if err := checkDigits(d); err != nil {
		return nil, err
	}
	if d.Exponent >= 0 {
		if n, err := d.Int64(); err == nil {
			return s.intValue(n), nil
		}
	}
	return s.keep(record.Number, d.Append(s.buffer[:0], 'f')), nil
}

func (s *Scope) parseNumber(text string) (*record.Value, error) {
	if n, ok := parseSmall(text); ok {
		return s.smallValue(n), nil
	}
	d, err := s.decimal(&record.Value{Kind: record.Number, Text: text})
	if err != nil {
		return nil, err
	}
	return s.decimalValue(d)
}

// An arithmetic is one operator, for small numbers and for any.
type arithmetic struct {
	small func(a, b small) (small, bool)
	large func(result, a, b *apd.Decimal) (apd.Condition, error)
}

func addition() arithmetic       { return arithmetic{small.add, apd.BaseContext.Add} }
func subtraction() arithmetic    { return arithmetic{small.subtract, apd.BaseContext.Sub} }
func multiplication() arithmetic { return arithmetic{small.multiply, apd.BaseContext.Mul} }
func modulus() arithmetic        { return arithmetic{small.remainder, remainder} }

func (op arithmetic) run(s *Scope, args arguments) (*record.Value, error) {
	return op.of(s, args[0], args[1])
}

func (op arithmetic) of(s *Scope, a, b *record.Value) (*record.Value, error) {
	if x, ok := toSmall(a); ok {
		if y, ok := toSmall(b); ok {
			if result, ok := op.small(x, y); ok {
				return s.smallValue(result), nil
			}
		}
	}
	x, y, err := s.decimals(a, b)
	if err != nil {
		return nil, err
	}
	var result apd.Decimal
	if _, err := op.large(&result, x, y); err != nil {
		if y.IsZero() {
			return nil, rejectf("division by zero; nullif(divisor, 0) gives null instead")
		}
		return nil, rejectf("%v", err)
	}
	return s.decimalValue(&result)
}

func remainder(result, a, b *apd.Decimal) (apd.Condition, error) {
	return apd.BaseContext.WithPrecision(2*maxDigits).Rem(result, a, b)
}

// compareNumbers orders as PostgreSQL does: NaN equals itself and exceeds all else.
func (s *Scope) compareNumbers(a, b *record.Value) (int, error) {
	if x, ok := toSmall(a); ok {
		if y, ok := toSmall(b); ok {
			if x, y, _, ok := align(x, y); ok {
				return cmp.Compare(x, y), nil
			}
		}
	}
	if x, y := beyondFinite(a), beyondFinite(b); x != 0 || y != 0 {
		return cmp.Compare(x, y), nil
	}
	x, y, err := s.decimals(a, b)
	if err != nil {
		return 0, err
	}
	return x.Cmp(y), nil
}

func beyondFinite(v *record.Value) int {
	switch v.Text {
	case "-Infinity":
		return -1
	case "Infinity":
		return 1
	case "NaN":
		return 2
	}
	return 0
}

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
