//go:build long

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestRollupsStayEqualUnderMoreSeedsAndKills(t *testing.T) {
	for seed := uint64(2); seed < 4; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { rollUpThroughKills(t, harness.New(t), seed, 10) })
	}
}

// Its changed rows are several times what a writer holds for the roll-ups.
func TestARollupFollowsATransactionThatStreamsThrough(t *testing.T) {
	s := newSourceShop(t, ordersAndLines+`ALTER TABLE lines ADD note text`, "orders", "lines")
	changes := purchase(1, 3000)
	for i := range changes[1:] {
		changes[1+i].Fields += fmt.Sprintf(`,"note":%q`, strings.Repeat("x", 10_000+i%2))
	}
	s.send(s.Transaction(append(changes, changeOf("d", "lines", 10_000, ""))...))
	s.Drain(s.config + "batch: {max_records: 200}\n" +
		"rollups: [{name: notes, of: lines, create: true, group_by: {size: length(note)}, columns: {n: count(*), first: min(id)}}]")
	s.DB.Expect(`SELECT size, n, first FROM notes ORDER BY 1`, "10000|1499|10002", "10001|1500|10001")
}
