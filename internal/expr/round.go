package expr

import (
	"cmp"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/record"
)

type rounding apd.Rounder

func (mode rounding) run(s *Scope, args arguments) (v *record.Value, err error) {
	places := 0
	if len(args) > 1 {
		if places, err = integer(args[1], -maxDigits, maxDigits); err != nil {
			return nil, err
		}
	}
	return mode.to(s, args[0], places)
}

// to gives v exactly so many places after the point.
func (mode rounding) to(s *Scope, v *record.Value, places int) (*record.Value, error) {
	if n, ok := forRounding(v, places); ok {
		if places >= n.scale {
			if padded, ok := n.add(small{scale: places}); ok {
				return s.smallValue(padded), nil
			}
		} else {
			unit := powersOfTen[n.scale-places]
			kept, cut := n.units/unit, n.units%unit
			if cut != 0 && mode.goesOut(cut < 0, 2*max(cut, -cut) >= unit) {
				kept += int64(cmp.Compare(cut, 0))
			}
			return s.smallValue(small{kept, places}), nil
		}
	}
	d, err := s.decimal(v)
	if err != nil {
		return nil, err
	}
	// Scaling the coefficient by hand, since apd's Quantize takes a number far
	// below the last place to zero in every mode.
	shift := int64(d.Exponent) + int64(places)
	var unit, cut apd.BigInt
	unit.Exp(apd.NewBigInt(10), apd.NewBigInt(max(shift, -shift)), nil)
	if shift >= 0 {
		d.Coeff.Mul(&d.Coeff, &unit)
	} else if d.Coeff.QuoRem(&d.Coeff, &unit, &cut); cut.Sign() != 0 && mode.goesOut(d.Negative, cut.Add(&cut, &cut).Cmp(&unit) >= 0) {
		d.Coeff.Add(&d.Coeff, apd.NewBigInt(1))
	}
	d.Exponent = int32(-places)
	s.spent += digitCost * max(places, -places)
	return s.decimalValue(d)
}

// forRounding returns a small that rounds to so many places as v does. Of a long
// fraction, it keeps one digit more than that, and then a 1 if any other is not 0.
func forRounding(v *record.Value, places int) (small, bool) {
	if places < 0 || places > smallDigits {
		return small{}, false
	}
	if n, ok := toSmall(v); ok {
		return n, true
	}
	point := strings.IndexByte(v.Text, '.')
	end := point + places + 2
	if point < 0 || end >= min(len(v.Text), smallDigits) || strings.ContainsAny(v.Text, "eE") {
		return small{}, false
	}
	last := "0"
	if strings.TrimLeft(v.Text[end:], "0") != "" {
		last = "1"
	}
	return parseSmall(v.Text[:end] + last)
}

// goesOut reports whether a number that lost digits moves away from zero.
func (mode rounding) goesOut(negative, lostHalf bool) bool {
	switch apd.Rounder(mode) {
	case apd.RoundFloor:
		return negative
	case apd.RoundCeiling:
		return !negative
	case apd.RoundHalfUp:
		return lostHalf
	default:
		return false
	}
}
