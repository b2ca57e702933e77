package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/offsets"
)

func TestReadinessTellsACauseOnceAndOnlyTheFirstCauses(t *testing.T) {
	snapshot := etl.Snapshot{Running: true}
	for number := range int32(1000) {
		snapshot.Partitions = append(snapshot.Partitions, etl.PartitionStatus{
			Partition: offsets.Partition{Topic: "t", Number: number}, Offset: -1,
			Hold: &etl.HoldStatus{Reason: "setup", Detail: fmt.Sprintf("record %d needs table t_%d", number, number%50)},
		})
	}
	ready, why := readiness(snapshot)
	lines := strings.Split(why, "\n")
	if ready || len(lines) != mostListed+2 || !strings.Contains(why, "and 30 more causes") ||
		lines[1] != "t/0 and 19 more, since 0001-01-01T00:00:00Z (setup): record 0 needs table t_0" {
		t.Errorf("ready is %t, because:\n%s", ready, why)
	}
}
