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

// The bounds on what a matcher remembers. Other fields are looked up each time.
const (
	rememberedFields = 2048
	rememberedLength = 128
)

// A matcher finds the role of each field. Records tend to repeat the order of
// their fields, so it remembers which field was last at each position.
type matcher struct {
	entry         *entry
	exact, folded map[string]role
	last          []position
	buffer        []byte
}

type position struct {
	// name is a copy: the field's own would keep its whole record in memory.
	name []byte
	role role
}

func newMatcher(e *entry) matcher {
	return matcher{entry: e, exact: map[string]role{}, folded: map[string]role{}}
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

// role returns the role of an object's field at index i.
func (m *matcher) role(i int, field string) role {
	if i < len(m.last) && string(m.last[i].name) == field {
		return m.last[i].role
	}
	return m.learn(i, field)
}

func (m *matcher) learn(i int, field string) role {
	r := m.lookUp(field)
	if i < rememberedFields && len(field) <= rememberedLength {
		for i >= len(m.last) {
			m.last = append(m.last, position{role: m.lookUp("")})
		}
		m.last[i] = position{name: append(m.last[i].name[:0], field...), role: r}
	}
	return r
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
	if len(folded) <= rememberedLength {
		m.buffer = folded
	}
	return folded
}
