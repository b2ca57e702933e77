package expr

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func operatorFunctions() map[string]function {
	const (
		times   = instants | durations
		addends = numbers | times | texts | binaries | arrays
	)
	return map[string]function{
		operators.Add:      {takes: takes(addends, addends), gives: addends, prepare: prepareAdd},
		operators.Subtract: {takes: takes(numbers|times|texts, numbers|times|texts), gives: numbers | times, run: subtract},
		operators.Multiply: {takes: takes(numbers, numbers), gives: numbers, run: multiplication().run},
		operators.Divide: {takes: takes(numbers, numbers), gives: numbers, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.divide(args[0], args[1])
		}},
		operators.Modulo: {takes: takes(numbers, numbers), gives: numbers, run: modulus().run},
		operators.Negate: {takes: takes(numbers), gives: numbers, run: negate},

		operators.Equals:        equality(true),
		operators.NotEquals:     equality(false),
		operators.Less:          ordering(-1, true),
		operators.LessEquals:    ordering(+1, false),
		operators.Greater:       ordering(+1, true),
		operators.GreaterEquals: ordering(-1, false),
		operators.In:            {takes: takes(anything, arrays|objects), seesNull: true, gives: booleans, run: contains},

		operators.LogicalNot: {takes: takes(booleans), gives: booleans, run: func(_ *Scope, args arguments) (*record.Value, error) {
			return boolean(args[0].Int == 0), nil
		}},
		"nullif": comparison(anything, anything, nullif),
	}
}

// nullif compares any value with a string by its text, since a placeholder
// such as "n/a" comes among values of another kind.
func nullif(s *Scope, args arguments) (*record.Value, error) {
	v, unwanted := args[0], args[1]
	if unwanted.Kind == record.String && strangers(v, unwanted) {
		if err := s.weigh(v); err != nil {
			return nil, err
		}
		v = s.keep(record.String, valuetext.AppendText(s.buffer[:0], *v))
	}
	if equal, err := s.equal(v, unwanted); equal || err != nil {
		return null, err
	}
	return args[0], nil
}

// comparison makes a function of two values that must be comparable. One that
// takes anything takes null too.
func comparison(operands, gives kinds, run body) function {
	return function{
		takes: takes(operands, operands), seesNull: operands == anything, gives: gives,
		prepare: func(args []node) (body, error) {
			if args[0].kinds.peers()&args[1].kinds == 0 {
				return nil, incomparable(args[0].kinds, args[1].kinds)
			}
			// A constant that will be read as a time is checked now.
			for i, arg := range args {
				if arg.constant != nil && arg.constant.Kind == record.String && args[1-i].kinds&texts == 0 {
					if _, err := new(Scope).toTimestamp(arg.constant); err != nil {
						return nil, err
					}
				}
			}
			return run, nil
		},
	}
}

func equality(want bool) function {
	return comparison(anything, booleans, func(s *Scope, args arguments) (*record.Value, error) {
		equal, err := s.equal(args[0], args[1])
		return boolean(equal == want), err
	})
}

// ordering tests whether the order of two values is, or is not, sign.
func ordering(sign int, want bool) function {
	return comparison(ordered, booleans, func(s *Scope, args arguments) (*record.Value, error) {
		order, err := s.compare(args[0], args[1])
		return boolean((order == sign) == want), err
	})
}

func prepareAdd(args []node) (body, error) {
	a, b := args[0].kinds, args[1].kinds
	if a.peers()&b == 0 && (a|b)&durations == 0 {
		return nil, cannotAdd(a, b)
	}
	return add, nil
}

func cannotAdd(a, b kinds) error {
	return rejectf("cannot add %s and %s; convert one, as with decimal(), string() or duration()", a, b)
}

func add(s *Scope, args arguments) (*record.Value, error) {
	a, b := args[0], args[1]
	switch {
	case numbers.has(a.Kind) && numbers.has(b.Kind):
		return addition().of(s, a, b)
	case a.Kind == b.Kind && (texts | binaries).has(a.Kind):
		return s.keep(a.Kind, append(append(s.buffer[:0], a.Text...), b.Text...)), nil
	case a.Kind == record.Array && b.Kind == record.Array:
		if err := cmp.Or(s.weigh(a), s.weigh(b)); err != nil {
			return nil, err
		}
		return s.hold(record.ArrayValue(slices.Concat(a.Items, b.Items)...)), nil
	case b.Kind == record.Duration && (moments | durations).has(a.Kind), a.Kind == record.Duration && moments.has(b.Kind):
		return s.shift(a, b, +1)
	}
	return nil, cannotAdd(1<<a.Kind, 1<<b.Kind)
}

