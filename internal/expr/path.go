package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// A path is a variable, or a computed value, and the selections made under it.
type path struct {
	root  node
	steps []step
	// text is the path as messages show it.
	text string
	// lenient finds nothing, and no fault, under a value that has no parts.
	lenient bool
	// plain gives Absent and Unavailable as they are, which a computation may not.
	plain bool
	// exact is as for a node.
	exact bool
}

// A step selects by a constant name, unless it has a key to evaluate.
type step struct {
	Field
	key evaluator
	// fixed is set if the key is a constant index.
	fixed bool
}

// unwind splits a.b[c] into a, and the selections from the innermost on.
func unwind(e ast.Expr) (root ast.Expr, selections []ast.Expr) {
	for {
		switch {
		case e.Kind() == ast.SelectKind:
			selections, e = append(selections, e), e.AsSelect().Operand()
		case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
			selections, e = append(selections, e), e.AsCall().Args()[0]
		default:
			slices.Reverse(selections)
			return e, selections
		}
	}
}

func (c *compiler) path(e ast.Expr) *path {
	root, selections := unwind(e)
	p := &path{text: "the value"}
	var within *loop
	if root.Kind() != ast.IdentKind {
		p.root = c.compile(root)
	} else {
		p.root, within = c.variable(root)
		if text, err := parser.Unparse(e, c.info); err == nil {
			p.text = text
		}
	}
	if len(selections) > 0 && p.root.kinds&(objects|arrays|documents) == 0 {
		c.failf(selections[0], "%s has no fields or elements", p.root.kinds)
	}
	p.steps = list.Map(selections, c.step)
	c.noteProbe(*p, selections)
	switch {
	case within != nil && within.over.exact:
		p.exact = c.noteOrigin(within.origins[0], p.steps)
	case within != nil:
		c.origins = append(c.origins, within.origins...)
	case root.Kind() == ast.IdentKind:
		p.exact = c.noteOrigin(Path{Variable: root.AsIdent()}, p.steps)
		c.reads = appendNew(c.reads, Path{Variable: root.AsIdent(), Fields: leadingFields(p.steps)})
		if root.AsIdent() == "headers" {
			p.skipHeaders()
		}
	}
	return p
}

// variable compiles a name, and returns the loop whose element it is, if any.
func (c *compiler) variable(e ast.Expr) (node, *loop) {
	name := e.AsIdent()
	for slot, l := range slices.Backward(c.loops) {
		if l.element == name {
			return node{kinds: anything, eval: func(s *Scope) (*record.Value, error) { return s.locals[slot], nil }}, l
		}
	}
	if n, ok := c.variables[name]; ok {
		return n, nil
	}
	locals := list.Map(c.loops, func(l *loop) string { return l.element })
	names := slices.Concat(locals, slices.Sorted(maps.Keys(c.variables)), []string{"true", "false", "null"})
	// Any short word is within two letters of key or op.
	names = slices.DeleteFunc(names, func(known string) bool { return len(known) <= 3 && !strings.EqualFold(known, name) })
	return c.failf(e, `unknown variable %s: a field is written value.%[1]s, and a text "%[1]s" (in YAML, '"%[1]s"')%s`,
		name, setting.Suggest(name, names)), nil
}

func (c *compiler) step(selection ast.Expr) step {
	c.steps++
	if selection.Kind() == ast.SelectKind {
		return step{Field: Field{Name: selection.AsSelect().FieldName()}}
	}
	key := c.typed(selection.AsCall().Args()[1], "[]", texts|numbers)
	if key.constant != nil && key.constant.Kind == record.String {
		return step{Field: Field{Name: key.constant.Text, Exact: true}}
	}
	return step{key: key.eval, fixed: key.constant != nil}
}

// noteOrigin notes where steps lead from a path, through the elements of arrays, and reports whether that is known to the end.
func (c *compiler) noteOrigin(from Path, steps []step) (exact bool) {
	steps = slices.DeleteFunc(slices.Clone(steps), func(next step) bool { return next.fixed })
	fields := leadingFields(steps)
	c.origins = append(c.origins, Path{Variable: from.Variable, Fields: slices.Concat(from.Fields, fields)})
	return len(fields) == len(steps)
}

