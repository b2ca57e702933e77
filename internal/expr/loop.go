package expr

import (
	"cel.dev/cel-go/common/ast"

	"github.com/lockstep/lockstep/record"
)

// A loop is one of CEL's macros over the elements of an array, or the field
// names of an object.
type loop struct {
	name string
	over node
	// element names the variable, and origins are what the collection is made of.
	element string
	origins []Path
	// slot is the place of the element in Scope.locals.
	slot int
	// cost is that of one turn.
	cost int
	// test and transform are nil if the macro has none.
	test      condition
	transform evaluator
}

// loop compiles list.name(x, test), list.name(x, transform) or list.name(x, test, transform).
func (c *compiler) loop(e ast.Expr, args []ast.Expr) node {
	l := &loop{name: e.AsCall().FunctionName(), slot: len(c.loops)}
	transforms := l.name == "map"
	if len(args) != 3 && (len(args) != 4 || !transforms) || args[1].Kind() != ast.IdentKind {
		return c.failf(e, "%s takes a name and an expression, as in value.items.%[1]s(i, i.paid)", l.name)
	}
	first := len(c.origins)
	l.over = c.typed(args[0], l.name, arrays|objects)
	l.element, l.origins = args[1].AsIdent(), c.origins[first:]
	before := c.steps
	c.loops = append(c.loops, l)
	if !transforms || len(args) == 4 {
		l.test = c.condition(args[2], l.name)
	}
	if transforms {
		l.transform = c.compile(args[len(args)-1]).eval
	}
	c.loops, l.cost = c.loops[:l.slot], (c.steps-before+1)*stepCost
	switch l.name {
	case "all", "exists":
		return l.node(booleans, l.quantify)
	case "exists_one":
		return l.node(booleans, l.existsOne)
	}
	return l.node(arrays, l.collect)
}

// node returns the macro that run computes from the collection, if that is not null.
func (l *loop) node(gives kinds, run func(s *Scope, over *record.Value) (*record.Value, error)) node {
	return node{kinds: gives, eval: func(s *Scope) (*record.Value, error) {
		over, err := l.over.eval(s)
		switch {
		case err != nil, over.Kind == record.Null:
			return over, err
		case over.Kind != record.Array && over.Kind != record.Object:
			return nil, rejectf("%s: %s", l.name, mismatch(arrays|objects, 1<<over.Kind))
		}
		return run(s, over)
	}}
}

// turn binds an element, and frees the results beyond held: those of the turn before.
func (l *loop) turn(s *Scope, over *record.Value, i, held int) error {
	s.results = s.results[:held]
	element := &over.Items[i]
	if over.Kind == record.Object {
		element = s.textValue(record.String, element.Name)
	}
	s.locals = append(s.locals[:l.slot], element)
	return s.charge(l.cost)
}

// quantify computes all and exists.
func (l *loop) quantify(s *Scope, over *record.Value) (*record.Value, error) {
	v, held := newVerdict(l.name == "exists"), len(s.results)
	for i := range over.Items {
		if err := l.turn(s, over, i, held); err != nil {
			return nil, err
		}
		term, err := l.test(s)
		if err != nil {
			s.spent += rejectCost
		}
		if v.add(term, err) {
			break
		}
	}
	return v.sofar.result(v.err)
}

func (l *loop) existsOne(s *Scope, over *record.Value) (*record.Value, error) {
	matches, err := l.collect(s, over)
	return truthOf(err == nil && len(matches.Items) == 1).result(err)
}

// collect returns the elements that pass the test, transformed.
func (l *loop) collect(s *Scope, over *record.Value) (*record.Value, error) {
	err := s.charge(len(over.Items) * valueCost)
	if err != nil {
		return nil, err
	}
	results, held := make([]record.Value, 0, len(over.Items)), len(s.results)
	for i := range over.Items {
		passed := yes
		if err = l.turn(s, over, i, held); err == nil && l.test != nil {
			passed, err = l.test(s)
		}
		if err != nil {
			return nil, err
		}
		if passed != yes {
			continue
		}
		result := s.locals[l.slot]
		if l.transform != nil {
			if result, err = l.transform(s); err != nil {
				return nil, err
			}
		}
		if err = s.weigh(result); err != nil {
			return nil, err
		}
		results = append(results, *result)
		results[len(results)-1].Name = ""
	}
	return s.hold(record.ArrayValue(results...)), nil
}
