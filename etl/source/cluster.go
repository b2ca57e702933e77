package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// requestTimeout bounds each question to the cluster.
const requestTimeout = 5 * time.Second

// A Cluster answers questions about topics, and is the instance's member of
// its Kafka group. It reads no records, and is polled without pause, so a slow
// database never costs it its membership. Goroutines may share it.
//
// Its failures are passing, in the sense of [record.Retry], unless Kafka has
// refused the client.
type Cluster struct {
	config   *Config
	consumer *kafka.Consumer
	admin    *kafka.AdminClient
	closing  atomic.Bool
	// busy counts the goroutines that use the client, which Close waits for.
	busy sync.WaitGroup
	// trouble is the last failure that the client reported by itself.
	trouble atomic.Pointer[kafka.Error]
	fatal   chan error
}

// Connect returns a cluster for a resolved configuration. It connects in the background.
func Connect(config *Config) (*Cluster, error) {
	defaults := kafka.ConfigMap{"session.timeout.ms": 10000, "heartbeat.interval.ms": 500}
	if config.Assignment == Group {
		// The group's leader deals out new partitions once it sees them.
		defaults["topic.metadata.refresh.interval.ms"] = 3000
	}
	consumer, err := config.newConsumer(true, defaults)
	if err != nil {
		return nil, err
	}
	admin, err := kafka.NewAdminClientFromConsumer(consumer)
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config, consumer: consumer, admin: admin, fatal: make(chan error, 1)}
	c.busy.Go(c.poll)
	return c, nil
}

func (c *Cluster) poll() {
	for !c.closing.Load() {
		failure, failed := c.consumer.Poll(100).(kafka.Error)
		if failed && failure.IsFatal() {
			c.fatal <- fmt.Errorf("%s has ended this client: %w", c.config, failure)
			return
		}
		if failed && failure.Code() != kafka.ErrAllBrokersDown {
			c.trouble.Store(&failure)
		}
	}
}

// Fatal delivers the error that ends the client, such as another member taking its static id.
func (c *Cluster) Fatal() <-chan error { return c.fatal }

// Trouble returns, once, the last failure that the client met by itself, or nil.
func (c *Cluster) Trouble() error {
	if trouble := c.trouble.Swap(nil); trouble != nil {
		return *trouble
	}
	return nil
}

// Close leaves the group and frees the client.
func (c *Cluster) Close() {
	c.closing.Store(true)
	c.busy.Wait()
	closeConsumer(c.consumer)
}

// closeConsumer gives up after a while: Close never returns after a fatal
// error, and is slow without a broker.
func closeConsumer(consumer *kafka.Consumer) {
	closed := make(chan struct{})
	go func() {
		_ = consumer.Close() // It fails only if already closed.
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(3 * time.Second):
	}
}

// ErrRefused matches the errors by which Kafka refuses our credentials or rights.
var ErrRefused = errors.New("refused")

// failed words a request's failure. One that timed out says nothing of why, but
// the client's own report does.
func (c *Cluster) failed(err error) error {
	cause, _ := errors.AsType[kafka.Error](err)
	unanswered := errors.Is(err, context.DeadlineExceeded) || cause.Code() == kafka.ErrTimedOut || cause.Code() == kafka.ErrTransport
	if trouble := c.trouble.Load(); unanswered && trouble != nil {
		cause, err = *trouble, *trouble
	}
	switch cause.Code() {
	case kafka.ErrAuthentication, kafka.ErrSaslAuthenticationFailed, kafka.ErrSsl:
		return fmt.Errorf("%s %w the connection: %w; check the security settings in kafka.properties", c.config, ErrRefused, err)
	case kafka.ErrTopicAuthorizationFailed, kafka.ErrGroupAuthorizationFailed, kafka.ErrClusterAuthorizationFailed:
		return fmt.Errorf("%s %w a request: %w; grant the client Read and Describe on its topics, and Read on group %s", c.config, ErrRefused, err, c.config.GroupID)
	}
	if unanswered {
		return record.Retry(fmt.Errorf("%s does not answer: %w; check kafka.brokers, and that the addresses which the brokers advertise can be reached", c.config, err))
	}
	return record.Retry(fmt.Errorf("%s: %w", c.config, err))
}

