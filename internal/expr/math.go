package expr

import (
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
