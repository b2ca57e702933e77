package txsink_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random scenario")
	scenarios = flag.Uint64("scenarios", 60, "how many random scenarios to run")
)

// TestBatchingIsInvisible writes random records into random tables three ways:
// with plain SQL row by row, in batches of one, and in batches of random sizes.
func TestBatchingIsInvisible(t *testing.T) {
	db := postgres.New(t)
	merged := 0
	for seed := *firstSeed; seed < *firstSeed+*scenarios && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			db := postgres.Connect(t, db.URL)
			random := rand.New(rand.NewPCG(seed, 0))
			s := newScenario(random)
			defer func() {
				if t.Failed() {
					t.Log(s)
				}
			}()

			s.create(db)
			rejected := s.applyRowByRow(t, db)
			want := s.dump(db)

			for _, largest := range []int{1, 8, len(s.records)} {
				s.create(db)
				b := newBench(t, db, s.specs()...)
				for rest := s.messages(); len(rest) > 0; {
					size := min(len(rest), largest-random.IntN(largest)/2)
					b.write(rest[:size]...)
					rest = rest[size:]
				}
				if got := s.dump(db); !slices.Equal(got, want) {
					t.Fatalf("with batches of up to %d the tables have %q, and row by row %q; rejected are %v, and row by row %v",
						largest, without(got, want), without(want, got), b.letters(), rejected)
				}
				letters := db.Rows(`SELECT "offset" FROM kafka_dead_letters WHERE consumer_group = $1`, b.Sink.Store.Group)
				for _, offset := range letters {
					if !slices.Contains(rejected, offset) {
						t.Fatalf("with batches of up to %d, record %s is rejected, and not row by row: %v", largest, offset, b.letters())
					}
				}
				// Only a record that a later one overwrites may escape its constraints.
				for _, offset := range rejected {
					if !slices.Contains(letters, offset) && !s.mayAlsoBeSkipped(offset) {
						if merged++; largest == 1 || !s.isOverwritten(offset) {
							t.Fatalf("with batches of up to %d, record %s is not rejected", largest, offset)
						}
					}
				}
			}
		})
	}
	t.Logf("%d bad records were overwritten within their batch", merged)
}

// dump returns the tables' contents. A serial shows as its rank, since gaps may differ.
func (s *scenario) dump(db *postgres.DB) (lines []string) {
	for _, table := range s.tables {
		rank := "0"
		if table.serial && table.ranksKeepOrder() {
			rank = "rank() OVER (ORDER BY seq)"
		}
		lines = append(lines, db.Rows(`SELECT tableoid::regclass, k, a, b, u, r, ver, `+rank+` FROM `+table.name+` ORDER BY k`)...)
	}
	return append(lines, db.Rows(`SELECT rank() OVER (ORDER BY seq), what FROM audit ORDER BY seq`)...)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
