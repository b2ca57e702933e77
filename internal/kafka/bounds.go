package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/offsets"
)

// Bounds are the offsets of a partition's first record, and after its last.
type Bounds struct{ Low, High int64 }

// Bounds returns those of the partitions that answer, and the error of any that
// does not. If stable is set, High stops short of open transactions.
func (c *Cluster) Bounds(ctx context.Context, partitions []offsets.Partition, stable bool) (map[offsets.Partition]Bounds, error) {
	isolation := kafka.IsolationLevelReadUncommitted
	if stable {
		isolation = kafka.IsolationLevelReadCommitted
	}
	lows, err := c.listOffsets(ctx, sameSpec(partitions, kafka.EarliestOffsetSpec), isolation)
	if len(lows) == 0 {
		return nil, err
	}
	highs, highErr := c.listOffsets(ctx, sameSpec(partitions, kafka.LatestOffsetSpec), isolation)
	bounds := make(map[offsets.Partition]Bounds, len(lows))
	for partition, low := range lows {
		if high, answered := highs[partition]; answered {
			bounds[partition] = Bounds{low, high}
		}
	}
	return bounds, cmp.Or(err, highErr)
}

func (c *Cluster) listOffsets(
	ctx context.Context, asked map[offsets.Partition]kafka.OffsetSpec, isolation kafka.IsolationLevel,
) (map[offsets.Partition]int64, error) {
	records, err := c.listRecords(ctx, asked, isolation)
	found := make(map[offsets.Partition]int64, len(records))
	for partition, info := range records {
		found[partition] = int64(info.Offset)
	}
	return found, err
}

func (c *Cluster) listRecords(
	ctx context.Context, asked map[offsets.Partition]kafka.OffsetSpec, isolation kafka.IsolationLevel,
) (map[offsets.Partition]kafka.ListOffsetsResultInfo, error) {
	if len(asked) == 0 {
		return nil, nil
	}
	specs := make(map[kafka.TopicPartition]kafka.OffsetSpec, len(asked))
	for partition, spec := range asked {
		specs[topicPartition(partition, 0)] = spec
	}
	result, err := request(ctx, c, func(ctx context.Context) (kafka.ListOffsetsResult, error) {
		return c.admin.ListOffsets(ctx, specs,
			kafka.SetAdminIsolationLevel(isolation), kafka.SetAdminRequestTimeout(requestTimeout-time.Second))
	})
	found, stale := make(map[offsets.Partition]kafka.ListOffsetsResultInfo, len(asked)), map[string]bool{}
	for answered, info := range result.ResultInfos {
		if partition := partitionOf(answered); info.Error.Code() == kafka.ErrNoError {
			found[partition] = info
		} else {
			err, stale[partition.Topic] = fmt.Errorf("the offsets of %s: %w", partition, info.Error), true
		}
	}
	// The client would go on asking a former leader, or in a former epoch, for minutes.
	for topic := range stale {
		if _, refreshErr := c.metadata(&topic, false, time.Second); refreshErr != nil {
			break
		}
	}
	if err != nil {
		return found, c.failed(err)
	}
	return found, nil
}

// ErrPosition matches the error for a position that does not fit the partitions.
var ErrPosition = errors.New("the position does not fit")

// Locate returns where a position is in each of partitions. Offsets must be
// given for exactly those.
func (c *Cluster) Locate(
	ctx context.Context, position source.Position, partitions []offsets.Partition,
) (map[offsets.Partition]int64, error) {
	if at := position.Time(); !at.IsZero() {
		// Records have whole milliseconds, so a time between two rounds up.
		return c.offsetsAt(ctx, partitions, at.Add(time.Millisecond-1).UnixMilli(), kafka.IsolationLevelReadCommitted)
	}
	for _, partition := range position.Listed() {
		if !slices.Contains(partitions, partition) {
			return nil, fmt.Errorf("%w: it names %s, which this configuration does not read", ErrPosition, partition)
		}
	}
	located, asked := map[offsets.Partition]int64{}, map[offsets.Partition]kafka.OffsetSpec{}
	for _, partition := range partitions {
		switch offset, covered := position.Offset(partition); {
		case !covered:
			return nil, fmt.Errorf("%w: it has no offset for %s; give every partition one, or -2 for earliest or -1 for latest",
				ErrPosition, partition)
		case offset >= 0:
			located[partition] = offset
		case offset == source.LatestOffset:
			asked[partition] = kafka.LatestOffsetSpec
		default:
			asked[partition] = kafka.EarliestOffsetSpec
		}
	}
	found, err := c.listOffsets(ctx, asked, kafka.IsolationLevelReadCommitted)
	for partition, offset := range found {
		if offset >= 0 {
			located[partition] = offset
		}
	}
	return located, err
}
