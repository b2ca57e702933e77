//go:build long

package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
)

// BenchmarkATree shows what it costs that children and their parents are on different partitions. Run it with -benchtime 1x.
func BenchmarkATree(b *testing.B) {
	const rows = 200_000
	for _, mode := range []string{"insert", "upsert"} {
		for _, partitions := range []int{1, 6} {
			b.Run(fmt.Sprint(mode, "/partitions=", partitions), func(b *testing.B) {
				env := harness.New(b)
				env.DB.Exec(treeTable)
				sendTree(env.Topic(partitions), rows, rows)
				harness.Binary(b)
				began := time.Now()
				env.Drain("tables: [{name: t, mode: " + mode + "}]")
				b.ReportMetric(rows/time.Since(began).Seconds(), "records/s")
				env.DB.Expect(`SELECT count(*) FROM t`, fmt.Sprint(rows))
			})
		}
	}
}
