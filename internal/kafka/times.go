package kafka

import (
	"context"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
)

// FirstTimes returns the timestamp, in milliseconds, of the first record of each partition that has one.
func (c *Cluster) FirstTimes(ctx context.Context, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	found, err := c.listRecords(ctx, sameSpec(partitions, kafka.NewOffsetSpecForTimestamp(0)), kafka.IsolationLevelReadUncommitted)
	times := make(map[offsets.Partition]int64, len(found))
	for partition, first := range found {
		if first.Offset >= 0 {
			times[partition] = first.Timestamp
		}
	}
	return times, err
}

// Ends returns where those logs end that answer, past any open transaction, and the error of any that does not.
func (c *Cluster) Ends(ctx context.Context, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	return c.listOffsets(ctx, sameSpec(partitions, kafka.LatestOffsetSpec), kafka.IsolationLevelReadUncommitted)
}

// OffsetsAt returns each partition's first offset at or after a time, or else its end. Open transactions count.
func (c *Cluster) OffsetsAt(ctx context.Context, partitions []offsets.Partition, millis int64) (map[offsets.Partition]int64, error) {
	return c.offsetsAt(ctx, partitions, millis, kafka.IsolationLevelReadUncommitted)
}

func (c *Cluster) offsetsAt(
	ctx context.Context, partitions []offsets.Partition, millis int64, isolation kafka.IsolationLevel,
) (map[offsets.Partition]int64, error) {
	// Asked first: a record that comes between the two answers is then not passed over.
	located, err := c.listOffsets(ctx, sameSpec(partitions, kafka.LatestOffsetSpec), isolation)
	if err != nil {
		return nil, err
	}
	found, err := c.listOffsets(ctx, sameSpec(partitions, kafka.NewOffsetSpecForTimestamp(millis)), isolation)
	for partition, offset := range found {
		if offset >= 0 {
			located[partition] = offset
		}
	}
	return located, err
}

func sameSpec(partitions []offsets.Partition, spec kafka.OffsetSpec) map[offsets.Partition]kafka.OffsetSpec {
	asked := make(map[offsets.Partition]kafka.OffsetSpec, len(partitions))
	for _, partition := range partitions {
		asked[partition] = spec
	}
	return asked
}
