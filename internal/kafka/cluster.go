package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

const requestTimeout = 5 * time.Second

// A Cluster answers questions about topics, and is the instance's member of
// its Kafka group. It reads no records, and is polled without pause, so a slow
// database never costs it its membership. Goroutines may share it.
//
// Its failures are passing, in the sense of [record.Retry], unless Kafka has
// refused the client.
type Cluster struct {
	*client
	config  *source.Config
	admin   *kafka.AdminClient
	closing atomic.Bool
	// busy counts the goroutines that use the client, which Close waits for.
	busy sync.WaitGroup
	// polling is held during each poll, so that a change can come between two. While that holds turn, no next poll begins.
	polling, turn sync.Mutex
	// trouble is the last failure that the client reported by itself.
	trouble atomic.Pointer[kafka.Error]
	fatal   chan error

	compactionsMu sync.Mutex
	compactions   map[string]Compaction
}

// Connect returns a cluster for a resolved configuration. It connects in the background.
func Connect(config *source.Config) (*Cluster, error) {
	defaults := kafka.ConfigMap{"session.timeout.ms": 10000, "heartbeat.interval.ms": 500}
	if config.Assignment == source.Group {
		// The group's leader deals out new partitions once it sees them.
		defaults["topic.metadata.refresh.interval.ms"] = 3000
	}
	client, err := newClient(config, true, defaults)
	if err != nil {
		return nil, err
	}
	admin, err := kafka.NewAdminClientFromConsumer(client.consumer)
	if err != nil {
		client.close()
		return nil, err
	}
	c := &Cluster{client: client, config: config, admin: admin, fatal: make(chan error, 1), compactions: map[string]Compaction{}}
	c.busy.Go(c.listen)
	return c, nil
}

func (c *Cluster) listen() {
	for !c.closing.Load() {
		c.turn.Lock()
		c.polling.Lock()
		c.turn.Unlock()
		event, err := poll(c.client, func() kafka.Event { return c.consumer.Poll(int(untilPulse().Milliseconds())) })
		c.polling.Unlock()
		failure, failed := event.(kafka.Error)
		if err != nil {
			c.fatal <- fmt.Errorf("the client that watches %s has deadlocked; nothing is lost, so start Lockstep again", c.config)
			return
		}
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

// Troubled reports whether [Cluster.Trouble] has a failure to return, such as a
// refused connection.
func (c *Cluster) Troubled() bool { return c.trouble.Load() != nil }

// Close leaves the group and frees the client.
func (c *Cluster) Close() {
	c.closing.Store(true)
	c.wake()
	c.busy.Wait()
	c.close()
}

// ErrRefused matches the errors by which Kafka refuses our credentials or rights.
var ErrRefused = errors.New("refused")

// failed words a request's failure. One that timed out says nothing of why, but
// the client's own report does.
func (c *Cluster) failed(err error) error {
	cause, _ := errors.AsType[kafka.Error](err)
	unanswered := errors.Is(err, context.DeadlineExceeded) || cause.Code() == kafka.ErrTimedOut || cause.Code() == kafka.ErrTransport
	if failure := c.signIn.err(); unanswered && failure != nil {
		return failure
	}
	if trouble := c.trouble.Load(); unanswered && trouble != nil {
		cause, err = *trouble, *trouble
	}
	signIn, rights := "check the security settings in kafka.properties", "Read and Describe on its topics, and Read"
	if c.config.Auth == source.AWSIAM {
		signIn = "check that kafka.brokers has the ports for IAM, that the AWS identity has kafka-cluster:Connect, and the region and the clock"
		rights = "kafka-cluster:DescribeTopic and ReadData on its topics, and DescribeGroup and AlterGroup"
	}
	switch cause.Code() {
	case kafka.ErrAuthentication, kafka.ErrSaslAuthenticationFailed, kafka.ErrSsl:
		return fmt.Errorf("%s %w the connection: %w; %s", c.config, ErrRefused, err, signIn)
	case kafka.ErrTopicAuthorizationFailed, kafka.ErrGroupAuthorizationFailed, kafka.ErrClusterAuthorizationFailed:
		return fmt.Errorf("%s %w a request: %w; grant the client %s on group %s", c.config, ErrRefused, err, rights, c.config.GroupID)
	}
	if unanswered {
		return record.Retry(fmt.Errorf("%s does not answer: %w; "+
			"check kafka.brokers, and that the addresses which the brokers advertise can be reached", c.config, err))
	}
	return record.Retry(fmt.Errorf("%s: %w", c.config, err))
}

// request bounds a question to the cluster, and asks any broker for news for as long as it is slow. The client sends
// each to the one broker that it last heard of for the purpose, and if that is down would wait minutes to hear of another.
func request[T any](ctx context.Context, c *Cluster, call func(context.Context) (T, error)) (T, error) {
	const patience = 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c.busy.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(patience):
				_, _ = c.metadata(nil, false, patience) // The request reports any failure.
			}
		}
	})
	return ask(c.client, func() (T, error) { return call(ctx) })
}

func topicPartition(partition offsets.Partition, offset kafka.Offset) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: &partition.Topic, Partition: partition.Number, Offset: offset}
}

func partitionOf(tp kafka.TopicPartition) offsets.Partition {
	return offsets.Partition{Topic: *tp.Topic, Number: tp.Partition}
}
