package main

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// pollCeiling times the Kafka client alone: a consumer for each core polls its
// own partitions of the trial's topic, and does nothing with the records.
func pollCeiling(ctx context.Context, t *trial, warmUp int64) (time.Duration, error) {
	consumers := make([]*kafka.Consumer, min(runtime.NumCPU(), orders.Partitions))
	for i := range consumers {
		consumer, err := kafka.NewConsumer(&kafka.ConfigMap{
			"bootstrap.servers":         t.rig.brokers,
			"group.id":                  "ceiling",
			"enable.auto.commit":        false,
			"enable.auto.offset.store":  false,
			"queued.min.messages":       20_000,
			"max.partition.fetch.bytes": 256 << 10,
			"fetch.queue.backoff.ms":    5,
			"fetch.wait.max.ms":         10, // or the warm-up's last fetch delays the timed ones
		})
		if err != nil {
			return 0, err
		}
		defer consumer.Close()
		consumers[i] = consumer
	}
	if err := pollRange(ctx, consumers, t.topic, 0, warmUp); err != nil {
		return 0, err
	}
	runtime.GC()
	started := time.Now()
	err := pollRange(ctx, consumers, t.topic, warmUp, t.produced)
	return time.Since(started), err
}

// pollRange polls as many records as lie between two record numbers, in a topic
// where record n is on partition n modulo the partitions.
func pollRange(ctx context.Context, consumers []*kafka.Consumer, topic string, from, to int64) error {
	offset := func(n int64, partition int) int64 {
		return (n + orders.Partitions - 1 - int64(partition)) / orders.Partitions
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, consumer := range consumers {
		var own []kafka.TopicPartition
		var count int64
		for p := i; p < orders.Partitions; p += len(consumers) {
			own = append(own, kafka.TopicPartition{Topic: &topic, Partition: int32(p), Offset: kafka.Offset(offset(from, p))})
			count += offset(to, p) - offset(from, p)
		}
		group.Go(func() error {
			if err := consumer.Assign(own); err != nil {
				return err
			}
			return poll(ctx, consumer, count)
		})
	}
	return group.Wait()
}

func poll(ctx context.Context, consumer *kafka.Consumer, count int64) error {
	for count > 0 && ctx.Err() == nil {
		switch event := consumer.Poll(int(daemon.Patience.Milliseconds())).(type) {
		case *kafka.Message:
			count--
		case kafka.Error:
			return event
		case nil:
			return errors.New("the records stopped coming")
		}
	}
	return ctx.Err()
}