func subtract(s *Scope, args arguments) (*record.Value, error) {
	a, b := args[0], args[1]
	switch {
	case numbers.has(a.Kind) && numbers.has(b.Kind):
		return subtraction().of(s, a, b)
	case b.Kind == record.Duration && !numbers.has(a.Kind), moments.has(a.Kind) && moments.has(b.Kind):
		return s.shift(a, b, -1)
	}
	return nil, rejectf("cannot subtract %s from %s; convert one, as with decimal() or duration()", b.Kind, a.Kind)
}

func negate(s *Scope, args arguments) (*record.Value, error) {
	return subtraction().of(s, s.intValue(0), args[0])
}

func meet(a, b *record.Value) bool { return kinds(1 << a.Kind).peers().has(b.Kind) }

// Calling such values unequal would let a filter drop every record in silence.
func incomparable(a, b kinds) error {
	return rejectf("cannot compare %s with %s; convert one, as with decimal() or string()", a, b)
}

// compare orders two values of [ordered] kinds.
func (s *Scope) compare(a, b *record.Value) (int, error) {
	switch {
	case a.Kind == b.Kind && (texts | binaries).has(a.Kind):
		return strings.Compare(a.Text, b.Text), nil
	case a.Kind == b.Kind && a.Kind != record.Number:
		return cmp.Or(cmp.Compare(a.Int, b.Int), cmp.Compare(a.Nanos, b.Nanos)), nil
	case !meet(a, b):
		return 0, incomparable(1<<a.Kind, 1<<b.Kind)
	case numbers.has(a.Kind):
		return s.compareNumbers(a, b)
	}
	x, errA := s.toTimestamp(a)
	y, errB := s.toTimestamp(b)
	if err := cmp.Or(errA, errB); err != nil {
		return 0, err
	}
	return s.compare(x, y)
}

// equal is ==. Null equals only null.
func (s *Scope) equal(a, b *record.Value) (bool, error) {
	switch {
	case a.Kind == record.String && b.Kind == record.String:
		return a.Text == b.Text, nil
	case a.Kind == record.Unavailable || b.Kind == record.Unavailable:
		return false, unavailable("a part of the value")
	case a.Kind == record.Null || b.Kind == record.Null:
		return a.Kind == b.Kind, nil
	case !meet(a, b):
		return false, incomparable(1<<a.Kind, 1<<b.Kind)
	case ordered.has(a.Kind):
		order, err := s.compare(a, b)
		return order == 0, err
	case a.Kind == record.JSON:
		x, errA := s.parseJSON(a.Text)
		y, errB := s.parseJSON(b.Text)
		if err := cmp.Or(errA, errB); err != nil {
			return false, err
		}
		return s.same(x, y)
	case len(a.Items) != len(b.Items):
		return false, nil
	}
	for i := range a.Items {
		other := &b.Items[i]
		if a.Kind == record.Object && other.Name != a.Items[i].Name {
			if other = s.member(b.Items, a.Items[i].Name); other == nil {
				return false, nil
			}
		}
		if same, err := s.same(&a.Items[i], other); !same || err != nil {
			return false, err
		}
	}
	return true, nil
}

// same is equal for the parts of a value, which may be of any kinds.
func (s *Scope) same(a, b *record.Value) (bool, error) {
	if err := s.charge(stepCost + min(len(a.Text), len(b.Text))); err != nil {
		return false, err
	}
	if strangers(a, b) {
		return false, nil
	}
	return s.equal(a, b)
}

// strangers reports whether a and b have kinds that cannot be compared.
func strangers(a, b *record.Value) bool {
	return anything.has(a.Kind) && anything.has(b.Kind) && !meet(a, b)
}

// contains is the operator in.
func contains(s *Scope, args arguments) (*record.Value, error) {
	wanted, within := args[0], args[1]
	switch within.Kind {
	case record.Null:
		return null, nil
	case record.Object:
		name, ok := memberName(wanted)
		if !ok && wanted.Kind != record.Null {
			return nil, incomparable(1<<wanted.Kind, texts)
		}
		return boolean(ok && s.member(within.Items, name) != nil), nil
	}
	allStrangers := len(within.Items) > 0
	for i := range within.Items {
		if same, err := s.same(wanted, &within.Items[i]); same || err != nil {
			return boolean(same), err
		}
		allStrangers = allStrangers && strangers(wanted, &within.Items[i])
	}
	if allStrangers {
		return nil, incomparable(1<<wanted.Kind, 1<<within.Items[0].Kind)
	}
	return boolean(false), nil
}
