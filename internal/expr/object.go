package expr

import (
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

// The functions that reshape an object pass its fields on as a plain path does,
// unavailable ones included.
func objectFunctions() map[string]function {
	return map[string]function{
		"drop":    {takes: takes(objects, texts), variadic: true, gives: objects, run: selection(false)},
		"pick":    {takes: takes(objects, texts), variadic: true, gives: objects, run: selection(true)},
		"flatten": {takes: takes(objects|arrays, texts|numbers), optional: 1, gives: objects | arrays, run: flatten},
		"merge":   {takes: takes(objects, objects), variadic: true, seesNull: true, gives: objects, run: merge},
		"entries": {takes: takes(objects), gives: arrays, run: entries},
	}
}

// literalOf makes the function that brackets or braces stand for.
func literalOf(gives kinds, build body) function {
	return function{takes: takes(anything), optional: 1, variadic: true, seesNull: true, gives: gives, run: build}
}

func buildArray(s *Scope, args arguments) (*record.Value, error) {
	return s.built(record.ArrayValue(list.Map(args, func(arg *record.Value) record.Value { return arg.Named("") })...))
}

// buildObject takes names and values by turns.
func buildObject(s *Scope, args arguments) (*record.Value, error) {
	members := make([]record.Value, 0, len(args)/2)
	for i := 0; i < len(args); i += 2 {
		name, ok := memberName(args[i])
		if !ok {
			return nil, rejectf("a field's name must be a string or an integer, not %s", args[i].Kind)
		}
		if s.member(members, name) != nil {
			return nil, rejectf("the field %s is given twice", rejects.Excerpt(name))
		}
		members = append(members, args[i+1].Named(name))
	}
	return s.built(record.ObjectValue(members...))
}

// built charges for a new array or object.
func (s *Scope) built(v record.Value) (*record.Value, error) { return s.hold(v), s.weigh(&v) }

func selection(keep bool) body {
	return func(s *Scope, args arguments) (*record.Value, error) {
		return s.selectFields(args[0], args[1:], keep)
	}
}

// selectFields keeps only, or all but, the named fields of v. A name with dots
// also reaches into objects, and into the elements of arrays.
func (s *Scope) selectFields(v *record.Value, names arguments, keep bool) (_ *record.Value, err error) {
	if v.Kind == record.JSON {
		if v, err = s.parseJSON(v.Text); err != nil {
			return nil, err
		}
	}
	if v.Kind != record.Object && v.Kind != record.Array {
		return v, nil
	}
	if err := s.charge(len(v.Items) * (valueCost + len(names))); err != nil {
		return nil, err
	}
	items := make([]record.Value, 0, len(v.Items))
	for i, item := range v.Items {
		named, inner := false, names
		if v.Kind == record.Object {
			named, inner = s.namesUnder(names, v.Items, item.Name)
		}
		if err := s.charge(0); err != nil {
			return nil, err
		}
		switch {
		case !named && len(inner) > 0:
			part, err := s.selectFields(&v.Items[i], inner, keep)
			if err != nil {
				return nil, err
			}
			items = append(items, part.Named(item.Name))
		case named == keep:
			items = append(items, item)
		}
	}
	return s.hold(record.Value{Kind: v.Kind, Items: items}), nil
}

// namesUnder reports whether one of names selects a field among members, as a
// dotted path would, and returns what follows "field." in the others.
func (s *Scope) namesUnder(names arguments, members []record.Value, field string) (named bool, inner arguments) {
	selects := func(name string) bool {
		f := Field{Name: name}
		if !f.Matches(field) {
			return false
		}
		s.spent += len(members)
		return f.Selects(members, field)
	}
	for _, name := range names {
		if selects(name.Text) {
			return true, nil
		}
		// A field's own name may have dots, so any dot may be the one that ends it.
		for i := range len(name.Text) {
			if name.Text[i] == '.' && selects(name.Text[:i]) {
				inner = append(inner, new(record.StringValue(name.Text[i+1:])))
			}
		}
	}
	return false, inner
}

func flatten(s *Scope, args arguments) (*record.Value, error) {
	if args[0].Kind == record.Array {
		return flattenArray(s, args)
	}
	separator := "_"
	if len(args) > 1 {
		if args[1].Kind != record.String {
			return nil, rejectf("an object takes a separator, not %s", args[1].Kind)
		}
		separator = args[1].Text
	}
	members, err := s.appendFlat(make([]record.Value, 0, 2*len(args[0].Items)), args[0].Items, "", separator)
	return s.hold(record.ObjectValue(members...)), err
}

func (s *Scope) appendFlat(flat, members []record.Value, prefix, separator string) (_ []record.Value, err error) {
	for _, member := range members {
		if err := s.charge(2*valueCost + len(prefix) + len(member.Name) + len(separator)); err != nil {
			return nil, err
		}
		if prefix != "" {
			member.Name = s.keep(record.String, append(append(s.buffer[:0], prefix...), member.Name...)).Text
		}
		switch {
		case member.Kind == record.Object && len(member.Items) > 0:
			if flat, err = s.appendFlat(flat, member.Items, member.Name+separator, separator); err != nil {
				return nil, err
			}
		case s.member(flat, member.Name) != nil:
			return nil, rejectf("two fields would be named %s; use another separator", rejects.Excerpt(member.Name))
		default:
			flat = append(flat, member)
		}
	}
	return flat, nil
}

// merge lets a later object's field replace an earlier one's. Null has no fields.
func merge(s *Scope, args arguments) (*record.Value, error) {
	var members []record.Value
	for i := range args {
		for _, member := range args[i].Items {
			if err := s.charge(2 * valueCost); err != nil {
				return nil, err
			}
			if earlier := s.member(members, member.Name); earlier != nil {
				*earlier = member
			} else {
				members = append(members, member)
			}
		}
	}
	return s.hold(record.ObjectValue(members...)), nil
}

func entries(s *Scope, args arguments) (*record.Value, error) {
	if err := s.charge(3 * valueCost * len(args[0].Items)); err != nil {
		return nil, err
	}
	pairs := list.Map(args[0].Items, func(member record.Value) record.Value {
		return record.ObjectValue(record.StringValue(member.Name).Named("key"), member.Named("value"))
	})
	return s.hold(record.ArrayValue(pairs...)), nil
}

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
