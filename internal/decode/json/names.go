package json

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/lockstep/lockstep/record"
)

// fewNames is the most members that are compared in pairs.
const fewNames = 48

var seed = maphash.MakeSeed()

// A nameSet finds repeated names without allocating.
type nameSet struct {
	// slots is a hash table of members, counted from 1.
	slots []int32
}

// repeated returns a name that two of an object's members have.
func (s *nameSet) repeated(members []record.Value) (name string, found bool) {
	if len(members) > fewNames {
		return s.repeatedAmongMany(members)
	}
	// A name whose bit is still clear is new, which spares most comparisons.
	var seen [4]uint64
	for i := range members {
		name := members[i].Name
		var hash uint8
		if n := len(name); n > 0 {
			hash = uint8(n*37) + name[0]*11 + name[n/2]*5 + name[n-1]
		}
		word, bit := &seen[hash/64], uint64(1)<<(hash%64)
		if *word&bit != 0 {
			for j := range i {
				if members[j].Name == name {
					return name, true
				}
			}
		}
		*word |= bit
	}
	return "", false
}

func (s *nameSet) repeatedAmongMany(members []record.Value) (name string, found bool) {
	size := 2 << bits.Len(uint(len(members)))
	s.slots = slices.Grow(s.slots[:0], size)[:size]
	clear(s.slots)
	for i := range members {
		name := members[i].Name
		at := int(maphash.String(seed, name)) & (size - 1)
		for ; s.slots[at] != 0; at = (at + 1) & (size - 1) {
			if members[s.slots[at]-1].Name == name {
				return name, true
			}
		}
		s.slots[at] = int32(i + 1)
	}
	return "", false
}
