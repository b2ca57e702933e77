//go:build long && linux

package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestMemoryOfHeavyBacklogs(t *testing.T) {
	const appends, upserts = "{name: t}", "{name: t, mode: upsert}"
	for name, backlog := range map[string]heavyBacklog{
		"large records":         {4, 3000, 500_000, "none", 0, appends, 256},
		"compressed 100 times":  {32, 100_000, 10_000, "zstd", 100, appends, 356},
		"compressed 1000 times": {32, 100_000, 10_000, "zstd", 0, appends, 400},
		"on many partitions":    {256, 100_000, 10_000, "zstd", 0, appends, 400},
		"compressed 6000 times": {4, 4000, 900_000, "zstd", 0, appends, 400},
		"45 MB appended":        {1, 8, 45_000_000, "none", 0, appends, 400},
		"45 MB on each worker":  {2, 8, 45_000_000, "none", 0, appends, 400},
		"45 MB upserted":        {1, 8, 45_000_000, "none", 0, upserts, 400},
	} {
		t.Run(name, backlog.check)
	}
}

func TestMemoryOfRecordsWhoseRowsNearTheLimit(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (n int PRIMARY KEY, raw text)`)
	env.Topic(1).Send(repeatedItems(0, 3000), repeatedItems(3000, 3000))
	lockstep := env.Run("tables: [{name: t, mode: upsert, each: value.items, columns: {n: item, raw: value}}]")
	env.DB.Await(`SELECT count(*) FROM t`, "6000")
	expectPeak(t, lockstep, 400)
}
