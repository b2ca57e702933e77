package transform

import (
	"slices"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/txsink/table"
)

// A role is what a field is to a table: the index of its column, or one of these.
type role int

const (
	// knownField has no column to fill, and needs none.
	knownField role = -1 - iota
	unknownField
	// respelledField is unknown unless a path that spells it otherwise finds it,
	// which depends on the fields beside it.
	respelledField
	// ambiguousField matches several columns, and none exactly.
	ambiguousField
)

// A matcher finds the role of each field.
type matcher struct {
	entry         *entry
	exact, folded map[string]role
	known         roleCache
	buffer        []byte
}

func newMatcher(e *entry) matcher {
	return matcher{entry: e, exact: map[string]role{}, folded: map[string]role{}, known: roleCache{slots: make([]cachedRole, fewestSlots)}}
}

// add gives r to the fields that match a column.
func (m *matcher) add(column string, r role) {
	m.exact[column] = r
	folded := table.Fold(column)
	if _, taken := m.folded[folded]; taken {
		r = ambiguousField
	}
	m.folded[folded] = r
}

func (m *matcher) lookUp(field string) role {
	if m.excludes(field) {
		return knownField
	}
	if r, ok := m.exact[field]; ok {
		return r
	}
	r, ok := m.folded[string(m.fold(field))]
	switch {
	case ok && r != ambiguousField:
		return r
	case slices.ContainsFunc(m.entry.read, func(f expr.Field) bool { return f.Name == field }):
		return knownField
	case ok:
		return ambiguousField
	case slices.ContainsFunc(m.entry.read, func(f expr.Field) bool { return f.Matches(field) }):
		return respelledField
	}
	return unknownField
}

func (m *matcher) excludes(field string) bool {
	return len(m.entry.excluded) > 0 && m.entry.excluded[string(m.fold(field))]
}

// fold folds field into a buffer, which lasts until the next call.
func (m *matcher) fold(field string) []byte {
	folded := table.AppendFolded(m.buffer[:0], field)
	if len(folded) <= longestCachedName {
		m.buffer = folded
	}
	return folded
}
