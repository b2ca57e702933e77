package expr

import (
	"cel.dev/cel-go/common/ast"

	"github.com/lockstep/lockstep/record"
)

// A loop is one of CEL's macros over the elements of an array, or the field
// names of an object.
type loop struct {
	name string
	over evaluator
	// slot is the place of the element in Scope.locals.
	slot int
	// cost is that of one turn.
	cost int
	// test and transform are nil if the macro has none.
	test      condition
	transform evaluator
}

// loop compiles list.name(x, test), list.name(x, transform) or list.name(x, test, transform).
func (c *compiler) loop(e ast.Expr, args []ast.Expr, tests, transforms bool) (l *loop, err error) {
	l = &loop{name: e.AsCall().FunctionName(), slot: len(c.locals)}
	want := 3
	if tests && transforms {
		want = 4
	}
	if len(args) != want || args[1].Kind() != ast.IdentKind {
		return nil, c.errorf(e, "%s takes a name and an expression, as in value.items.%[1]s(i, i.paid)", l.name)
	}
	over, err := c.typed(args[0], l.name, arrays|objects)
	if err != nil {
		return nil, err
	}
	before := c.steps
	c.locals, c.loops = append(c.locals, args[1].AsIdent()), append(c.loops, l)
	if tests {
		if l.test, err = c.condition(args[2], l.name); err != nil {
			return nil, err
		}
	}
	if transforms {
		transform, err := c.compile(args[want-1])
		if err != nil {
			return nil, err
		}
		l.transform = transform.eval
	}
	c.locals, c.loops = c.locals[:l.slot], c.loops[:l.slot]
	l.over, l.cost = over.eval, (c.steps-before+1)*stepCost
	return l, nil
}

// node returns the macro that run computes from the collection, if that is not null.
func (l *loop) node(gives kinds, run func(s *Scope, over *record.Value) (*record.Value, error)) node {
	return node{kinds: gives, eval: func(s *Scope) (*record.Value, error) {
		over, err := l.over(s)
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

// quantifier compiles all and exists.
func (c *compiler) quantifier(e ast.Expr, args []ast.Expr) (node, error) {
	l, err := c.loop(e, args, true, false)
	if err != nil {
		return node{}, err
	}
	start := newVerdict(l.name == "exists")
	return l.node(booleans, func(s *Scope, over *record.Value) (*record.Value, error) {
		v, held := start, len(s.results)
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
	}), nil
}

func (c *compiler) existsOne(e ast.Expr, args []ast.Expr) (node, error) {
	l, err := c.loop(e, args, true, false)
	if err != nil {
		return node{}, err
	}
	return l.node(booleans, func(s *Scope, over *record.Value) (*record.Value, error) {
		matches, err := l.collect(s, over)
		return truthOf(err == nil && len(matches.Items) == 1).result(err)
	}), nil
}

func (c *compiler) filter(e ast.Expr, args []ast.Expr) (node, error) {
	l, err := c.loop(e, args, true, false)
	if err != nil {
		return node{}, err
	}
	return l.node(arrays, l.collect), nil
}

func (c *compiler) mapping(e ast.Expr, args []ast.Expr) (node, error) {
	l, err := c.loop(e, args, len(args) == 4, true)
	if err != nil {
		return node{}, err
	}
	return l.node(arrays, l.collect), nil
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
