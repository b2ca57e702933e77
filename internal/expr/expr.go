// Package expr evaluates CEL expressions over a record.
//
// cel-go parses an expression. Its tree is then compiled to closures that work
// on [record.Value] directly, since every operator differs from stock CEL's:
// numbers are exact decimals, and null propagates as in SQL. The language is
// described in docs/expressions.md.
package expr

import (
	"errors"
	"regexp"
	"slices"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	eval                evaluator
	reads, conceals     []Path
	probes              []probe
	plain, confidential bool
}

// A Path is a part of a variable that an expression reads.
type Path struct {
	Variable string
	// Fields are the constant names selected under Variable, outermost first.
	// With none, the variable is read whole.
	Fields []Field
}

// Compile checks and compiles an expression. Its error is a *setting.Error with
// no path, whose line and column point into source.
func Compile(source string) (*Expr, error) {
	c, tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	eval, plain := c.whole(tree)
	if c.fault != nil {
		return nil, c.fault
	}
	return &Expr{eval: eval, reads: c.reads, conceals: c.conceals, probes: c.probes, plain: plain, confidential: c.confidential}, nil
}

// Intercept lets before answer in place of the expression, which runs if that gives nil.
// It must come before the first evaluation.
func (e *Expr) Intercept(before func(*Scope) (*record.Value, error)) {
	eval := e.eval
	e.eval = func(s *Scope) (*record.Value, error) {
		if v, err := before(s); v != nil || err != nil {
			return v, err
		}
		return eval(s)
	}
}

// Eval returns the expression's value. Only a plain path gives Absent or
// Unavailable. The result may share Items with the scope's values, or with other
// results, and must not be modified. The error is a [record.Reject].
func (e *Expr) Eval(s *Scope) (v record.Value, err error) {
	err = e.EvalInto(&v, s)
	return v, err
}

// EvalInto is [Expr.Eval] without the copies of its result, which cost more than
// a short evaluation does. On an error it leaves dst alone.
func (e *Expr) EvalInto(dst *record.Value, s *Scope) error {
	v, err := e.run(s)
	if err == nil {
		dst.Label = v.Label
		dst.Kind, dst.Nanos, dst.Name, dst.Text, dst.Int, dst.Items = v.Kind, v.Nanos, "", v.Text, v.Int, v.Items
	}
	return err
}

func (e *Expr) run(s *Scope) (*record.Value, error) {
	s.spent, s.results = 0, s.results[:0]
	v, err := e.eval(s)
	if err != nil && e.confidential {
		return nil, conceal(err)
	}
	return v, err
}

// Test evaluates a condition. Null and absent are false.
func (e *Expr) Test(s *Scope) (bool, error) {
	v, err := e.run(s)
	switch {
	case err != nil:
		return false, err
	case v.Kind == record.Bool:
		return v.Int != 0, nil
	case v.Kind == record.Null, v.Kind == record.Absent:
		return false, nil
	case v.Kind == record.Unavailable:
		return false, unavailable("the condition")
	}
	return false, rejectf("the condition gives %s, not true or false; compare it with something", v.Kind)
}

// Reads lists what the expression reads, each path once.
func (e *Expr) Reads() []Path { return slices.Clone(e.reads) }

// Concealed lists what the expression puts through a mask or a hash. A path that
// meets an array goes on in each of its elements.
func (e *Expr) Concealed() []Path { return slices.Clone(e.conceals) }

// Plain reports whether the expression only names the one path that it reads,
// and computes nothing.
func (e *Expr) Plain() bool { return e.plain }

const code = "expression"

func rejectf(format string, args ...any) error { return record.Rejectf(code, format, args...) }

func unavailable(what string) error { return rejects.RejectUnavailable(code, what) }

// Confidential starts the source of an expression that has a secret in a string
// literal. Its faults then quote no text, since any may be made from the secret.
const Confidential = "// confidential\n"

// quotation matches text as [rejects.Excerpt] and the package regexp quote it.
var quotation = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"(?:\.\.\.)?|` + "`.*`")

func withoutQuotations(message string) string {
	return quotation.ReplaceAllLiteralString(message, `"…"`)
}

// conceal takes the quotations out of a rejection, and leaves its code.
func conceal(err error) error {
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return &record.Reject{Code: reject.Code, Detail: withoutQuotations(reject.Detail)}
	}
	return err
}
