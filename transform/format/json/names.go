package json

import (
	"slices"

	"github.com/lockstep/lockstep/record"
)

// fewNames is the most members that are compared in pairs.
const fewNames = 128

// repeatedName returns a name that two of an object's members have.
func repeatedName(members []record.Value) (name string, found bool) {
	if len(members) > fewNames {
		return repeatedAmongMany(members)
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

func repeatedAmongMany(members []record.Value) (name string, found bool) {
	names := make([]string, len(members))
	for i := range members {
		names[i] = members[i].Name
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return names[i], true
		}
	}
	return "", false
}
