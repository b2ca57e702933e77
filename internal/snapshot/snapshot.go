// Package snapshot tells, with no I/O, where a snapshot of Debezium's has come over a table's earlier rows.
//
// Such a snapshot does not say which rows have gone. Nor may it empty a table with a key: it can be of some rows only.
// Partitions are read in any order, so each stores what it has seen, and more of that never refutes a verdict on such a table.
package snapshot

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/offsets"
)

// Kind says what a record is to its table's snapshot. The kinds are stored, and in the order in which they are sent.
type Kind uint8

// The kinds.
const (
	// Empties is a first row that has emptied the table.
	Empties Kind = iota + 1
	First
	Middle
	// Last may also be the only row.
	Last
	// Change belongs to no whole snapshot.
	Change
	// Accepted is no record. It dismisses the snapshots up to its time.
	Accepted
)

// KindOf reads the source.snapshot of a change whose op is r.
func KindOf(marker string) Kind {
	switch {
	case marker == "incremental":
		return Change
	case strings.HasPrefix(marker, "first"):
		return First
	case strings.HasPrefix(marker, "last"):
		return Last
	}
	return Middle
}

// A Sighting is a record that begins or ends a snapshot of a table, or that begins its partition.
type Sighting struct {
	offsets.Partition `json:"-"`
	Offset            int64 `json:"offset"`
	Kind              Kind  `json:"kind"`
	// Table is the target, and Source the table that Debezium read.
	Table  string `json:"table"`
	Source string `json:"source"`
	// Millis is Kafka's time. Place is that in the source's log, which the rows of one snapshot share.
	Millis int64 `json:"millis"`
	Place  int64 `json:"place"`
}

// Prefix tells a sighting from the other findings of a partition.
const Prefix = "snapshot {"

// Finding returns the text that is stored.
func (s Sighting) Finding() string {
	text, _ := json.Marshal(s) // It has only strings and integers.
	return Prefix + string(text[1:])
}

// Parse reads a partition's finding.
func Parse(p offsets.Partition, finding string) (s Sighting, ok bool) {
	text, ok := strings.CutPrefix(finding, Prefix)
	s.Partition = p
	return s, ok && json.Unmarshal([]byte("{"+text), &s) == nil
}

// Overlays returns, for each table that may have rows which its source lacks, the latest sighting that shows it.
func Overlays(sightings []Sighting) map[string]Sighting {
	type origin struct{ table, source string }
	seenFromStart, accepted := map[offsets.Partition]bool{}, map[string]int64{}
	for _, s := range sightings {
		if s.Kind == Accepted {
			accepted[s.Table] = max(accepted[s.Table], s.Millis)
		} else if s.Offset == 0 {
			seenFromStart[s.Partition] = true
		}
	}
	overlays, earlier := map[string]Sighting{}, map[origin][]Sighting{}
	for _, s := range slices.SortedFunc(slices.Values(sightings), compare) {
		from := origin{s.Table, s.Source}
		switch s.Kind {
		case Empties:
			delete(overlays, s.Table)
			earlier[from] = nil
		case First, Last:
			followsUnseen := s.Kind == First && !seenFromStart[s.Partition]
			if until, found := accepted[s.Table]; (!found || s.Millis > until) && (followsUnseen || slices.ContainsFunc(earlier[from], s.covers)) {
				overlays[s.Table] = s
			}
		case Accepted:
			continue
		}
		earlier[from] = append(earlier[from], s)
	}
	return overlays
}

func compare(a, b Sighting) int {
	return cmp.Or(cmp.Compare(a.Millis, b.Millis), cmp.Compare(a.Kind, b.Kind), a.Compare(b.Partition), cmp.Compare(a.Offset, b.Offset))
}

// covers reports whether an earlier record is from before the snapshot that s begins or ends.
func (s Sighting) covers(earlier Sighting) bool {
	if earlier.Kind == s.Kind || earlier.Place < s.Place || earlier.Kind != Change && earlier.Place > s.Place {
		return true
	}
	// Brokers that stamp records themselves may put a snapshot's rows, and the changes after it, a little out of order.
	return earlier.Kind > s.Kind && s.Millis-earlier.Millis > mostSkew
}

// mostSkew is in milliseconds.
const mostSkew = 1000
