package relation

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/record"
)

// A numeric is Postgres's binary form: a header of four 16-bit words, which
// are the count of groups, the weight, the sign and the scale; then the groups,
// each a digit in base 10,000. The first is worth 10,000^weight. Neither the
// first nor the last is 0, so that equal numbers of one scale have equal bytes.
type numeric []byte

const (
	numericHeader = 8
	numericBase   = 10_000
	groupDigits   = 4
)

// The signs of a numeric.
const (
	positiveSign         = 0x0000
	negativeSign         = 0x4000
	nanSign              = 0xC000
	infinitySign         = 0xD000
	negativeInfinitySign = 0xF000
)

func (n numeric) word(i int) int { return int(binary.BigEndian.Uint16(n[2*i:])) }
func (n numeric) weight() int    { return int(int16(n.word(1))) }
func (n numeric) sign() int      { return n.word(2) }
func (n numeric) scale() int     { return n.word(3) }
func (n numeric) zero() bool     { return len(n) == numericHeader }

// lowest returns the weight of the last group.
func (n numeric) lowest() int { return n.weight() - n.word(0) + 1 }

// group returns the group of this weight.
func (n numeric) group(weight int) int { return groupAt(n[numericHeader:], n.weight()-weight) }

func groupAt(groups []byte, i int) int {
	if i < 0 || 2*i+1 >= len(groups) {
		return 0
	}
	return int(groups[2*i])<<8 | int(groups[2*i+1])
}

// digit returns the decimal digit that is worth 10^place.
func (n numeric) digit(place int) byte {
	return byte('0' + n.group(place>>2)/int(powersOfTen[place&3])%10)
}

