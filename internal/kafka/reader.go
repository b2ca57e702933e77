package kafka

import (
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
	// burst has the events that the client has handed over, and Poll has not.
	burst burst
}

// NewReader returns a reader of no partitions yet.
func NewReader(config *source.Config) (*Reader, error) {
	client, err := newClient(config, false, prefetch)
	if err != nil {
		return nil, err
	}
	return &Reader{client: client, known: map[string]int32{}}, nil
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
	r.burst.drop(partitions)
	stopped := list.Map(partitions, func(p offsets.Partition) kafka.TopicPartition { return topicPartition(p, kafka.OffsetInvalid) })
	return r.do(func() error { return r.consumer.IncrementalUnassign(stopped) })
}

// Event is what [Reader.Poll] found.
type Event int

// The events.
const (
	// Nothing came in time.
	Nothing Event = iota
	// Fetched is a record.
	Fetched
	// CaughtUp says that a partition has no more committed records below an
	// offset. The record has only the partition and that offset.
	CaughtUp
	// Troubled is a failure that the client gets over by itself.
	Troubled
	// Broken is a failure after which some partition has stopped, or would pass
	// over records. The client does not say which, so nothing more from this
	// reader can be trusted. The error is a [*Fault].
	Broken
)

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

// Poll waits up to timeout for the next event, and fills rec if it has one.
func (r *Reader) Poll(timeout time.Duration, rec *record.Record) (Event, error) {
	switch event := r.burst.next(r.client, timeout).(type) {
	case *kafka.Message:
		if err := event.TopicPartition.Error; err != nil {
			return Troubled, err
		}
		*rec = record.Record{
			Topic: *event.TopicPartition.Topic, Partition: event.TopicPartition.Partition, Offset: int64(event.TopicPartition.Offset),
			LeaderEpoch: epoch(event.TopicPartition), Timestamp: event.Timestamp, Key: event.Key, Value: event.Value,
		}
		if len(event.Headers) > 0 {
			rec.Headers = make([]record.Header, len(event.Headers))
			for i, header := range event.Headers {
				rec.Headers[i] = record.Header(header)
			}
		}
		return Fetched, nil
	case kafka.PartitionEOF:
		*rec = record.Record{Topic: *event.Topic, Partition: event.Partition, Offset: int64(event.Offset)}
		return CaughtUp, nil
	case kafka.Error:
		// A batch that cannot be read is skipped, and since gaps are normal nothing else would show it.
		if event.IsFatal() || slices.Contains([]kafka.ErrorCode{
			kafka.ErrAutoOffsetReset, kafka.ErrTopicAuthorizationFailed, kafka.ErrBadMsg, kafka.ErrNotImplemented, kafka.ErrBadCompression,
		}, event.Code()) {
			return Broken, &Fault{event}
		}
		return Troubled, event
	}
	return Nothing, nil
}

// EpochAt returns the leader epoch that goes with the offset of a [CaughtUp].
// An older record's would look like a truncated log.
func (r *Reader) EpochAt(partition offsets.Partition, offset int64) int32 {
	positions, err := ask(r.client, func() ([]kafka.TopicPartition, error) {
		return r.consumer.Position([]kafka.TopicPartition{topicPartition(partition, 0)})
	})
	if err != nil || int64(positions[0].Offset) != offset {
		return offsets.NoEpoch
	}
	return epoch(positions[0])
}

func epoch(tp kafka.TopicPartition) int32 {
	if tp.LeaderEpoch == nil {
		return offsets.NoEpoch
	}
	return *tp.LeaderEpoch
}
