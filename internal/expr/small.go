package expr

import (
	"math"
	"math/bits"

	"github.com/lockstep/lockstep/record"
)

// A small is the number units / 10^scale: the fast form of nearly all numbers.
// Each operation reports whether its result fits; if not, apd takes over.
type small struct {
	units int64 // never math.MinInt64, so that it can be negated
	scale int   // from 0 to smallDigits
}

const smallDigits = 18

var powersOfTen = [smallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// toSmall reads an Int or a Number.
func toSmall(v *record.Value) (small, bool) {
	units, scale, ok := v.Short()
	return small{units, scale}, ok && units != math.MinInt64
}

func parseSmall(text string) (small, bool) {
	return toSmall(&record.Value{Kind: record.Number, Text: text})
}

// smallInteger reads a whole number that fits 64 bits, however it is written.
func smallInteger(v *record.Value) (int64, bool) {
	if v.Kind != record.Number {
		return v.Int, v.Kind == record.Int
	}
	if n, ok := parseSmall(v.Text); ok {
		return n.units / powersOfTen[n.scale], n.units%powersOfTen[n.scale] == 0
	}
	d, err := parseDecimal(v.Text)
	if err != nil {
		return 0, false
	}
	n, err := d.Int64()
	return n, err == nil
}

func (s *Scope) smallValue(n small) *record.Value {
	if n.scale == 0 {
		return s.intValue(n.units)
	}
	const longest = len("-9.223372036854775807")
	var text [longest]byte
	at := longest
	for rest, place := magnitude(n.units), 0; rest > 0 || place <= n.scale; rest, place = rest/10, place+1 {
		if place == n.scale {
			at--
			text[at] = '.'
		}
		at--
		text[at] = '0' + byte(rest%10)
	}
	if n.units < 0 {
		at--
		text[at] = '-'
	}
	return s.copyText(record.Number, text[at:])
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return uint64(-n)
	}
	return uint64(n)
}

func addInts(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0) && sum != math.MinInt64
}

func multiplyInts(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

// align gives the units of a and b at the larger of their scales.
func align(a, b small) (x, y int64, scale int, ok bool) {
	if a.scale < b.scale {
		x, ok = multiplyInts(a.units, powersOfTen[b.scale-a.scale])
		return x, b.units, b.scale, ok
	}
	y, ok = multiplyInts(b.units, powersOfTen[a.scale-b.scale])
	return a.units, y, a.scale, ok
}

func (a small) add(b small) (small, bool) {
	x, y, scale, aligned := align(a, b)
	sum, ok := addInts(x, y)
	return small{sum, scale}, aligned && ok
}

func (a small) subtract(b small) (small, bool) { return a.add(small{-b.units, b.scale}) }

func (a small) multiply(b small) (small, bool) {
	product, ok := multiplyInts(a.units, b.units)
	return small{product, a.scale + b.scale}, ok && a.scale+b.scale <= smallDigits
}

// divide fits only a quotient that ends.
func (a small) divide(b small) (small, bool) {
	x, y, _, ok := align(a, b)
	for scale := 0; ok && y != 0 && scale <= smallDigits; scale++ {
		if x%y == 0 {
			return small{x / y, scale}, true
		}
		x, ok = multiplyInts(x, 10)
	}
	return small{}, false
}

func (a small) remainder(b small) (small, bool) {
	x, y, scale, ok := align(a, b)
	if !ok || y == 0 {
		return small{}, false
	}
	return small{x % y, scale}, true
}
