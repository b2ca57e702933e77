package session

import (
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

func TestCatchUpsAdvanceWhileIdleOrSteadilyBehind(t *testing.T) {
	partition := offsets.Partition{Topic: "t"}
	var c CatchUps
	for second, step := range []struct{ end, stored, want int64 }{
		{10, 0, -1},
		{20, 10, 0}, // always one measurement behind
		{30, 20, 0},
		{40, 30, 2},
		{40, 40, 4},
		{40, 40, 5},  // idle
		{40, 15, -1}, // restored from a backup
	} {
		c.SetEnds(map[offsets.Partition]kafka.Bounds{partition: {High: step.end}}, time.Unix(int64(second), 0))
		c.SetStored(partition, step.stored)
		if got := max(c.latest(offsets.Position{Partition: partition, Offset: step.stored}).Unix(), -1); got != step.want {
			t.Errorf("at second %d it has caught up with second %d, want %d", second, got, step.want)
		}
	}
}
