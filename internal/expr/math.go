package expr

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/record"
)

func numberFunctions() map[string]function {
	rounder := func(mode apd.Rounder) function {
		return function{takes: takes(numbers, numbers), optional: 1, gives: numbers, run: rounding(mode).run}
	}
	extreme := func(sign int) function {
		return function{takes: takes(ordered | arrays), variadic: true, seesNull: true, gives: ordered, run: extreme(sign)}
	}
	return map[string]function{
		"round":    rounder(apd.RoundHalfUp),
		"floor":    rounder(apd.RoundFloor),
		"ceil":     rounder(apd.RoundCeiling),
		"trunc":    rounder(apd.RoundDown),
		"abs":      {takes: takes(numbers), gives: numbers, run: abs},
		"sum":      {takes: takes(arrays), gives: numbers, run: sum},
		"least":    extreme(-1),
		"greatest": extreme(+1),
	}
}

// integer reads an argument that counts something.
func integer(v *record.Value, least, most int) (int, error) {
	n, ok := smallInteger(v)
	if !ok || n < int64(least) || n > int64(most) {
		return 0, rejectf("needs a whole number from %d to %d, not %s", least, most, digitsOf(v))
	}
	return int(n), nil
}

// digitsOf shows a number in a message.
func digitsOf(v *record.Value) string {
	if v.Kind == record.Int {
		return strconv.FormatInt(v.Int, 10)
	}
	return fmt.Sprintf("%.60s", v.Text)
}

func abs(s *Scope, args arguments) (*record.Value, error) {
	if args[0].Int < 0 || strings.HasPrefix(args[0].Text, "-") {
		return negate(s, args)
	}
	return args[0], nil
}

// sum passes over nulls, as SQL's does.
func sum(s *Scope, args arguments) (*record.Value, error) {
	total, add := s.intValue(0), addition()
	err := s.charge(len(args[0].Items) * 2 * valueCost)
	for i := 0; err == nil && i < len(args[0].Items); i++ {
		switch term := &args[0].Items[i]; {
		case numbers.has(term.Kind):
			total, err = add.of(s, total, term)
		case term.Kind != record.Null:
			err = wrongElement(numbers, term)
		}
	}
	return total, err
}

func wrongElement(want kinds, got *record.Value) error {
	if got.Kind == record.Unavailable {
		return unavailable("an element")
	}
	return rejectf("each element %s", mismatch(want, 1<<got.Kind))
}

// extreme picks among its arguments, or in its one array. It passes over nulls.
func extreme(sign int) body {
	return func(s *Scope, args arguments) (*record.Value, error) {
		if len(args) == 1 && args[0].Kind == record.Array {
			elements := args[0].Items
			if err := s.charge(stepCost * len(elements)); err != nil {
				return nil, err
			}
			args = make(arguments, len(elements))
			for i := range elements {
				args[i] = &elements[i]
			}
		}
		best := null
		for i := range args {
			next, order := args[i], sign
			if next.Kind == record.Null {
				continue
			}
			if !ordered.has(next.Kind) {
				return nil, wrongElement(ordered, next)
			}
			err := s.charge(valueCost + len(next.Text))
			if err == nil && best.Kind != record.Null {
				order, err = s.compare(next, best)
			}
			if err != nil {
				return nil, err
			}
			if order == sign {
				best = next
			}
		}
		return best, nil
	}
}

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
			if cut != 0 && mode.goesOut(cut < 0, cmp.Compare(2*max(cut, -cut), unit)) {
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
	} else {
		d.Coeff.QuoRem(&d.Coeff, &unit, &cut)
	}
	if cut.Sign() != 0 && mode.goesOut(d.Negative, cut.Add(&cut, &cut).Cmp(&unit)) {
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

// goesOut reports whether a number that lost digits moves away from zero. half compares them with half of the last place.
func (mode rounding) goesOut(negative bool, half int) bool {
	// Only the modes that are not offered look at the digits that were kept.
	return apd.Rounder(mode).ShouldAddOne(nil, negative, half)
}
