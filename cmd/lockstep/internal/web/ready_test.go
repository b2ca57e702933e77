package web

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/offsets"
)

func TestReadinessListsOnlyTheFirstHolds(t *testing.T) {
	snapshot := etl.Snapshot{Running: true}
	for number := range int32(1000) {
		snapshot.Partitions = append(snapshot.Partitions, etl.PartitionStatus{
			Partition: offsets.Partition{Topic: "t", Number: number}, Offset: -1, Hold: &etl.HoldStatus{Reason: "locked", Detail: "end it"},
		})
	}
	ready, why := readiness(snapshot)
	lines := strings.Split(why, "\n")
	if ready || len(lines) != mostListed+2 || lines[1] != "t/0, since 0001-01-01T00:00:00Z (locked): end it" || !strings.Contains(why, "and 980 more") {
		t.Errorf("ready is %t, because:\n%s", ready, why)
	}
}
