package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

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
	offsetsAt := func(spec kafka.OffsetSpec) (map[offsets.Partition]int64, error) {
		asked := make(map[offsets.Partition]kafka.OffsetSpec, len(partitions))
		for _, partition := range partitions {
			asked[partition] = spec
		}
		return c.listOffsets(ctx, asked, isolation)
	}
	lows, err := offsetsAt(kafka.EarliestOffsetSpec)
	if len(lows) == 0 {
		return nil, err
	}
	highs, highErr := offsetsAt(kafka.LatestOffsetSpec)
	bounds := make(map[offsets.Partition]Bounds, len(lows))
	for partition, low := range lows {
		if high, answered := highs[partition]; answered {
			bounds[partition] = Bounds{low, high}
		}
	}
	if err == nil {
		err = highErr
	}
	return bounds, err
}

func (c *Cluster) listOffsets(ctx context.Context, asked map[offsets.Partition]kafka.OffsetSpec, isolation kafka.IsolationLevel) (map[offsets.Partition]int64, error) {
	if len(asked) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer c.refreshWhileWaiting()()
	request := make(map[kafka.TopicPartition]kafka.OffsetSpec, len(asked))
	for partition, spec := range asked {
		request[topicPartition(partition, 0)] = spec
	}
	result, err := ask(c.client, func() (kafka.ListOffsetsResult, error) {
		return c.admin.ListOffsets(ctx, request, kafka.SetAdminIsolationLevel(isolation), kafka.SetAdminRequestTimeout(requestTimeout-time.Second))
	})
	found, stale := make(map[offsets.Partition]int64, len(asked)), map[string]bool{}
	for answered, info := range result.ResultInfos {
		if partition := partitionOf(answered); info.Error.Code() == kafka.ErrNoError {
			found[partition] = int64(info.Offset)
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
