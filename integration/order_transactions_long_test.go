//go:build long && linux

package integration

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/connector"
)

func TestMemoryOfATransactionOfTwoMillionRows(t *testing.T) {
	const rows = 2_000_000
	s := newSourceShop(t, `CREATE TABLE a (id int, note text); CREATE TABLE b (LIKE a)`, "a", "b")
	expectNoError(t, s.Send(t.Context(), s.Stream(func(yield func(connector.Change) bool) {
		// One table's changes wait while a long stretch of the other's goes by.
		for id := 0; id < rows && yield(changeOf("c", []string{"a", "b"}[id/(rows/4)%2], id, `"note":"row %040d"`, id)); id++ {
		}
	})))
	lockstep := s.Run(s.Connector.Config("mode: insert"))
	s.DB.Await(`SELECT count(*) FROM kafka_offsets WHERE applied > 0`, "6")
	s.DB.Expect(`SELECT count(*), count(DISTINCT id), count(DISTINCT x)
		FROM (SELECT id, xmin::text FROM a UNION ALL SELECT id, xmin::text FROM b) t(id, x)`,
		fmt.Sprintf("%d|%[1]d|1", rows))
	expectPeak(t, lockstep, 256)
}
