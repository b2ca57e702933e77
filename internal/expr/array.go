package expr

import "github.com/lockstep/lockstep/record"

// flattenArray puts the elements of inner arrays in their place, one level deep unless told.
func flattenArray(s *Scope, args arguments) (_ *record.Value, err error) {
	depth := 1
	if len(args) > 1 {
		if !numbers.has(args[1].Kind) {
			return nil, rejectf("an array takes a depth, not %s", args[1].Kind)
		}
		if depth, err = integer(args[1], 0, record.MaxDepth); err != nil {
			return nil, err
		}
	}
	elements, err := s.appendElements(nil, args[0].Items, depth)
	return s.hold(record.ArrayValue(elements...)), err
}

func (s *Scope) appendElements(flat, elements []record.Value, depth int) ([]record.Value, error) {
	err := s.charge(2 * valueCost * len(elements))
	for i := 0; err == nil && i < len(elements); i++ {
		if elements[i].Kind == record.Array && depth > 0 {
			flat, err = s.appendElements(flat, elements[i].Items, depth-1)
		} else {
			flat = append(flat, elements[i])
		}
	}
	return flat, err
}
