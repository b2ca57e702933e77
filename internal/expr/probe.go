package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/parser"

	"github.com/lockstep/lockstep/record"
)

// A probe tries one path of an expression, apart from the rest.
type probe struct {
	path path
	// loops are those around the path, outermost first.
	loops []*loop
}

// noteProbe keeps p up to its last constant name, which selections[i] spells.
func (c *compiler) noteProbe(p path, selections []ast.Expr) {
	for i, last := range slices.Backward(p.steps) {
		if last.key != nil {
			continue
		}
		if text, err := parser.Unparse(selections[i], c.info); err == nil {
			if c.confidential {
				text = withoutQuotations(text)
			}
			p.text, p.steps, p.plain, p.lenient = text, p.steps[:i+1], true, true
			c.probes = append(c.probes, probe{path: p, loops: slices.Clone(c.loops)})
		}
		return
	}
}

// Probe notes in found, by its text, whether each path that names a field has
// found one in this scope or an earlier. It leaves out a path that cannot be
// tried, such as one in a loop over nothing.
func (e *Expr) Probe(s *Scope, found map[string]bool) {
	for i := range e.probes {
		s.spent, s.results = 0, s.results[:0]
		e.probes[i].try(s, e.probes[i].loops, found)
	}
}

func (p *probe) try(s *Scope, loops []*loop, found map[string]bool) {
	if len(loops) == 0 {
		if v, err := p.path.find(s); err == nil && v.Kind != record.Unavailable {
			found[p.path.text] = found[p.path.text] || v.Kind != record.Absent
		}
		return
	}
	over, err := loops[0].over.eval(s)
	if err != nil {
		return
	}
	held := len(s.results)
	for i := range over.Items {
		if found[p.path.text] || loops[0].turn(s, over, i, held) != nil {
			return
		}
		p.try(s, loops[1:], found)
	}
}