// leadingFields returns the names up to the first step that has a key.
func leadingFields(steps []step) (fields []Field) {
	for _, next := range steps {
		if next.key != nil {
			break
		}
		fields = append(fields, next.Field)
	}
	return fields
}

func appendNew(paths []Path, more ...Path) []Path {
	for _, next := range more {
		if !slices.ContainsFunc(paths, func(p Path) bool { return p.Variable == next.Variable && slices.Equal(p.Fields, next.Fields) }) {
			paths = append(paths, next)
		}
	}
	return paths
}

// skipHeaders reads one header without building the object of them all.
func (p *path) skipHeaders() {
	if len(p.steps) == 0 || p.steps[0].key != nil {
		return
	}
	field := p.steps[0].Field
	p.root = node{kinds: texts | binaries, eval: func(s *Scope) (*record.Value, error) { return s.selectHeader(field) }}
	p.steps = p.steps[1:]
}

func (p *path) node() node {
	n := node{eval: p.find, kinds: p.root.kinds, exact: p.exact}
	if len(p.steps) > 0 {
		n.kinds = anything
	}
	return n
}

// find returns what is at the path. A part of an unavailable value is unavailable too.
func (p *path) find(s *Scope) (*record.Value, error) {
	at, err := p.root.eval(s)
	for i := 0; i < len(p.steps) && at != nil; i++ {
		if next := &p.steps[i]; at.Kind == record.Object && next.key == nil {
			members := at.Items
			if at = s.member(members, next.Name); at == nil {
				at, err = next.alikeIn(members)
			}
		} else if at.Kind != record.Unavailable {
			at, err = p.descend(s, at, next)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case at == nil || at.Kind == record.Absent:
		if p.plain {
			return absent, nil
		}
		return null, nil
	case at.Kind == record.Unavailable && !p.plain:
		return nil, unavailable(p.text)
	}
	return at, nil
}

// descend takes any step. It returns nil if nothing is there.
func (p *path) descend(s *Scope, from *record.Value, next *step) (_ *record.Value, err error) {
	key := &record.Value{Kind: record.String, Text: next.Name}
	if next.key != nil {
		if key, err = next.key(s); err != nil {
			return nil, err
		}
	}
	if from.Kind == record.JSON {
		if from, err = s.parseJSON(from.Text); err != nil {
			return nil, rejects.Within(p.text, err)
		}
	}
	switch from.Kind {
	case record.Absent, record.Null:
		return nil, nil
	case record.Object:
		if next.key == nil {
			return next.In(from.Items)
		}
		if name, ok := memberName(key); ok {
			return s.member(from.Items, name), nil
		}
	case record.Array:
		if index, ok := smallInteger(key); ok {
			return element(from.Items, index), nil
		}
	}
	switch {
	case p.lenient, key.Kind == record.Null:
		return nil, nil
	case from.Kind == record.String && looksLikeDocument(from.Text):
		return nil, rejectf("%s: a string has no fields or elements; open the JSON in it with from_json()", p.text)
	case key.Kind == record.String:
		return nil, rejectf("%s: %s has no field %s; test for it with has()", p.text, from.Kind, rejects.Excerpt(key.Text))
	}
	return nil, rejectf("%s: %s cannot be indexed by %s", p.text, from.Kind, key.Kind)
}

func looksLikeDocument(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// element counts a negative index from the end.
func element(elements []record.Value, index int64) *record.Value {
	if index < 0 {
		index += int64(len(elements))
	}
	if index < 0 || index >= int64(len(elements)) {
		return nil
	}
	return &elements[index]
}

// memberName returns the name that key stands for. As in JSON, an integer
// stands for its digits.
func memberName(key *record.Value) (name string, ok bool) {
	if n, ok := smallInteger(key); ok {
		return strconv.FormatInt(n, 10), true
	}
	return key.Text, key.Kind == record.String
}

func (s *Scope) member(members []record.Value, name string) *record.Value {
	s.spent += len(members)
	for i := range members {
		if members[i].Name == name {
			return &members[i]
		}
	}
	return nil
}
