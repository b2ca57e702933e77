package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// An evaluator points to its result, which must not be modified, or gives nil
// and an error. Copying Values instead would take most of an evaluation's time.
type evaluator func(*Scope) (*record.Value, error)

// A node is a compiled part of an expression.
type node struct {
	eval  evaluator
	kinds kinds
	// constant is the value, if it is the same for every record.
	constant *record.Value
	// exact is set if the value is a part of the record that one Path leads to.
	exact bool
}

func constant(v record.Value) node {
	n := node{kinds: 1 << v.Kind, constant: &v, eval: func(*Scope) (*record.Value, error) { return &v, nil }}
	if v.Kind == record.Null {
		n.kinds = anything
	}
	return n
}

type compiler struct {
	source    []rune
	info      *ast.SourceInfo
	variables map[string]node
	functions map[string]function
	// confidential is set if the source starts with [Confidential].
	confidential bool
	// loops are the enclosing ones, outermost first.
	loops []*loop
	// origins has, in order, where each value that has been read lies in the record.
	origins, reads, conceals []Path
	probes                   []probe
	// steps counts the nodes compiled, to price the body of a loop.
	steps int
	// folding evaluates the constant parts, under one cost limit for them all.
	folding Scope
	// fault is the first that was found. Compiling goes on after it, so that its steps need not check.
	fault error
}

// parse leaves CEL's macros as calls: expanded, map and filter would copy their
// list for each element.
func parse(source string) (*compiler, ast.Expr, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil, &setting.Error{Line: 1, Column: 1, Problem: "the expression is empty"}
	}
	cel, err := parser.NewParser(parser.EnablePrattParser(true))
	if err != nil {
		return nil, nil, err
	}
	confidential := strings.HasPrefix(source, Confidential)
	tree, faults := cel.Parse(common.NewTextSource(source))
	if all := faults.GetErrors(); len(all) > 0 {
		problem := all[0].Message
		if quote := strings.IndexAny(problem, `'"`); confidential && quote >= 0 {
			problem = problem[:quote] + "…"
		}
		return nil, nil, faultAt(all[0].Location, problem+syntaxHint(source, all[0].Location))
	}
	c := &compiler{source: []rune(source), info: tree.SourceInfo(), variables: variables(), functions: library(),
		confidential: confidential}
	return c, tree.Expr(), nil
}

// syntaxHint recognises the habits of SQL at the place of a syntax error.
func syntaxHint(source string, at common.Location) string {
	line, _ := common.NewTextSource(source).Snippet(at.Line())
	rest := []rune(line)
	rest = rest[min(max(at.Column(), 0), len(rest)):]
	for _, habit := range [][2]string{
		{"=", "== to compare"}, {">", "!= for <>"}, {"and ", "&& for AND"}, {"or ", "|| for OR"},
		{"is ", "== null or != null"}, {"like ", "matches(), contains() or startsWith()"},
		{"“", "straight quotes"}, {"‘", "straight quotes"},
	} {
		if strings.HasPrefix(strings.ToLower(string(rest)), habit[0]) {
			return "; CEL has " + habit[1]
		}
	}
	return ""
}

func faultAt(at common.Location, problem string) error {
	return &setting.Error{Line: max(at.Line(), 1), Column: max(at.Column(), 0) + 1, Problem: problem}
}

// failf notes a fault at e, and returns a node that is never evaluated.
func (c *compiler) failf(e ast.Expr, format string, args ...any) node {
	c.fault = cmp.Or(c.fault, faultAt(c.info.GetStartLocation(e.ID()), fmt.Sprintf(format, args...)))
	return node{kinds: anything}
}

// early turns the rejection of a constant, which every record would meet, into
// a fault of the expression.
func (c *compiler) early(e ast.Expr, err error) node {
	if c.confidential {
		err = conceal(err)
	}
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return c.failf(e, "%s", reject.Detail)
	}
	return c.failf(e, "%v", err)
}

// whole compiles an entire expression: the one place where a path gives what it
// finds untouched.
func (c *compiler) whole(e ast.Expr) (eval evaluator, plain bool) {
	if root, _ := unwind(e); root.Kind() != ast.IdentKind {
		return c.compile(e).eval, false
	}
	p := c.path(e)
	p.plain = true
	return p.find, !slices.ContainsFunc(p.steps, func(next step) bool { return next.key != nil })
}

// compile compiles a part of a computation, which never gives Absent or Unavailable.
func (c *compiler) compile(e ast.Expr) node {
	c.steps++
	if _, selections := unwind(e); len(selections) > 0 || e.Kind() == ast.IdentKind {
		return c.path(e).node()
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return c.fold(e, node{eval: func(*Scope) (*record.Value, error) { return c.literal(e) }})
	case ast.CallKind:
		return c.call(e)
	case ast.ListKind:
		return c.apply(e, "list", literalOf(arrays, buildArray), e.AsList().Elements())
	case ast.MapKind:
		var parts []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return c.apply(e, "object", literalOf(objects, buildObject), parts)
	}
	return c.failf(e, `messages cannot be built; write an object as {"name": value}`)
}

// typed compiles an operand of name that has to give one of want.
func (c *compiler) typed(e ast.Expr, name string, want kinds) node {
	n := c.compile(e)
	if n.kinds&want == 0 {
		return c.failf(e, "%s: %s", name, mismatch(want, n.kinds))
	}
	return n
}

// fold evaluates n now, if all its operands are constant.
func (c *compiler) fold(e ast.Expr, n node, operands ...node) node {
	if slices.ContainsFunc(operands, func(operand node) bool { return operand.constant == nil }) {
		return n
	}
	v, err := n.eval(&c.folding)
	if err != nil {
		return c.early(e, err)
	}
	return constant(*v)
}

func (c *compiler) literal(e ast.Expr) (*record.Value, error) {
	switch v := e.AsLiteral().(type) {
	case types.Bool:
		return boolean(bool(v)), nil
	case types.Int:
		return c.folding.intValue(int64(v)), nil
	case types.Uint:
		return c.folding.parseNumber(strconv.FormatUint(uint64(v), 10))
	case types.Double:
		return c.folding.parseNumber(c.digits(e, float64(v)))
	case types.String:
		return c.folding.textValue(record.String, string(v)), nil
	case types.Bytes:
		return c.folding.textValue(record.Bytes, string(v)), nil
	default:
		return null, nil
	}
}

var fractionPattern = regexp.MustCompile(`//.*|\d*\.?\d+(?:[eE][-+]?\d+)?`)

// digits returns a literal as it was typed, since the parser keeps only the
// nearest float. Signs and comments may stand between its position and its digits.
func (c *compiler) digits(e ast.Expr, parsed float64) string {
	span, _ := c.info.GetOffsetRange(e.ID())
	rest := string(c.source[span.Start:])
	for {
		match := fractionPattern.FindStringIndex(rest)
		digits := rest[match[0]:match[1]]
		switch {
		case strings.HasPrefix(digits, "//"):
			rest = rest[match[1]:]
		case math.Signbit(parsed):
			return "-" + digits
		default:
			return digits
		}
	}
}
