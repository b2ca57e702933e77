//go:build long

package cdc

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

var seed = flag.Uint64("seed", 1, "the seed of the random workload")

const (
	kills = 6
	// arrivals has no key, so that a record that is applied twice shows.
	arrivalsTable = `CREATE TABLE arrivals (topic text, part int, place bigint, op text, moved boolean)`
	arrivalsEntry = `  - {name: arrivals, mode: insert, on_truncate: skip, fields: none,
     columns: {topic: topic, part: partition, place: offset, op: op, moved: '"__debezium.oldkey" in headers'}}`
)

func TestMirrorEqualsItsSourceThroughKills(t *testing.T) {
	src := newSource(t)
	for _, table := range tables {
		src.add(table.name, table.definition(), table.partitions)
		if table.fullIdentity {
			src.Exec(`ALTER TABLE ` + table.name + ` REPLICA IDENTITY FULL`)
		}
	}
	existing, created := src.target(t), src.target(t)
	for _, table := range tables {
		existing.DB.Exec(fmt.Sprintf(`CREATE TABLE %s (%s)`, table.name, table.definition()))
	}
	existing.DB.Exec(arrivalsTable)
	config := manualMirror(t)
	mirrors := []struct {
		*harness.Env
		name, config string
	}{
		{existing, "existing tables", strings.Replace(config, "create: true", "create: false", 1) + arrivalsEntry},
		{created, "created tables", config},
	}

	work := &workload{src: src, random: rand.New(rand.NewPCG(*seed, 0))}
	work.run(60, work.insert)
	src.capture(manualBlock(t, "properties"))
	for range kills {
		before := src.records()
		work.run(150, work.change)
		src.flush()
		for _, mirror := range mirrors {
			lockstep := mirror.Run(mirror.config)
			mirror.DB.Await(fmt.Sprintf(`SELECT sum("offset") > %d FROM kafka_offsets`, (before+src.records())/2), "t")
			lockstep.Kill()
			t.Logf("%s: killed at record %d of %d", mirror.name, mirror.DB.Int(`SELECT sum("offset") FROM kafka_offsets`), src.records())
		}
	}

	for _, mirror := range mirrors {
		mirror.Drain(mirror.config)
		mirror.DB.Expect(`SELECT sum(applied + skipped), sum(rejected) FROM kafka_offsets`, fmt.Sprint(src.records(), "|0"))
		for _, table := range tables {
			for i, c := range table.columns {
				want, got := src.Rows(table.query(i)), mirror.DB.Rows(table.query(i))
				if !slices.Equal(got, want) {
					t.Errorf("%s: %s differs in c%d %s:\n only the source has %.120q\n only the mirror has %.120q",
						mirror.name, table.name, i, c.sqlType, someMissing(want, got), someMissing(got, want))
				}
			}
		}
	}
	existing.DB.Expect(`SELECT count(*) - count(DISTINCT (topic, part, place)), string_agg(DISTINCT op, ''), bool_or(moved) FROM arrivals`, "0|cdru|t")
	t.Logf("%d records; by operation and key change: %v", src.records(),
		existing.DB.Rows(`SELECT op, moved, count(*) FROM arrivals GROUP BY 1, 2 ORDER BY 1, 2`))
}

// records counts those in the source's topics.
func (s *source) records() (count int64) {
	for _, topic := range s.topics {
		for _, end := range topic.Ends() {
			count += end
		}
	}
	return count
}

// someMissing returns the first few of rows that others lacks.
func someMissing(rows, others []string) []string {
	missing := slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
	return missing[:min(len(missing), 3)]
}