// refreshWhileWaiting asks any broker for news for as long as a request is slow.
// The client sends each to the one broker that it last heard of for the purpose,
// and if that is down would wait minutes to hear of another.
func (c *Cluster) refreshWhileWaiting() (stop func()) {
	const patience = 300 * time.Millisecond
	answered := make(chan struct{})
	c.busy.Go(func() {
		for {
			select {
			case <-answered:
				return
			case <-time.After(patience):
				_, _ = c.consumer.GetMetadata(nil, false, int(patience.Milliseconds())) // The request reports any failure.
			}
		}
	})
	return func() { close(answered) }
}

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

// Has reports whether a partition exists.
func (t Topology) Has(partition offsets.Partition) bool {
	return partition.Number < t.Topics[partition.Topic].Partitions
}

// Position returns offset as a place in the partition's present log.
func (t Topology) Position(partition offsets.Partition, offset int64) offsets.Position {
	return offsets.Position{Partition: partition, Offset: offset, LeaderEpoch: offsets.NoEpoch, ClusterID: t.ClusterID, TopicID: t.Topics[partition.Topic].ID}
}

// Describe asks the cluster about topics now.
func (c *Cluster) Describe(ctx context.Context, topics []string) (Topology, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer c.refreshWhileWaiting()()
	topology := Topology{Topics: map[string]Topic{}}
	var described kafka.DescribeTopicsResult
	var err error
	if topics = slices.Compact(slices.Sorted(slices.Values(topics))); len(topics) > 0 {
		described, err = c.admin.DescribeTopics(ctx, kafka.NewTopicCollectionOfTopicNames(topics),
			kafka.SetAdminRequestTimeout(requestTimeout), kafka.SetAdminOptionIncludeAuthorizedOperations(true))
	}
	if err == nil {
		topology.ClusterID, err = c.admin.ClusterID(ctx)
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
	metadata, err := c.consumer.GetMetadata(nil, true, int(requestTimeout.Milliseconds()))
	if err != nil {
		return nil, c.failed(err)
	}
	return slices.Sorted(maps.Keys(metadata.Topics)), nil
}

// Discover returns the existing partitions that the configuration asks for, in
// order. A pattern passes over the topic `except`.
func (c *Cluster) Discover(ctx context.Context, except string) (Topology, []offsets.Partition, error) {
	names := c.config.Named()
	if c.config.pattern != nil {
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

// Bounds are the offsets of a partition's first record, and after its last.
type Bounds struct{ Low, High int64 }

// Bounds returns those of the partitions that answer, and the error of any that
// does not. If stable is set, High stops short of open transactions.
func (c *Cluster) Bounds(ctx context.Context, partitions []offsets.Partition, stable bool) (map[offsets.Partition]Bounds, error) {
	isolation := kafka.IsolationLevelReadUncommitted
	if stable {
		isolation = kafka.IsolationLevelReadCommitted
	}
	ask := func(spec kafka.OffsetSpec) (map[offsets.Partition]int64, error) {
		asked := make(map[offsets.Partition]kafka.OffsetSpec, len(partitions))
		for _, partition := range partitions {
			asked[partition] = spec
		}
		return c.listOffsets(ctx, asked, isolation)
	}
	lows, err := ask(kafka.EarliestOffsetSpec)
	if len(lows) == 0 {
		return nil, err
	}
	highs, highErr := ask(kafka.LatestOffsetSpec)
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
	result, err := c.admin.ListOffsets(ctx, request, kafka.SetAdminIsolationLevel(isolation), kafka.SetAdminRequestTimeout(requestTimeout-time.Second))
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
		if _, refreshErr := c.consumer.GetMetadata(&topic, false, 1000); refreshErr != nil {
			break
		}
	}
	if err != nil {
		return found, c.failed(err)
	}
	return found, nil
}

func topicPartition(partition offsets.Partition, offset kafka.Offset) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: &partition.Topic, Partition: partition.Number, Offset: offset}
}

func topicPartitions(partitions []offsets.Partition, offset kafka.Offset) []kafka.TopicPartition {
	list := make([]kafka.TopicPartition, len(partitions))
	for i, partition := range partitions {
		list[i] = topicPartition(partition, offset)
	}
	return list
}

func partitionOf(tp kafka.TopicPartition) offsets.Partition {
	return offsets.Partition{Topic: *tp.Topic, Number: tp.Partition}
}
