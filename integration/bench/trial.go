package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// trial is one run of one workload: a fresh topic, which all its entrants read.
type trial struct {
	daemon.CleanUps
	rig      *rig
	workload workload

	topic      string
	partitions int
	producer   producer
	produced   int64
}

// setUp takes the time for which the producer may gather a batch.
func (t *trial) setUp(ctx context.Context, linger time.Duration) (err error) {
	t.topic, t.partitions = broker.UniqueName(t.workload.name), cmp.Or(t.workload.partitions, orders.Partitions)
	topics := map[string]int{"": t.partitions}
	if t.workload.transactional {
		topics = transactionalTopics
	}
	for suffix, partitions := range topics {
		if err := t.rig.topics.CreateTopic(ctx, t.topic+suffix, partitions); err != nil {
			return err
		}
		t.OnClose(func() { _ = t.rig.topics.DeleteTopic(ctx, t.topic+suffix) }) // only frees the disk sooner
	}
	if t.producer, err = newProducer(t.rig.brokers, t.topic, linger); err != nil {
		return err
	}
	t.OnClose(t.producer.Close)
	return nil
}

// source returns the keys under kafka that name what to read.
func (t *trial) source() string {
	if t.workload.transactional {
		return fmt.Sprintf(`topic_pattern: '%s\.public\..*', transaction_topic: %[1]s%s`, t.topic, markersSuffix)
	}
	return "topics: [" + t.topic + "]"
}

// next yields the workload's next count records.
func (t *trial) next(ctx context.Context, count int64) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for end := t.produced + count; t.produced < end && ctx.Err() == nil; {
			r := t.workload.record(t.produced, make([]byte, 0, 256))
			t.produced++
			if !yield(&kgo.Record{Partition: r.Partition, Key: r.Key, Value: r.Value}) {
				return
			}
		}
	}
}

func (t *trial) produce(ctx context.Context, count int64) error {
	if t.workload.transactional {
		return t.producer.send(ctx, t.nextTransactions(ctx, count), nil)
	}
	return t.producer.send(ctx, t.next(ctx, count), nil)
}

// lastValues returns the value of each partition's last record.
func (t *trial) lastValues() (values []string) {
	seen := map[int32]bool{}
	for n := t.produced - 1; n >= 0 && len(seen) < t.partitions; n-- {
		if r := t.workload.record(n, nil); !seen[r.Partition] {
			seen[r.Partition] = true
			values = append(values, string(r.Value))
		}
	}
	return values
}

// warmUp lets the entrants move count records, in instalments, so that a JVM
// also compiles the code that runs once for each batch.
func (t *trial) warmUp(ctx context.Context, count int64, entrants ...*entrant) error {
	const instalments = 4
	for i := range int64(instalments) {
		if err := t.produce(ctx, (count+instalments-1-i)/instalments); err != nil {
			return err
		}
		for _, e := range entrants {
			if err := e.catchUp(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
