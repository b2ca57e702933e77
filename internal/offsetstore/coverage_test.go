package offsetstore_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/offsetstore"
)

// A random history of claims, reads, moves back and fills, beside a list of the offsets that each table was given.
func TestCoverageSpansEveryRecordThatATableHasMissed(t *testing.T) {
	all := []offsetstore.Feed{{Table: "first"}, {Table: "second"}, {Table: "late", Late: true}}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		row, given := &offsetstore.CoverageRow{Log: "log"}, map[string]map[int64]bool{"first": {}, "second": {}, "late": {}}
		give := func(feeds []offsetstore.Feed, from, to int64) {
			for _, feed := range feeds {
				for offset := from; offset < to; offset++ {
					given[feed.Table][offset] = true
				}
			}
		}
		read := func(feeds []offsetstore.Feed) {
			to := row.Offset + random.Int64N(4)
			give(feeds, row.Offset, to)
			row.Offset, row.Read = to, row.Read || to > 0
		}
		owner := all[:2]
		row.Claim(owner)
		wentBack := false
		for range 8 {
			switch random.IntN(6) {
			case 0:
				row.Offset, wentBack = random.Int64N(row.Offset+1), true
				row.CoveredTo = row.Offset
			case 1:
				feed := random.IntN(len(all))
				row.Fill(all, all[feed:feed+1], all[feed].Table)
				give(all[feed:feed+1], 0, row.Offset)
			case 2:
				if len(owner) >= 2 && slices.Equal(owner[:2], all[:2]) {
					read(all[:2]) // As an older release does.
				}
			default:
				owner = slices.DeleteFunc(slices.Clone(all), func(offsetstore.Feed) bool { return random.IntN(3) == 0 })
			}
			row.Claim(owner)
			read(owner)
			row.CoveredTo = row.Offset
		}
		row.Claim(all)
		for table, fed := range row.Coverage.Tables {
			var lacks []int64
			for offset := range row.Offset {
				if !given[table][offset] {
					lacks = append(lacks, offset)
				}
			}
			switch missed := fed.Missed; {
			case len(lacks) > 0 && (missed == nil || missed.From > lacks[0] || missed.To <= slices.Max(lacks)):
				t.Fatalf("seed %d: %s lacks %v, and its gap is %+v", seed, table, lacks, missed)
			case len(lacks) == 0 && missed != nil && !wentBack:
				t.Fatalf("seed %d: %s lacks nothing, and its gap is %+v", seed, table, missed)
			}
		}
	}
}

func TestAMoveToAnotherLogKeepsAGap(t *testing.T) {
	both := []offsetstore.Feed{{Table: "first"}, {Table: "late", Late: true}}
	row := &offsetstore.CoverageRow{Log: "old", Offset: 5, Read: true}
	row.Claim(both)
	row.Log, row.Offset, row.CoveredTo = "new", 0, 0
	row.Claim(both)
	if tables := row.Coverage.Tables; tables["first"].Missed != nil || tables["late"].Missed == nil {
		t.Errorf("the gaps are %+v and %+v", tables["first"].Missed, tables["late"].Missed)
	}
}
