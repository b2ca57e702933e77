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

func (c *compiler) condition(e ast.Expr, name string) (condition, error) {
	n, err := c.typed(e, name, booleans)
	return func(s *Scope) (truth, error) {
		v, err := n.eval(s)
		switch {
		case err != nil, v.Kind == record.Null:
			return unknown, err
		case v.Kind != record.Bool:
			return unknown, rejectf("%s: %s", name, mismatch(booleans, 1<<v.Kind))
		}
		return truthOf(v.Int != 0), nil
	}, err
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
	default:
	}
	return term == v.decisive
}

func (c *compiler) logic(e ast.Expr, args []ast.Expr) (node, error) {
	name := e.AsCall().FunctionName()
	left, leftErr := c.condition(args[0], spelling(name))
	right, rightErr := c.condition(args[1], spelling(name))
	start := newVerdict(name == operators.LogicalOr)
	return node{kinds: booleans, eval: func(s *Scope) (*record.Value, error) {
		v := start
		if !v.add(left(s)) {
			v.add(right(s))
		}
		return v.sofar.result(v.err)
	}}, cmp.Or(leftErr, rightErr)
}

func (c *compiler) conditional(_ ast.Expr, args []ast.Expr) (node, error) {
	test, testErr := c.condition(args[0], "?:")
	then, thenErr := c.compile(args[1])
	otherwise, otherwiseErr := c.compile(args[2])
	return node{kinds: then.kinds | otherwise.kinds, eval: func(s *Scope) (*record.Value, error) {
		switch t, err := test(s); {
		case err != nil:
			return nil, err
		case t == yes:
			return then.eval(s)
		}
		return otherwise.eval(s)
	}}, cmp.Or(testErr, thenErr, otherwiseErr)
}

func (c *compiler) coalesce(e ast.Expr, args []ast.Expr) (node, error) {
	if len(args) < 2 {
		return node{}, c.errorf(e, "coalesce takes 2 or more arguments, not %d", len(args))
	}
	var gives kinds
	choices := make([]evaluator, len(args))
	for i, arg := range args {
		n, err := c.compile(arg)
		if err != nil {
			return node{}, err
		}
		choices[i], gives = n.eval, gives|n.kinds
	}
	return node{kinds: gives, eval: func(s *Scope) (*record.Value, error) {
		for _, choice := range choices {
			if v, err := choice(s); err != nil || v.Kind != record.Null {
				return v, err
			}
		}
		return null, nil
	}}, nil
}
