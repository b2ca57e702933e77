package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A small prefetch is enough, and bounds the memory that Go cannot see.
var prefetch = kafka.ConfigMap{
	"queued.min.messages":        8000,
	"queued.max.messages.kbytes": 2048,
	"fetch.max.bytes":            512 << 10,
	"max.partition.fetch.bytes":  256 << 10,
	// The default sleeps a second whenever the queue is full, however fast it drains.
	"fetch.queue.backoff.ms": 5,
}

// A Reader fetches the partitions that it is told to, for one goroutine.
type Reader struct {
	*client
	// known has, by topic, how many partitions the client has heard of.
	known map[string]int32
	queue *queue
	// unread and fault were fetched for next, which has not returned them yet.
	unread []Run
	fault  *Fault
}

// NewReader returns a reader of no partitions yet.
func NewReader(config *source.Config) (*Reader, error) {
	client, err := newClient(config, false, prefetch)
	if err != nil {
		return nil, err
	}
	queue, err := newQueue(client.consumer)
	if err != nil {
		client.close()
		return nil, err
	}
	return &Reader{client: client, queue: queue, known: map[string]int32{}}, nil
}

// Close frees the reader.
func (r *Reader) Close() { r.close() }

// Read starts fetching at positions. Where one has a leader epoch, the broker
// is asked whether its log still leads there.
func (r *Reader) Read(positions []offsets.Position) error {
	var all, withEpoch []kafka.TopicPartition
	for _, position := range positions {
		// The client would hear of a new partition only at its next refresh, minutes later.
		if position.Number >= r.known[position.Topic] {
			metadata, err := r.metadata(&position.Topic, false, requestTimeout)
			if err != nil {
				return record.Retry(fmt.Errorf("finding %s in Kafka: %w", position.Partition, err))
			}
			if r.known[position.Topic] = int32(len(metadata.Topics[position.Topic].Partitions)); position.Number >= r.known[position.Topic] {
				return record.Retry(fmt.Errorf("not every broker knows %s yet", position.Partition))
			}
		}
		tp := topicPartition(position.Partition, kafka.Offset(position.Offset))
		all = append(all, tp)
		if position.LeaderEpoch != offsets.NoEpoch {
			tp.LeaderEpoch = &position.LeaderEpoch
			withEpoch = append(withEpoch, tp)
		}
	}
	return r.do(func() error { return r.assign(all, withEpoch) })
}

func (r *Reader) assign(all, withEpoch []kafka.TopicPartition) error {
	if err := r.consumer.IncrementalAssign(all); err != nil || len(withEpoch) == 0 {
		return err
	}
	// Assign takes an epoch, but only a seek checks it.
	sought, err := r.consumer.SeekPartitions(withEpoch)
	for _, tp := range sought {
		if tp.Error != nil {
			err = tp.Error
		}
	}
	if err != nil {
		_ = r.consumer.IncrementalUnassign(all) // They were just assigned.
		return record.Retry(fmt.Errorf("seeking in Kafka: %w", err))
	}
	return nil
}

// Stop ends the fetching of partitions that are being read, and drops what was fetched of them.
func (r *Reader) Stop(partitions ...offsets.Partition) error {
	r.unread = slices.DeleteFunc(r.unread, func(run Run) bool { return slices.Contains(partitions, run.Partition) })
	stopped := list.Map(partitions, func(p offsets.Partition) kafka.TopicPartition { return topicPartition(p, kafka.OffsetInvalid) })
	return r.do(func() error { return r.consumer.IncrementalUnassign(stopped) })
}

// A Fault is what broke a reader.
type Fault struct{ cause kafka.Error }

func (f *Fault) Error() string { return f.cause.Error() }

// NeedsProbe reports whether only a probe, by [Cluster.Check], can find the partition: its bounds do not show the fault.
func (f *Fault) NeedsProbe() bool { return f.isLasting() || f.isTruncation() }

// isLasting holds for corruption and refusals, which a new reader would meet again.
func (f *Fault) isLasting() bool {
	return !f.cause.IsFatal() && f.cause.Code() != kafka.ErrAutoOffsetReset
}

func (f *Fault) isTruncation() bool { return strings.Contains(f.cause.String(), "truncation") }

// next waits for a run, which may be only the end of a partition. Its error may be a [*Fault].
func (c *Cluster) next(ctx context.Context, r *Reader, patience time.Duration) (run Run, err error) {
	trouble := context.DeadlineExceeded
	for deadline := time.Now().Add(patience); len(r.unread) == 0; {
		switch {
		case r.fault != nil:
			return run, fmt.Errorf("reading from %s: %w", c.config, r.fault)
		case ctx.Err() != nil:
			return run, ctx.Err()
		case time.Now().After(deadline):
			return run, c.failed(trouble)
		}
		fetched := r.Fetch(100 * time.Millisecond)
		r.unread, r.fault, trouble = fetched.Runs, fetched.Fault, cmp.Or(fetched.Trouble, trouble)
	}
	run, r.unread = r.unread[0], r.unread[1:]
	return run, nil
}

// firstRun fetches at one position alone, with a client of its own.
func (c *Cluster) firstRun(ctx context.Context, at offsets.Position) (Run, error) {
	reader, err := NewReader(c.config)
	if err != nil {
		return Run{}, err
	}
	defer reader.Close()
	if err := reader.Read([]offsets.Position{at}); err != nil {
		return Run{}, err
	}
	run, err := c.next(ctx, reader, requestTimeout)
	run.From = at.Offset
	return run, err
}
