package mapping

import (
	"regexp"
	"slices"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/record"
)

// A secret is a part of a record that a redacted dead letter must not keep.
type secret struct {
	// root is a variable, or names the result of a from or an each that computes.
	root   string
	fields []string
	// carrier is set on what such a computation reads. It holds a secret
	// somewhere, so is left out whole, but the rest of it is no secret.
	carrier bool
}

// secrets lists what the entry excludes, masks or hashes.
func (e *entry) secrets() (secrets []secret) {
	for _, field := range e.spec.Exclude {
		secrets = e.appendSecret(secrets, slices.Concat(e.object, place{{Name: field}}), false)
	}
	for _, f := range e.formulas() {
		for _, path := range f.conceals {
			secrets = e.appendSecret(secrets, e.placeOf(path), false)
		}
	}
	return secrets
}

func (e *entry) appendSecret(secrets []secret, at place, carrier bool) []secret {
	s := secret{root: at[0].Name, carrier: carrier}
	if s.root == "before" {
		s.root = "value" // They are two states of one row.
	}
	for _, field := range at[1:] {
		if field != anElement {
			s.fields = append(s.fields, field.Name)
		}
	}
	for _, f := range []*formula{e.from, e.each} {
		if f != nil && !f.Plain() && e.rootOf(f) == s.root {
			for _, path := range f.reads {
				secrets = e.appendSecret(secrets, e.placeOf(path), true)
			}
		}
	}
	return append(secrets, s)
}

// rootOf returns the root of the secrets in what a from or an each computes.
func (e *entry) rootOf(f *formula) string { return e.placeOfFormula(f, f.source)[0].Name }

// HasSecrets reports whether any entry excludes, masks or hashes something.
func (p *Program) HasSecrets() bool {
	return slices.ContainsFunc(p.entries, func(e *entry) bool { return len(e.secrets()) > 0 })
}

// digestPattern matches enough of a hash to stand for one text alone, which a mask never does.
var digestPattern = regexp.MustCompile(`[0-9a-fA-F]{16}`)

// Digests returns what the expressions that hash a field make of text, as a redacted dead letter would show it.
func (p *Program) Digests(text string) (digests []string) {
	for _, e := range p.entries {
		for _, f := range e.formulas() {
			if len(f.conceals) == 0 {
				continue
			}
			v := record.StringValue(text)
			for _, field := range slices.Backward(f.conceals[0].Fields) {
				v = record.ObjectValue(v.Named(field.Name))
			}
			result, err := f.Eval(&expr.Scope{Record: &record.Record{}, Value: v, Key: v, Item: v, Before: v})
			if err == nil && result.Kind == record.String && digestPattern.MatchString(result.Text) {
				digests = append(digests, result.Text)
			}
		}
	}
	return digests
}

// excludesWithin reports whether f copies fields that exclude lists: it is the
// entry's object, as it is or was, or something around that.
func (e *entry) excludesWithin(f *formula) (toObject place, copies bool) {
	if len(e.excluded) == 0 || !f.Plain() {
		return nil, false
	}
	at := e.placeOf(f.reads[0])
	if at[0].Name == "before" {
		at[0].Name = "value"
	}
	if !at.contains(e.object) {
		return nil, false
	}
	return e.object[len(at):], true
}

// withoutExcluded copies v, without the excluded fields of the objects that path leads to.
func (m *matcher) withoutExcluded(v record.Value, path place) record.Value {
	if v.Kind == record.JSON {
		// One that cannot be parsed has no fields, and the row is rejected for that.
		if document, err := json.Parse(v.Text); err == nil {
			v = document.Named(v.Name)
		}
	}
	if v.Kind != record.Object && v.Kind != record.Array {
		return v
	}
	v.Text, v.Items = "", slices.Clone(v.Items)
	if len(path) == 0 {
		excluded := func(field record.Value) bool { return v.Kind == record.Object && m.excludes(field.Name) }
		v.Items = slices.DeleteFunc(v.Items, excluded)
		return v
	}
	for i, part := range v.Items {
		if path[0] == anElement || path[0].Matches(part.Name) {
			v.Items[i] = m.withoutExcluded(part, path[1:])
		}
	}
	return v
}
