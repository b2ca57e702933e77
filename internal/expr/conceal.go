package expr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"github.com/lockstep/lockstep/record"
)

var (
	concealers = []string{"mask", "sha256", "hmac_sha256"}
	loopMacros = []string{"all", "exists", "exists_one", "map", "filter"}
)

// Concealed lists what an expression that compiles puts through a mask or a
// hash. A path that meets an array goes on in each of its elements.
func Concealed(source string) []Path {
	_, tree, err := parse(source)
	if err != nil {
		return nil
	}
	return origins{}.paths(tree, false)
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

// An origin is what a value is made of. If exact, the value is its only path.
type origin struct {
	paths []Path
	exact bool
}

// origins has the origin of each variable of the enclosing loops.
type origins map[string]origin

// paths returns what e conceals, or with all set whatever it reads.
func (o origins) paths(e ast.Expr, all bool) (paths []Path) {
	root, selections := unwind(e)
	for _, selection := range selections {
		if selection.Kind() == ast.CallKind {
			paths = append(paths, o.paths(selection.AsCall().Args()[1], all)...)
		}
	}
	var parts []ast.Expr
	switch root.Kind() {
	case ast.IdentKind:
		if all {
			paths = append(paths, o.of(e).paths...)
		}
	case ast.ListKind:
		parts = root.AsList().Elements()
	case ast.MapKind:
		for _, entry := range root.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.CallKind:
		call := root.AsCall()
		if parts = call.Args(); call.IsMemberFunction() {
			parts = slices.Concat([]ast.Expr{call.Target()}, parts)
		}
		all = all || slices.Contains(concealers, call.FunctionName())
		if slices.Contains(loopMacros, call.FunctionName()) {
			paths = append(paths, o.paths(parts[0], all)...)
			element := o.of(parts[0])
			o = maps.Clone(o)
			o[parts[1].AsIdent()], parts = element, parts[2:]
		}
	default:
	}
	for _, part := range parts {
		paths = append(paths, o.paths(part, all)...)
	}
	return paths
}

func (o origins) of(e ast.Expr) origin {
	root, selections := unwind(e)
	if root.Kind() != ast.IdentKind {
		return origin{paths: o.paths(e, true)}
	}
	from, isLocal := o[root.AsIdent()]
	if !isLocal {
		from = origin{paths: []Path{{Variable: root.AsIdent()}}, exact: true}
	}
	if !from.exact {
		return from
	}
	path := Path{Variable: from.paths[0].Variable, Fields: slices.Clone(from.paths[0].Fields)}
	for _, selection := range selections {
		if selection.Kind() == ast.SelectKind {
			path.Fields = append(path.Fields, Field{Name: selection.AsSelect().FieldName()})
			continue
		}
		switch index := selection.AsCall().Args()[1].AsLiteral().(type) {
		case types.String:
			path.Fields = append(path.Fields, Field{Name: string(index), Exact: true})
		case types.Int:
		default:
			return origin{paths: []Path{path}}
		}
	}
	return origin{paths: []Path{path}, exact: true}
}
