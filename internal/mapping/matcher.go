package mapping

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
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
	// lastNames and lastRoles are those of the last object. They keep no other record in memory.
	lastNames []string
	lastRoles []role
}

func newMatcher(e *entry) matcher {
	return matcher{entry: e, exact: map[string]role{}, folded: map[string]role{}, known: roleCache{slots: make([]cachedRole, fewestSlots)}}
}

// add gives r to the fields that match a column.
func (m *matcher) add(column string, r role) {
	m.exact[column] = r
	folded := sqlname.Fold(column)
	if _, taken := m.folded[folded]; taken {
		r = ambiguousField
	}
	m.folded[folded] = r
}

// roles returns the role of each of an object's fields, in a slice that lasts until the next call.
// Decoders give the very same strings as the names of one record after another, so most need no look at their text.
func (m *matcher) roles(fields []record.Value) []role {
	same := 0
	for names := m.lastNames; same < min(len(names), len(fields)) && identical(names[same], fields[same].Name); {
		same++
	}
	if same < len(fields) || same < len(m.lastNames) {
		clear(m.lastNames[same:])
		m.lastNames, m.lastRoles = m.lastNames[:same], m.lastRoles[:same]
		if cap(m.lastNames) > mostSlots {
			m.lastNames, m.lastRoles = slices.Clone(m.lastNames), slices.Clone(m.lastRoles)
		}
		for i := same; i < len(fields); i++ {
			m.lastNames, m.lastRoles = append(m.lastNames, fields[i].Name), append(m.lastRoles, m.role(fields[i].Name))
		}
	}
	return m.lastRoles
}

func identical(a, b string) bool {
	return len(a) == len(b) && unsafe.StringData(a) == unsafe.StringData(b)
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
	folded := sqlname.AppendFolded(m.buffer[:0], field)
	if len(folded) <= longestCachedName {
		m.buffer = folded
	}
	return folded
}

// The bounds on what a roleCache holds. Longer names are looked up each time.
const fewestSlots, mostSlots, longestCachedName = 32, 8192, 128

// A roleCache is a hash table of the fields met so far. It is asked about every
// field of every record, and answers in a third of the time that a map takes.
type roleCache struct {
	slots []cachedRole
	used  int
}

type cachedRole struct {
	// name is a copy: the field's own would keep its whole record in memory. It is empty in a free slot.
	name string
	hash uint64
	role role
}

// role is lookUp, remembered.
func (m *matcher) role(field string) role {
	// The hash differs for any two names of one length, if that is at most 8.
	var hash uint64
	const odd = 0x9e3779b97f4a7c15
	switch n := len(field); {
	case n >= 8:
		for at := 0; at+8 < n; at += 8 {
			hash = bits.RotateLeft64((hash^binary.LittleEndian.Uint64([]byte(field[at:at+8])))*odd, 32)
		}
		hash ^= binary.LittleEndian.Uint64([]byte(field[n-8:]))
	case n >= 4:
		hash = uint64(binary.LittleEndian.Uint32([]byte(field[:4])))<<32 | uint64(binary.LittleEndian.Uint32([]byte(field[n-4:])))
	case n > 0:
		hash = uint64(field[0])<<16 | uint64(field[n/2])<<8 | uint64(field[n-1])
	}
	hash = (hash ^ hash>>32) * odd

	slots := m.known.slots
	for at := hash >> 40; ; at++ {
		slot := &slots[at&uint64(len(slots)-1)]
		if slot.name == "" {
			return m.remember(slot, field, hash)
		}
		if slot.hash == hash && len(slot.name) == len(field) && (len(field) <= 8 || slot.name == field) {
			return slot.role
		}
	}
}

func (m *matcher) remember(free *cachedRole, field string, hash uint64) role {
	r, c := m.lookUp(field), &m.known
	switch {
	case field == "", len(field) > longestCachedName:
	case c.used < len(c.slots)/4:
		*free = cachedRole{strings.Clone(field), hash, r}
		c.used++
	case len(c.slots) < mostSlots:
		*c = roleCache{slots: make([]cachedRole, 4*len(c.slots))}
	default:
		clear(c.slots)
		c.used = 0
	}
	return r
}
