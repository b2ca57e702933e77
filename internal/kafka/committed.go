package kafka

import (
	"context"
	"fmt"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
)

// Committed returns the offsets of another consumer group. It refuses one that
// has members, since they could still move.
func (c *Cluster) Committed(ctx context.Context, group string) (map[offsets.Partition]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	described, err := c.admin.DescribeConsumerGroups(ctx, []string{group})
	if err != nil {
		return nil, c.failed(err)
	}
	for _, found := range described.ConsumerGroupDescriptions {
		switch code := found.Error.Code(); {
		case code == kafka.ErrGroupIDNotFound, code == kafka.ErrNoError && found.State == kafka.ConsumerGroupStateDead:
			return nil, fmt.Errorf("%s has no group %s; check the name, which for a sink connector is connect- and its own", c.config, group)
		case code != kafka.ErrNoError:
			return nil, fmt.Errorf("describing Kafka group %s: %w; the client needs Describe on it", group, found.Error)
		case len(found.Members) > 0:
			member := found.Members[0]
			return nil, fmt.Errorf("group %s still has members in Kafka, such as %q at %s, so its offsets may yet move; stop them all, and import again", group, member.ClientID, member.Host)
		}
	}
	listed, err := c.admin.ListConsumerGroupOffsets(ctx, []kafka.ConsumerGroupTopicPartitions{{Group: group}}, kafka.SetAdminRequireStableOffsets(true))
	if err != nil {
		return nil, c.failed(err)
	}
	next := map[offsets.Partition]int64{}
	for _, found := range listed.ConsumerGroupsTopicPartitions {
		for _, tp := range found.Partitions {
			if tp.Error != nil {
				return nil, c.failed(fmt.Errorf("the offset of group %s in %s: %w", group, partitionOf(tp), tp.Error))
			}
			if tp.Offset >= 0 {
				next[partitionOf(tp)] = int64(tp.Offset)
			}
		}
	}
	return next, nil
}
