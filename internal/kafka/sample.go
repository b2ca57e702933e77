package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// End is the end of a range from which a sample is taken.
type End bool

const (
	Oldest End = false
	Newest End = true
)

const (
	// maxSampleBytes is the size at which a sample stops short of its count.
	maxSampleBytes = 64 << 20
	// markerSlack is how much earlier the newest records are sought, since
	// transaction markers take offsets too.
	markerSlack = 16
)

// Sample reads up to count committed records from one end of some ranges of
// offsets, shared evenly among them. It joins no group and commits nothing. The
// records come in the order of their partitions and offsets.
func (c *Cluster) Sample(ctx context.Context, ranges map[offsets.Partition]Bounds, count int, end End) ([]record.Record, error) {
	shares := share(ranges, count)
	if len(shares) == 0 {
		return nil, nil
	}
	var starts []offsets.Position
	for partition, wanted := range shares {
		from := ranges[partition].Low
		if end == Newest {
			from = max(from, ranges[partition].High-int64(wanted)-markerSlack)
		}
		starts = append(starts, offsets.Position{Partition: partition, Offset: from, LeaderEpoch: offsets.NoEpoch})
	}
	reader, err := c.readFrom(starts...)
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	taken := map[offsets.Partition][]record.Record{}
	for size := 0; len(shares) > 0 && size < maxSampleBytes; {
		run, err := c.next(ctx, reader, 2*requestTimeout)
		if err != nil {
			return nil, err
		}
		partition := run.Partition
		wanted, high := shares[partition], ranges[partition].High
		for i := 0; wanted > 0 && i < run.Len() && run.Offset(i) < high && (end == Newest || len(taken[partition]) < wanted); i++ {
			records := append(taken[partition], run.Record(i))
			taken[partition] = records[max(0, len(records)-wanted):]
		}
		size += run.Size()
		if wanted > 0 && (run.AtEnd || run.End >= high || end == Oldest && len(taken[partition]) == wanted) {
			delete(shares, partition)
			if err := reader.Stop(partition); err != nil {
				return nil, err
			}
		}
	}
	var records []record.Record
	for _, partition := range slices.SortedFunc(maps.Keys(taken), offsets.Partition.Compare) {
		records = append(records, taken[partition]...)
	}
	return records, nil
}

// share deals count out among the ranges that have room, each topic's first
// partition before any second one.
func share(ranges map[offsets.Partition]Bounds, count int) map[offsets.Partition]int {
	open := slices.SortedFunc(maps.Keys(ranges), func(a, b offsets.Partition) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), a.Compare(b))
	})
	shares := map[offsets.Partition]int{}
	for count > 0 && len(open) > 0 {
		open = slices.DeleteFunc(open, func(p offsets.Partition) bool { return int64(shares[p]) >= ranges[p].High-ranges[p].Low })
		for _, partition := range open[:min(count, len(open))] {
			shares[partition]++
			count--
		}
	}
	return shares
}
