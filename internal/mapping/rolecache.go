package mapping

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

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
