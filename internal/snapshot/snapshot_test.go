package snapshot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/snapshot"
	"github.com/lockstep/lockstep/offsets"
)

func TestOverlays(t *testing.T) {
	kinds := map[string]snapshot.Kind{
		"empties": snapshot.Empties, "first": snapshot.First, "middle": snapshot.Middle, "last": snapshot.Last,
		"change": snapshot.Change, "accepted": snapshot.Accepted,
	}
	// A sighting is a kind, partition/offset, the second, the place in the log, and the source table.
	for _, c := range []struct {
		name, seen string
		want       bool
	}{
		{"one snapshot", "first 0/0 1 5 a, middle 1/0 1 5 a, last 1/9 3 5 a, change 2/0 4 6 a", false},
		{"whose end lands first", "middle 1/0 1 5 a, last 1/9 3 5 a", false},
		{"or is stamped first", "middle 1/0 1 5 a, first 0/0 2 5 a", false},
		{"two tables on a topic", "first 0/0 1 5 a, last 0/4 2 5 a, first 0/5 3 5 b, last 0/9 4 5 b", false},
		{"one that begins again", "first 0/0 1 5 a, first 1/0 2 5 a", true},
		{"a single row twice", "last 0/0 1 5 a, last 1/0 2 5 a", true},
		{"a single row after an unfinished one", "first 0/0 1 5 a, last 1/0 2 6 a", true},
		{"a table that was empty at first", "change 0/0 1 5 a, last 1/0 2 6 a", true},
		{"a partition that was read by an older release", "first 0/7 1 5 a", true},
		{"a table that is emptied", "last 0/0 1 5 a, last 0/1 2 6 a, empties 0/2 3 7 a, last 0/3 3 7 a", false},
		{"accepted", "last 0/0 1 5 a, last 0/1 2 6 a, accepted 0/1 2 6 a", false},
		{"but not for good", "last 0/0 1 5 a, last 0/1 2 6 a, accepted 0/1 2 6 a, last 0/2 3 7 a", true},
	} {
		var sightings []snapshot.Sighting
		for text := range strings.SplitSeq(c.seen, ", ") {
			var kind string
			s, p := snapshot.Sighting{Table: "t"}, offsets.Partition{}
			if _, err := fmt.Sscanf(text, "%s %d/%d %d %d %s", &kind, &p.Number, &s.Offset, &s.Millis, &s.Place, &s.Source); err != nil {
				t.Fatal(err)
			}
			s.Kind, s.Millis = kinds[kind], 1000*s.Millis
			if s, ok := snapshot.Parse(p, s.Finding()); ok {
				sightings = append(sightings, s)
			}
		}
		if _, got := snapshot.Overlays(sightings)["t"]; got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
