package gate

import "slices"

// Ties are the rows, each as a hash, that a record writes, and those that it refers to and that are not stored.
type Ties struct{ Brings, Needs []uint64 }

// A Turn is a record's place in a batch.
type Turn struct {
	Record int
	// Doubtful is set if its parent may well be missing then, and Coming if another partition has that.
	Doubtful, Coming bool
}

// Interleave orders the records of some partitions so that parents come before their children. Each of lines has
// one partition's records, which keep their order. Those from a missing parent on come after all the others.
func Interleave(lines [][]int, ties []Ties) (turns []Turn) {
	lines = slices.Clone(lines)
	written := map[uint64]bool{}
	isReady := func(record int) bool {
		return !slices.ContainsFunc(ties[record].Needs, func(row uint64) bool {
			return !written[row] && !slices.Contains(ties[record].Brings, row)
		})
	}
	take := func(record int) {
		turns = append(turns, Turn{Record: record})
		for _, row := range ties[record].Brings {
			written[row] = true
		}
	}
	for before := -1; before < len(turns); {
		before = len(turns)
		for n := range lines {
			for len(lines[n]) > 0 && isReady(lines[n][0]) {
				take(lines[n][0])
				lines[n] = lines[n][1:]
			}
		}
	}

	bringer := map[uint64]int{}
	for n, line := range lines {
		for _, record := range line {
			for _, row := range ties[record].Brings {
				bringer[row] = n
			}
		}
	}
	for n, line := range lines {
		isElsewhere := func(row uint64) bool {
			other, found := bringer[row]
			return found && other != n
		}
		for i, record := range line {
			// The first is doubtful even so, as the lines before may stop short of its parent.
			if i > 0 && isReady(record) {
				take(record)
			} else {
				turns = append(turns, Turn{record, true, slices.ContainsFunc(ties[record].Needs, isElsewhere)})
			}
		}
	}
	return turns
}
