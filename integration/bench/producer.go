package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// producer fills a topic with franz-go. The harness's client crosses into C
// twice for each record, which about doubles the wait between measurements.
type producer struct {
	*kgo.Client
}

func newProducer(brokers, topic string, linger time.Duration) (producer, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.WithCompressor(&kafkaLZ4{}),
		kgo.ProducerLinger(linger),
		kgo.ProducerBatchMaxBytes(1<<20), // fits a record of 1 MB, and the broker's default limit
		kgo.MaxBufferedRecords(100_000),
		kgo.MaxBufferedBytes(64<<20),
		kgo.RecordDeliveryTimeout(daemon.Patience),
	)
	return producer{client}, err
}

// send returns once the broker has acknowledged every record. If acknowledged
// is not nil, it is called with each one's time in flight, one call at a time.
func (p producer) send(ctx context.Context, records iter.Seq[*kgo.Record], acknowledged func(time.Duration)) error {
	outcome := kgo.AbortingFirstErrPromise(p.Client)
	for r := range records {
		promise := outcome.Promise()
		if acknowledged != nil {
			sent, settle := time.Now(), promise
			promise = func(r *kgo.Record, err error) {
				acknowledged(time.Since(sent))
				settle(r, err)
			}
		}
		p.Produce(ctx, r, promise)
	}
	if err := errors.Join(p.Flush(ctx), outcome.Err()); err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	return ctx.Err()
}
