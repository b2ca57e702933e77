package engine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

func TestKafkaIsAskedOnlyForFirstRecordsThatCouldBringACut(t *testing.T) {
	g := growth{ordered: true}
	// Each step has the first records that Kafka would tell of, by partition.
	for _, step := range []struct {
		name       string
		partitions int32
		firsts     map[int32]int64
		asked      string
		cuts       []int64
	}{
		{"one partition", 1, nil, "[]", nil},
		{"an empty topic", 3, nil, "[0 1 2]", nil},
		{"that then fills", 3, map[int32]int64{0: 10, 2: 12}, "[]", nil},
		{"and grows", 5, map[int32]int64{0: 10, 2: 12}, "[0 1 2 3 4]", nil},
		{"its new partitions are watched", 5, map[int32]int64{0: 10, 2: 12}, "[3 4]", nil},
		{"until the last has a record", 5, map[int32]int64{0: 10, 2: 12, 4: 14}, "[3 4]", []int64{13, 14}},
		{"and then no more", 5, map[int32]int64{0: 10, 2: 12, 3: 20, 4: 14}, "[]", []int64{13, 14}},
	} {
		g.Partitions = step.partitions
		asked, times := g.unknown("t"), map[offsets.Partition]int64{}
		for number, first := range step.firsts {
			times[offsets.Partition{Topic: "t", Number: number}] = first
		}
		if len(asked) > 0 {
			g.learn("t", times)
		}
		numbers := fmt.Sprint(list.Map(asked, func(p offsets.Partition) int32 { return p.Number }))
		if numbers != step.asked || !slices.Equal(g.cuts, step.cuts) {
			t.Errorf("%s: asked for %s, with the cuts %v; want %s and %v", step.name, numbers, g.cuts, step.asked, step.cuts)
		}
	}
	if g.ordered, g.Partitions = false, 9; g.unknown("t") != nil {
		t.Error("a topic whose order does not matter is asked for")
	}
}
