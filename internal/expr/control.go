package expr

import (
	"cmp"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/lockstep/lockstep/record"
)

// truth is the value of a condition, in SQL's logic of three.
type truth uint8

const (
	no truth = iota
	yes
	unknown
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// result returns t as an evaluator does.
func (t truth) result(err error) (*record.Value, error) {
	if err != nil {
		return nil, err
	}
	return truthValues[t], nil
}

type condition func(*Scope) (truth, error)

func (c *compiler) condition(e ast.Expr, name string) condition {
	n := c.typed(e, name, booleans)
	return func(s *Scope) (truth, error) {
		v, err := n.eval(s)
		switch {
		case err != nil, v.Kind == record.Null:
			return unknown, err
		case v.Kind != record.Bool:
			return unknown, rejectf("%s: %s", name, mismatch(booleans, 1<<v.Kind))
		}
		return truthOf(v.Int != 0), nil
	}
}

// A verdict gathers the terms of an "and" or an "or". As in CEL, one decisive
// term settles it whatever the others give, errors included.
type verdict struct {
	decisive, sofar truth
	err             error
}

func newVerdict(or bool) verdict {
	if or {
		return verdict{decisive: yes, sofar: no}
	}
	return verdict{decisive: no, sofar: yes}
}

func (v *verdict) add(term truth, err error) (settled bool) {
	switch term {
	case v.decisive:
		v.sofar, v.err = term, nil
	case unknown:
		v.sofar, v.err = term, cmp.Or(v.err, err)
	}
	return term == v.decisive
}

func (c *compiler) logic(e ast.Expr, args []ast.Expr) node {
	name := e.AsCall().FunctionName()
	left := c.condition(args[0], spelling(name))
	right := c.condition(args[1], spelling(name))
	start := newVerdict(name == operators.LogicalOr)
	return node{kinds: booleans, eval: func(s *Scope) (*record.Value, error) {
		v := start
		if !v.add(left(s)) {
			v.add(right(s))
		}
		return v.sofar.result(v.err)
	}}
}

func (c *compiler) conditional(_ ast.Expr, args []ast.Expr) node {
	test := c.condition(args[0], "?:")
	then := c.compile(args[1])
	otherwise := c.compile(args[2])
	return node{kinds: then.kinds | otherwise.kinds, eval: func(s *Scope) (*record.Value, error) {
		switch t, err := test(s); {
		case err != nil:
			return nil, err
		case t == yes:
			return then.eval(s)
		}
		return otherwise.eval(s)
	}}
}

func (c *compiler) coalesce(e ast.Expr, args []ast.Expr) node {
	if len(args) < 2 {
		return c.failf(e, "coalesce takes 2 or more arguments, not %d", len(args))
	}
	var gives kinds
	choices := make([]evaluator, len(args))
	for i, arg := range args {
		n := c.compile(arg)
		choices[i], gives = n.eval, gives|n.kinds
	}
	return node{kinds: gives, eval: func(s *Scope) (*record.Value, error) {
		for _, choice := range choices {
			if v, err := choice(s); err != nil || v.Kind != record.Null {
				return v, err
			}
		}
		return null, nil
	}}
}

// has compiles has(a.b), which is true of a field that is there, even as null.
func (c *compiler) has(e ast.Expr, args []ast.Expr) node {
	var selections []ast.Expr
	if len(args) == 1 {
		_, selections = unwind(args[0])
	}
	if len(selections) == 0 {
		return c.failf(e, "has takes one path, as in has(value.email)")
	}
	p := c.path(args[0])
	p.lenient = true
	parent := *p
	parent.steps, p.plain = p.steps[:max(len(p.steps)-1, 0)], true
	return node{kinds: booleans, eval: func(s *Scope) (*record.Value, error) {
		v, err := p.find(s)
		if err == nil && v.Kind == record.Unavailable {
			// An unavailable field is there, but what it holds is unknown.
			_, err = parent.find(s)
		}
		return truthOf(v != absent).result(err)
	}}
}
