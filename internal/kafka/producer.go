package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// ErrUnfit matches the error for a record that a topic will never take: one too
// large, or without a key where the topic is compacted. Kafka refuses the
// records that travel with it too.
var ErrUnfit = errors.New("the topic does not take the record")

type Producer struct {
	producer *kafka.Producer
	signIn   *signIn
	topic    string
}

// NewProducer returns a producer that gives a record up after timeout. It
// connects in the background.
func NewProducer(config *source.Config, topic string, timeout time.Duration) (*Producer, error) {
	settings := clientSettings(config, kafka.ConfigMap{
		"acks":                     "all",
		"linger.ms":                1,
		"partitioner":              "murmur2_random", // As Java's clients do.
		"message.timeout.ms":       int(timeout.Milliseconds()),
		"message.max.bytes":        1_000_000_000, // The topic decides.
		"allow.auto.create.topics": false,
		// Each of these channels would otherwise take megabytes.
		"go.events.channel.size":    16,
		"go.produce.channel.size":   0,
		"go.delivery.report.fields": "none",
	})
	producer, err := kafka.NewProducer(&settings)
	if err != nil {
		return nil, setting.Errorf("kafka.properties", "%v", err)
	}
	go func() {
		for range producer.Events() { // A failure that matters also fails a delivery.
		}
	}()
	return &Producer{producer, startSignIn(config, producer), topic}, nil
}

// Send writes the keys, values and headers of records, and returns the outcome
// of each: nil once Kafka has it.
func (p *Producer) Send(ctx context.Context, records ...*record.Record) []error {
	outcomes := make([]error, len(records))
	deliveries := make([]chan kafka.Event, len(records))
	for i, rec := range records {
		message := &kafka.Message{Key: rec.Key, Value: rec.Value}
		message.TopicPartition = kafka.TopicPartition{Topic: &p.topic, Partition: kafka.PartitionAny}
		for _, header := range rec.Headers {
			message.Headers = append(message.Headers, kafka.Header(header))
		}
		deliveries[i] = make(chan kafka.Event, 1)
		outcomes[i] = p.producer.Produce(message, deliveries[i])
	}
	for i, err := range outcomes {
		if err == nil {
			err = delivered(ctx, deliveries[i])
		}
		switch cause, _ := errors.AsType[kafka.Error](err); cause.Code() {
		case kafka.ErrMsgSizeTooLarge, kafka.ErrRecordListTooLarge, kafka.ErrInvalidRecord, kafka.ErrInvalidMsg:
			err = fmt.Errorf("%w: %w", ErrUnfit, err)
		}
		outcomes[i] = err
	}
	return outcomes
}

func delivered(ctx context.Context, delivery <-chan kafka.Event) error {
	select {
	case event := <-delivery:
		if message, ok := event.(*kafka.Message); ok {
			return message.TopicPartition.Error
		}
		return errors.New(event.String())
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close drops whatever is unsent.
func (p *Producer) Close() {
	p.signIn.stop()
	p.producer.Close()
}
