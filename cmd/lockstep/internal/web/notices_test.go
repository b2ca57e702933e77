package web

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/engine"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

func TestConditionsAndTheOrderOfNotices(t *testing.T) {
	running := func(partitions ...etl.PartitionStatus) etl.Snapshot {
		for i := range partitions {
			partitions[i].Partition = offsets.Partition{Topic: "t", Number: int32(i)}
		}
		return etl.Snapshot{Running: true, Partitions: partitions}
	}
	held := func(reason string) etl.PartitionStatus {
		return etl.PartitionStatus{Hold: &etl.HoldStatus{Reason: reason, Detail: reason}}
	}
	standby, first := etl.PartitionStatus{Phase: partition.Standby}, offsets.Partition{Topic: "t"}
	row := func(report admin.PartitionReport) *admin.Status {
		report.Partition, report.Offset = first, new(int64(7))
		return &admin.Status{Partitions: []admin.PartitionReport{report}}
	}
	gapped := running(etl.PartitionStatus{Phase: partition.Paused})
	gapped.Gaps = []offsets.Gap{{Table: "late", Ranges: []offsets.Range{{Partition: first, To: 3}}}}

	for want, c := range map[string]struct {
		problem string
		own     etl.Snapshot
		stored  *admin.Status
	}{
		"Starting":                                  {},
		"Healthy":                                   {own: running(etl.PartitionStatus{Phase: partition.Reading})},
		"Standing by":                               {own: running(standby)},
		"Not running; The pipeline does not run":    {problem: "wrong", own: etl.Snapshot{Trouble: "long past"}},
		"Falling behind; t/0 is falling behind":     {own: running(etl.PartitionStatus{Trend: engine.Growing})},
		"Has a gap; late has a gap; t/0 is paused":  {own: gapped},
		"Paused; t/0 is paused":                     {own: running(standby), stored: row(admin.PartitionReport{Paused: true})},
		"1 partition held; t/0 is held at offset 7": {own: running(standby), stored: row(admin.PartitionReport{Hold: held("setup").Hold})},
		"2 partitions held; t/2 is held at offset 0; t/1 is held at offset 0; t/0 is waiting at offset 0": {
			own: running(held("order_wait"), held("behind_hold"), held("setup")),
		},
	} {
		summed, notices := assess(fleet.View{Problem: c.problem}, c.own, reading[admin.Status]{Value: c.stored})
		titles := list.Map(notices, func(n notice) string { return n.Title })
		if got := strings.Join(append([]string{summed.State}, titles...), "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
