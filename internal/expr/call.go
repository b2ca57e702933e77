package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

type arguments []*record.Value

// A body computes a function. Its arguments are of the kinds that it takes, and
// last only until it returns.
type body func(s *Scope, args arguments) (*record.Value, error)

// A function is called as f(a, b) or as a.f(b), or is an operator. All its
// arguments are evaluated first.
type function struct {
	takes []kinds
	// optional is how many parameters may be left off the end.
	optional int
	// variadic repeats the last parameter.
	variadic bool
	// seesNull passes null to the body. Otherwise a null argument gives null.
	seesNull bool
	// conceals is set for a mask or a hash.
	conceals bool
	gives    kinds
	run      body
	// prepare makes run from the compiled arguments, to check them and to do the
	// work on constant ones once.
	prepare preparer
}

type preparer func(args []node) (body, error)

func takes(params ...kinds) []kinds { return params }

// A reader turns an argument, such as a pattern or a zone, into what a body
// works with. It is given Absent for one that was left off.
type reader[T any] func(s *Scope, v *record.Value) (T, error)

// bind returns what gives argument i, read. A constant is read once, and now.
func (read reader[T]) bind(args []node, i int) (func(*Scope, arguments) (T, error), error) {
	fixed := absent
	if i < len(args) {
		fixed = args[i].constant
	}
	if fixed == nil || fixed.Kind == record.Null {
		return func(s *Scope, args arguments) (T, error) { return read(s, args[i]) }, nil
	}
	value, err := read(new(Scope), fixed)
	return func(*Scope, arguments) (T, error) { return value, nil }, err
}

// reading prepares a body that needs argument i, read.
func reading[T any](i int, read reader[T], run func(*Scope, arguments, T) (*record.Value, error)) preparer {
	return func(nodes []node) (body, error) {
		get, err := read.bind(nodes, i)
		return func(s *Scope, args arguments) (*record.Value, error) {
			value, err := get(s, args)
			if err != nil {
				return nil, err
			}
			return run(s, args, value)
		}, err
	}
}

func library() map[string]function {
	all := map[string]function{}
	for _, group := range []map[string]function{
		operatorFunctions(), numberFunctions(), castFunctions(), stringFunctions(), patternFunctions(),
		timeFunctions(), encodingFunctions(), objectFunctions(),
	} {
		maps.Copy(all, group)
	}
	return all
}

// forms returns the calls that decide which of their arguments to evaluate.
func (c *compiler) forms() map[string]func(ast.Expr, []ast.Expr) node {
	return map[string]func(ast.Expr, []ast.Expr) node{
		operators.LogicalAnd: c.logic, operators.LogicalOr: c.logic, operators.Conditional: c.conditional,
		"has": c.has, "coalesce": c.coalesce,
		"all": c.loop, "exists": c.loop, "exists_one": c.loop, "map": c.loop, "filter": c.loop,
	}
}

func (c *compiler) call(e ast.Expr) node {
	name, args := e.AsCall().FunctionName(), e.AsCall().Args()
	if e.AsCall().IsMemberFunction() {
		args = slices.Concat([]ast.Expr{e.AsCall().Target()}, args)
	}
	if form, ok := c.forms()[name]; ok {
		return form(e, args)
	}
	if f, ok := c.functions[name]; ok {
		return c.apply(e, spelling(name), f, args)
	}
	return c.failf(e, "unknown function %s%s", name, cmp.Or(substitutes[name], setting.Suggest(name, c.callable())))
}

// substitutes says what to write for functions that users know from elsewhere.
var substitutes = map[string]string{
	"dyn":    "; leave it out, since any value can go anywhere here",
	"type":   `; kind() gives a word such as "string", and branch() the name of a type in Avro or Protobuf`,
	"uint":   "; use int(), or decimal() beyond 63 bits",
	"now":    "; timestamp is the record's time, and a column's DEFAULT can be now()",
	"ifnull": "; use coalesce()",
	"len":    "; use size()",
	"length": "; use size()",
	"min":    "; use least()",
	"max":    "; use greatest()",
}

// callable lists what can be called by name, which an operator cannot.
func (c *compiler) callable() []string {
	names := slices.Concat(slices.Sorted(maps.Keys(c.functions)), slices.Sorted(maps.Keys(c.forms())))
	return slices.DeleteFunc(names, func(name string) bool { return name[0] < 'a' })
}

// spelling returns a function's name as it is typed.
func spelling(name string) string {
	if symbol, ok := operators.FindReverse(name); ok {
		return symbol
	}
	return name
}

func (c *compiler) apply(e ast.Expr, name string, f function, args []ast.Expr) node {
	if len(args) < len(f.takes)-f.optional || len(args) > len(f.takes) && !f.variadic {
		return c.failf(e, "%s takes %s, not %d (a value before the dot is the first)", name, f.arity(), len(args))
	}
	call, first := &invocation{name: name, run: f.run, seesNull: f.seesNull}, len(c.origins)
	for i, arg := range args {
		want := f.takes[min(i, len(f.takes)-1)]
		call.args, call.takes = append(call.args, c.typed(arg, name, want)), append(call.takes, want)
	}
	if f.conceals {
		c.conceals = appendNew(c.conceals, c.origins[first:]...)
	}
	if f.prepare != nil {
		var err error
		if call.run, err = f.prepare(call.args); err != nil {
			return c.early(e, rejects.Within(name, err))
		}
	}
	return c.fold(e, node{eval: call.eval, kinds: f.gives}, call.args...)
}

func (f function) arity() string {
	least := len(f.takes) - f.optional
	switch {
	case f.variadic:
		return fmt.Sprintf("%d or more arguments", least)
	case f.optional > 0:
		return fmt.Sprintf("%d to %d arguments", least, len(f.takes))
	case least == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", least)
}

// An invocation is one call of a function in an expression.
type invocation struct {
	name     string
	args     []node
	takes    []kinds
	seesNull bool
	run      body
}

func (call *invocation) eval(s *Scope) (*record.Value, error) {
	base, anyNull := len(s.stack), false
	for i := range call.args {
		arg, err := call.args[i].eval(s)
		switch {
		case err != nil:
		case arg.Kind == record.Null:
			anyNull = true
		case !call.takes[i].has(arg.Kind):
			err = rejectf("%s: %s", call.name, mismatch(call.takes[i], 1<<arg.Kind))
		case arg.Items == nil:
			err = s.charge(len(arg.Text))
		}
		if err != nil {
			s.stack = s.stack[:base]
			return nil, err
		}
		s.stack = append(s.stack, arg)
	}
	// A body evaluates nothing, so its arguments can leave the stack already.
	args := s.stack[base:]
	s.stack = s.stack[:base]
	if anyNull && !call.seesNull {
		return null, nil
	}
	v, err := call.run(s, args)
	if err != nil {
		return nil, rejects.Within(call.name, err)
	}
	return v, nil
}
