package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

// A Member is told what the group's coordinator decides. The rebalance waits
// for its methods.
type Member interface {
	Assigned(partitions []offsets.Partition)
	// Revoked is told if the partitions are lost: someone else may have them already.
	Revoked(partitions []offsets.Partition, lost bool)
}

// Join joins the group for topics, or changes them.
func (c *Cluster) Join(topics []string, member Member) error {
	// The client notes the callback only after it has subscribed. A poll in
	// between would take the assignment, and the member would never hear of it.
	return c.betweenPolls(func() error { return c.subscribe(topics, member) })
}

func (c *Cluster) subscribe(topics []string, member Member) error {
	// The readers fetch. This client takes on no partition, so it checks no leader
	// epoch, which could deadlock it; the group still counts them as its own.
	return c.consumer.SubscribeTopics(topics, func(consumer *kafka.Consumer, event kafka.Event) error {
		switch event := event.(type) {
		case kafka.AssignedPartitions:
			member.Assigned(list.Map(event.Partitions, partitionOf))
			return consumer.IncrementalAssign(nil)
		case kafka.RevokedPartitions:
			member.Revoked(list.Map(event.Partitions, partitionOf), consumer.AssignmentLost())
			return consumer.IncrementalUnassign(nil)
		}
		return nil
	})
}

// Leave ends the membership, so that the others get its partitions. The member's last revoke may come later.
func (c *Cluster) Leave() error { return c.betweenPolls(c.consumer.Unsubscribe) }

// betweenPolls ends the poll that is under way, and changes the subscription before the next.
func (c *Cluster) betweenPolls(change func() error) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.wake()
	c.polling.Lock()
	defer c.polling.Unlock()
	// With a stuck client, the change would never return.
	if err := c.pulse(); err != nil {
		return err
	}
	return change()
}

// ErrRebalancing says that the group was between two generations.
var ErrRebalancing = errors.New("the group is rebalancing")

// Mirror commits offsets to Kafka, for lag tools. Without a coordinator it can
// take as long as the session's time-out.
func (c *Cluster) Mirror(next map[offsets.Partition]int64) error {
	if len(next) == 0 {
		return nil
	}
	positions := make([]kafka.TopicPartition, 0, len(next))
	for partition, offset := range next {
		positions = append(positions, topicPartition(partition, kafka.Offset(offset)))
	}
	committed, err := c.consumer.CommitOffsets(positions)
	for _, tp := range committed {
		if tp.Error != nil {
			err = fmt.Errorf("%s: %w", partitionOf(tp), tp.Error)
		}
	}
	cause, _ := errors.AsType[kafka.Error](err)
	if cause.Code() == kafka.ErrIllegalGeneration || cause.Code() == kafka.ErrRebalanceInProgress {
		return ErrRebalancing
	}
	return err
}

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
			return nil, fmt.Errorf("group %s still has members in Kafka, such as %q at %s, so its offsets may yet move; "+
				"stop them all, and import again", group, member.ClientID, member.Host)
		}
	}
	listed, err := c.admin.ListConsumerGroupOffsets(ctx, []kafka.ConsumerGroupTopicPartitions{{Group: group}},
		kafka.SetAdminRequireStableOffsets(true))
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
