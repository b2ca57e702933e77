package expr

import (
	"cmp"
	"strings"

	"github.com/lockstep/lockstep/record"
)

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
	default:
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
