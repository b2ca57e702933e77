package gate

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostGrowths bounds the waits of a topic whose partitions were only filled one after another.
	mostGrowths = 16
	// longestLead is how many milliseconds a topic may have grown before a new partition got its first record.
	longestLead = 1 << 18
)

// NoRecord stands for the time of a partition's first record if it has none.
const NoRecord = math.MaxInt64

// Cuts are the times, in milliseconds and in order, that no partition of a topic passes before all have reached them.
type Cuts []int64

// FindCuts returns them from the time of each partition's first record. The topic is known
// to have had some partitions before its first record.
//
// Kafka does not say when a topic grew, so each first record of all the partitions from some number on is a cut.
// Keys move between the old partitions a little earlier, so more cuts lead up to it, each four times as close.
func FindCuts(firsts []int64, had int) (cuts Cuts) {
	type growth struct{ after, at int64 }
	var growths []growth
	earliest := int64(NoRecord)
	for n := len(firsts) - 1; n >= 0; n-- {
		if firsts[n] < earliest {
			if earliest != NoRecord && n+1 >= had {
				growths = append(growths, growth{firsts[n], earliest})
			}
			earliest = firsts[n]
		}
	}
	slices.SortStableFunc(growths, func(a, b growth) int { return cmp.Compare(b.at-b.after, a.at-a.after) })
	for _, g := range growths[:min(len(growths), mostGrowths)] {
		cuts = append(cuts, g.at)
		for lead := int64(1); lead <= longestLead && g.at-lead > g.after; lead *= 4 {
			cuts = append(cuts, g.at-lead)
		}
	}
	slices.Sort(cuts)
	return cuts
}

// After returns those later than a time.
func (c Cuts) After(millis int64) Cuts {
	i, found := slices.BinarySearch(c, millis)
	if found {
		i++
	}
	return c[i:]
}

// Last returns the latest that is not after a time. There must be one.
func (c Cuts) Last(millis int64) int64 { return c[len(c)-len(c.After(millis))-1] }
