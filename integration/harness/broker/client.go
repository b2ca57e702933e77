package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// MaxRecordBytes is the largest record that the harness's topics take.
const MaxRecordBytes = 16 << 20

const requestMillis = 5000

// Record is a record to produce. A nil Key or Value is null, and a zero
// Timestamp is now.
type Record struct {
	Partition  int32
	Key, Value []byte
	Headers    []kafka.Header
	Timestamp  time.Time
}

// Client produces records, each once and in order, and manages topics. It is
// safe for concurrent use.
type Client struct {
	Admin *kafka.AdminClient

	producer *kafka.Producer
}

// Connect returns a client with librdkafka's properties added to its own. The
// caller must Close it.
func Connect(brokers string, properties kafka.ConfigMap) (*Client, error) {
	config := kafka.ConfigMap{
		"bootstrap.servers":         brokers,
		"enable.idempotence":        true,
		"isolation.level":           "read_uncommitted", // for Ends
		"linger.ms":                 2,
		"message.max.bytes":         MaxRecordBytes,
		"message.timeout.ms":        int(daemon.Patience.Milliseconds()),
		"reconnect.backoff.max.ms":  500,
		"log_level":                 2,
		"go.delivery.report.fields": "none",
	}
	maps.Copy(config, properties)
	producer, err := kafka.NewProducer(&config)
	if err != nil {
		return nil, err
	}
	admin, err := kafka.NewAdminClientFromProducer(producer)
	if err != nil {
		producer.Close()
		return nil, err
	}
	return &Client{Admin: admin, producer: producer}, nil
}

// Close drops the client's connections.
func (c *Client) Close() { c.producer.Close() }

// Produce sends records and waits until the broker has acknowledged them all.
// It copies each record before taking the next, so the sequence may reuse its
// buffers.
func (c *Client) Produce(topic string, records iter.Seq[Record]) error {
	const window = 50_000 // well within librdkafka's queue
	var (
		reports = make(chan kafka.Event, window)
		pending int
		failure error
	)
	collect := func() {
		failure = cmp.Or(failure, (<-reports).(*kafka.Message).TopicPartition.Error)
		pending--
	}
	for r := range records {
		for pending == window || len(reports) > 0 {
			collect()
		}
		message := kafka.Message{
			TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: r.Partition},
			Key:            r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp,
		}
		err := c.producer.Produce(&message, reports)
		for pending > 0 && hasCode(err, kafka.ErrQueueFull) {
			collect()
			err = c.producer.Produce(&message, reports)
		}
		if err == nil {
			pending++
		}
		if failure = cmp.Or(failure, err); failure != nil {
			break
		}
	}
	for pending > 0 {
		collect()
	}
	if failure != nil {
		return fmt.Errorf("produce to %s: %w", topic, failure)
	}
	return nil
}

// CreateTopic creates a topic and waits until every partition has a leader.
// Each of configs is written name=value.
func (c *Client) CreateTopic(ctx context.Context, topic string, partitions int, configs ...string) error {
	spec := kafka.TopicSpecification{Topic: topic, NumPartitions: partitions, Config: map[string]string{}}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		spec.Config[name] = value
	}
	if err := outcome(c.Admin.CreateTopics(ctx, []kafka.TopicSpecification{spec})); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	return c.awaitLeaders(ctx, topic, partitions)
}

// GrowTopic raises a topic's number of partitions to total.
func (c *Client) GrowTopic(ctx context.Context, topic string, total int) error {
	if err := outcome(c.Admin.CreatePartitions(ctx, []kafka.PartitionsSpecification{{Topic: topic, IncreaseTo: total}})); err != nil {
		return fmt.Errorf("add partitions to %s: %w", topic, err)
	}
	return c.awaitLeaders(ctx, topic, total)
}

// DeleteTopic deletes a topic and waits until the broker no longer lists it.
func (c *Client) DeleteTopic(ctx context.Context, topic string) error {
	if err := outcome(c.Admin.DeleteTopics(ctx, []string{topic})); err != nil {
		return fmt.Errorf("delete topic %s: %w", topic, err)
	}
	return c.awaitListed(ctx, topic, 0)
}

// Ends returns the high watermarks of a topic's first partitions.
func (c *Client) Ends(ctx context.Context, topic string, partitions int) ([]int64, error) {
	var ends []int64
	err := daemon.Await(ctx, func(context.Context) error {
		for len(ends) < partitions {
			// Not Admin.ListOffsets, which after a restart keeps sending the leader
			// epoch that it has cached, and is refused.
			_, end, err := c.producer.QueryWatermarkOffsets(topic, int32(len(ends)), requestMillis)
			if err != nil {
				return fmt.Errorf("find the end of %s/%d: %w", topic, len(ends), err)
			}
			ends = append(ends, end)
		}
		return nil
	})
	return ends, err
}

func (c *Client) awaitLeaders(ctx context.Context, topic string, partitions int) error {
	if err := c.awaitListed(ctx, topic, partitions); err != nil {
		return err
	}
	_, err := c.Ends(ctx, topic, partitions) // only a working leader answers
	return err
}

func (c *Client) awaitListed(ctx context.Context, topic string, partitions int) error {
	return daemon.Await(ctx, func(context.Context) error {
		metadata, err := c.Admin.GetMetadata(&topic, false, requestMillis)
		if err != nil {
			return fmt.Errorf("describe %s: %w", topic, err)
		}
		if listed := len(metadata.Topics[topic].Partitions); listed != partitions {
			return fmt.Errorf("%s has %d partitions, want %d", topic, listed, partitions)
		}
		return nil
	})
}

func outcome(results []kafka.TopicResult, err error) error {
	if err == nil && results[0].Error.Code() != kafka.ErrNoError {
		return results[0].Error
	}
	return err
}

func hasCode(err error, code kafka.ErrorCode) bool {
	kafkaErr, ok := errors.AsType[kafka.Error](err)
	return ok && kafkaErr.Code() == code
}
