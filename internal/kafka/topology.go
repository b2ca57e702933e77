package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
)

// A Topic is one life of a topic: one made again under its name has another ID.
type Topic struct {
	// ID is "" on brokers too old to have them.
	ID         string
	Partitions int32
	// Forbidden is set if the client may describe the topic, but not read it.
	Forbidden bool
}

// A Topology is what a cluster has of some topics.
type Topology struct {
	ClusterID string
	// Topics lacks those that do not exist.
	Topics map[string]Topic
}

func (t Topology) Has(partition offsets.Partition) bool {
	return partition.Number < t.Topics[partition.Topic].Partitions
}

// Position returns offset as a place in the partition's present log.
func (t Topology) Position(partition offsets.Partition, offset int64) offsets.Position {
	id := t.Topics[partition.Topic].ID
	return offsets.Position{Partition: partition, Offset: offset, LeaderEpoch: offsets.NoEpoch, ClusterID: t.ClusterID, TopicID: id}
}

// Describe asks the cluster about topics now.
func (c *Cluster) Describe(ctx context.Context, topics []string) (Topology, error) {
	topology := Topology{Topics: map[string]Topic{}}
	var described kafka.DescribeTopicsResult
	var err error
	if topics = slices.Compact(slices.Sorted(slices.Values(topics))); len(topics) > 0 {
		described, err = request(ctx, c, func(ctx context.Context) (kafka.DescribeTopicsResult, error) {
			return c.admin.DescribeTopics(ctx, kafka.NewTopicCollectionOfTopicNames(topics),
				kafka.SetAdminRequestTimeout(requestTimeout), kafka.SetAdminOptionIncludeAuthorizedOperations(true))
		})
	}
	if err == nil {
		topology.ClusterID, err = request(ctx, c, c.admin.ClusterID)
	}
	if err != nil {
		return topology, c.failed(err)
	}
	if trouble := c.trouble.Load(); trouble != nil && trouble.Code() < 0 {
		// The client's own codes are negative. They tell of connections, and one works now.
		c.trouble.CompareAndSwap(trouble, nil)
	}
	for _, topic := range described.TopicDescriptions {
		switch topic.Error.Code() {
		case kafka.ErrNoError:
			id := topic.TopicID.String()
			if topic.TopicID.GetMostSignificantBits() == 0 && topic.TopicID.GetLeastSignificantBits() == 0 {
				id = ""
			}
			rights := topic.AuthorizedOperations // Some brokers do not tell.
			forbidden := len(rights) > 0 && !slices.Contains(rights, kafka.ACLOperationRead)
			topology.Topics[topic.Name] = Topic{ID: id, Partitions: int32(len(topic.Partitions)), Forbidden: forbidden}
		case kafka.ErrUnknownTopicOrPart:
		default:
			return topology, c.failed(fmt.Errorf("topic %s: %w", topic.Name, topic.Error))
		}
	}
	return topology, nil
}

// TopicNames lists every topic that the client may see.
func (c *Cluster) TopicNames() ([]string, error) {
	metadata, err := c.metadata(nil, true, requestTimeout)
	if err != nil {
		return nil, c.failed(err)
	}
	return slices.Sorted(maps.Keys(metadata.Topics)), nil
}

// Discover returns the existing partitions that the configuration asks for, in
// order. A pattern passes over the topic `except`.
func (c *Cluster) Discover(ctx context.Context, except string) (Topology, []offsets.Partition, error) {
	names := c.config.Named()
	if c.config.TopicPattern != "" {
		all, err := c.TopicNames()
		if err != nil {
			return Topology{}, nil, err
		}
		names = slices.DeleteFunc(all, func(name string) bool { return name == except || !c.config.Wants(name, 0) })
	}
	topology, err := c.Describe(ctx, names)
	var partitions []offsets.Partition
	for _, name := range names {
		for number := range topology.Topics[name].Partitions {
			if c.config.Partitions == nil || c.config.Wants(name, number) {
				partitions = append(partitions, offsets.Partition{Topic: name, Number: number})
			}
		}
	}
	return topology, partitions, err
}