func appendNumericHeader(dst []byte, groups, weight, sign, scale int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(groups)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

func (c *Codec) appendNumeric(dst []byte, v *record.Value) ([]byte, error) {
	if units, scale, ok := v.Short(); ok && c.reading == "" {
		if dst, ok := c.appendShortNumeric(dst, units, scale); ok {
			return dst, nil
		}
	}
	var buffer intBuffer
	d, _, err := c.number(&buffer, v)
	if err != nil {
		return nil, err
	}
	// Money is an int64 of the smallest coin; the server finds the exact limit.
	if !d.storable() || c.family == moneyFamily && (d.form != finite || d.point > 19) {
		return nil, c.outOfRange(v)
	}
	if precision, scale, declared := c.typ.precision(); declared {
		d.round(scale)
		if d.form == infinite || d.count > 0 && d.point > precision-scale {
			return nil, c.outOfRange(v)
		}
	}
	return d.appendNumeric(dst), nil
}

func (d *decimal) appendNumeric(dst []byte) []byte {
	sign := positiveSign
	switch {
	case d.form == notANumber:
		return appendNumericHeader(dst, 0, 0, nanSign, 0)
	case d.form == infinite && d.negative:
		return appendNumericHeader(dst, 0, 0, negativeInfinitySign, 0)
	case d.form == infinite:
		return appendNumericHeader(dst, 0, 0, infinitySign, 0)
	case d.count == 0:
		return appendNumericHeader(dst, 0, 0, sign, d.scale)
	case d.negative:
		sign = negativeSign
	}
	// The shift divides by groupDigits, rounding down.
	weight := (d.point - 1) >> 2
	first := d.point - (weight+1)*groupDigits
	dst = appendNumericHeader(dst, (d.count-first+groupDigits-1)/groupDigits, weight, sign, d.scale)
	for i := first; i < d.count; i += groupDigits {
		dst = binary.BigEndian.AppendUint16(dst, uint16(d.digit(i)*1000+d.digit(i+1)*100+d.digit(i+2)*10+d.digit(i+3)))
	}
	return dst
}

// rank orders the signs as Postgres does, with NaN above everything.
func (n numeric) rank() int {
	switch n.sign() {
	case negativeInfinitySign:
		return -2
	case negativeSign:
		return -1
	case infinitySign:
		return 2
	case nanSign:
		return 3
	}
	return min(1, n.word(0))
}

func (n numeric) compare(m numeric) int {
	if order := cmp.Compare(n.rank(), m.rank()); order != 0 {
		return order
	}
	return n.rank() * n.compareMagnitude(m)
}

func (n numeric) compareMagnitude(m numeric) int {
	if n.zero() || m.zero() {
		return cmp.Compare(len(n), len(m))
	}
	return cmp.Or(cmp.Compare(n.weight(), m.weight()), slices.Compare(n[numericHeader:], m[numericHeader:]))
}

// add appends n + m, if both are finite and the sum has at most wholeDigits
// before its point.
func (n numeric) add(dst []byte, m numeric, wholeDigits int) ([]byte, bool) {
	if n.sign() > negativeSign || m.sign() > negativeSign {
		return dst, false
	}
	direction := 1
	if n.sign() != m.sign() {
		direction = -1
		if n.compareMagnitude(m) < 0 {
			n, m = m, n
		}
	}
	scale := max(n.scale(), m.scale())
	nWeight, mWeight, nGroups, mGroups := n.weight(), m.weight(), n[numericHeader:], m[numericHeader:]
	weight, lowest := max(nWeight, mWeight)+1, min(n.lowest(), m.lowest())
	size := numericHeader + 2*(weight-lowest+1)
	dst = slices.Grow(dst, size)
	groups := dst[len(dst)+numericHeader : len(dst)+size]
	carry := 0
	for w := lowest; w <= weight; w++ {
		// Adding the base keeps a borrow from making the division's operand negative.
		sum := uint32(groupAt(nGroups, nWeight-w) + direction*groupAt(mGroups, mWeight-w) + carry + numericBase)
		carry = int(sum/numericBase) - 1
		binary.BigEndian.PutUint16(groups[2*(weight-w):], uint16(sum%numericBase))
	}
	for len(groups) > 0 && groups[0]|groups[1] == 0 {
		groups, weight = groups[2:], weight-1
	}
	if len(groups) == 0 {
		return appendNumericHeader(dst, 0, 0, positiveSign, scale), true
	}
	for groups[len(groups)-2]|groups[len(groups)-1] == 0 {
		groups = groups[:len(groups)-2]
	}
	room := wholeDigits - weight*groupDigits
	fits := room >= groupDigits || room > 0 && int64(groupAt(groups, 0)) < powersOfTen[room]
	return append(appendNumericHeader(dst, len(groups)/2, weight, n.sign(), scale), groups...), fits
}

// appendLiteral writes n with an exponent, which keeps both 1e100000 short and
// the scale as it is.
func (n numeric) appendLiteral(dst []byte) []byte {
	switch n.sign() {
	case nanSign:
		return append(dst, "NaN"...)
	case infinitySign:
		return append(dst, "Infinity"...)
	case negativeInfinitySign:
		return append(dst, "-Infinity"...)
	case negativeSign:
		dst = append(dst, '-')
	}
	exponent, start := -n.scale(), len(dst)
	if exponent == 0 && !n.zero() {
		exponent = n.lowest() * groupDigits
	}
	for place := (n.weight()+1)*groupDigits - 1; place >= exponent; place-- {
		if digit := n.digit(place); digit != '0' || len(dst) > start || place == exponent {
			dst = append(dst, digit)
		}
	}
	return strconv.AppendInt(append(dst, 'e'), int64(exponent), 10)
}

// appendMoneyLiteral writes n for money's input, which follows lc_monetary.
func (n numeric) appendMoneyLiteral(dst []byte) []byte {
	const finestCoin = 10
	if n.sign() == negativeSign {
		dst = append(dst, '-')
	}
	for place := max(0, (n.weight()+1)*groupDigits-1); place >= max(min(0, n.lowest()*groupDigits), -finestCoin); place-- {
		if place == -1 {
			// Where the point is the decimal mark, commas group digits and are skipped.
			// Where the point would be skipped, making 1.50 into 150, two are an error.
			dst = append(dst, ".,,"...)
		}
		dst = append(dst, n.digit(place))
	}
	return dst
}
