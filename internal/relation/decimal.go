package relation

import (
	"math"
	"strings"
)

// Postgres's limits on any numeric: digits before the point, and after it.
const (
	maxNumericWhole = 131072
	maxNumericScale = 16383
)

// A decimal is a number that borrows the text it was read from. Its size does
// not depend on its exponent.
type decimal struct {
	// head and tail are the digits from each side of the written point, without
	// leading zeros.
	head, tail string
	// count is how many of them matter. The last is not 0; zero has none.
	count int
	// point is how many digits stand before the true point. It may be negative.
	point int
	// scale is how many fractional digits were written.
	scale    int
	negative bool
	// bumped adds one to the last digit that counts.
	bumped bool
	form   numberForm
}

type numberForm uint8

const (
	finite numberForm = iota
	infinite
	notANumber
)

// parseDecimal reads a number in decimal notation, NaN or an infinity.
func parseDecimal(text string) (d decimal, ok bool) {
	// These are Debezium's words, under decimal.handling.mode=string.
	if negative := text == "NEGATIVE_INFINITY"; negative || text == "POSITIVE_INFINITY" {
		return decimal{form: infinite, negative: negative}, true
	}
	d.negative, text = cutSign(text)
	d.head, text = cutDigits(text)
	if text != "" && text[0] == '.' {
		d.tail, text = cutDigits(text[1:])
	} else if d.head == "" {
		ok = d.parseWord(text)
		return d, ok
	}
	exponent, ok := parseExponent(text)
	if !ok || d.head == "" && d.tail == "" {
		return d, false
	}
	d.scale = max(0, len(d.tail)-exponent)
	fraction := len(d.tail)
	d.head = strings.TrimLeft(d.head, "0")
	if d.head == "" {
		d.tail = strings.TrimLeft(d.tail, "0")
	}
	d.count = len(d.head) + len(d.tail)
	d.point = d.count - fraction + exponent
	d.trim()
	return d, true
}

func (d *decimal) parseWord(word string) bool {
	switch {
	case strings.EqualFold(word, "nan") && !d.negative:
		d.form = notANumber
	case strings.EqualFold(word, "infinity") || strings.EqualFold(word, "inf"):
		d.form = infinite
	}
	return d.form != finite
}

// parseExponent reads nothing, or an exponent such as e-3. One too large for
// any type stays too large.
func parseExponent(text string) (exponent int, ok bool) {
	if text == "" {
		return 0, true
	}
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for i := range len(digits) {
		exponent = min(exponent*10+int(digits[i]-'0'), math.MaxInt32/16)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, text[0]|0x20 == 'e' && digits != "" && rest == ""
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// trim stops counting trailing zeros.
func (d *decimal) trim() {
	for d.count > 0 && d.digit(d.count-1) == 0 {
		d.count--
	}
}

// digit returns the digit at an index from the first, and 0 outside them.
func (d *decimal) digit(i int) int {
	var b byte
	switch {
	case i < 0 || i >= d.count:
		return 0
	case i < len(d.head):
		b = d.head[i]
	default:
		b = d.tail[i-len(d.head)]
	}
	if d.bumped && i == d.count-1 {
		b++
	}
	return int(b - '0')
}

// storable reports whether a numeric without a declared precision can hold d.
func (d *decimal) storable() bool { return d.point <= maxNumericWhole && d.scale <= maxNumericScale }

// whole reports whether d has no fraction.
func (d *decimal) whole() bool { return d.count <= max(0, d.point) }

// round keeps scale fractional digits, rounding a half away from zero. It may
// be called once.
func (d *decimal) round(scale int) {
	d.scale = max(0, scale)
	keep := d.point + scale
	if keep >= d.count {
		return
	}
	if d.digit(keep) < 5 {
		d.count = max(0, keep)
		d.trim()
		return
	}
	for keep > 0 && d.digit(keep-1) == 9 {
		keep--
	}
	if keep == 0 {
		d.head, d.tail, d.count, d.point = "1", "", 1, d.point+1
		return
	}
	d.count, d.bumped = keep, true
}

// truncate returns d without its fraction, if an int64 holds that.
func (d *decimal) truncate() (n int64, ok bool) {
	if d.form != finite || d.point > 19 {
		return 0, d.form == finite && d.count == 0 && d.storable()
	}
	var magnitude uint64
	for i := range d.point {
		magnitude = magnitude*10 + uint64(d.digit(i))
	}
	if d.negative {
		return int64(-magnitude), magnitude <= -math.MinInt64
	}
	return int64(magnitude), magnitude <= math.MaxInt64
}
