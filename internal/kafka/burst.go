package kafka

import (
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
)

// The bounds of a burst, which should fit into the processor's cache.
const (
	burstEvents = 256
	burstBytes  = 128 << 10
)

// A burst takes many events from the client at once. Taking turns with it for
// each record costs a tenth more, as its code and ours evict each other.
//
// Anything but a record ends a burst, so the client's positions are still those
// of that event when it is handled.
type burst struct {
	room [burstEvents]kafka.Event
	// left is the part of room that has not been handed out.
	left []kafka.Event
}

// next returns the next event, or nil if there is none within timeout.
func (b *burst) next(c *client, timeout time.Duration) kafka.Event {
	if len(b.left) == 0 {
		b.left = c.poll(func() []kafka.Event { return gather(b.room[:0], c.consumer, timeout) })
	}
	event := b.left[0]
	b.left[0], b.left = nil, b.left[1:]
	return event
}

func gather(events []kafka.Event, consumer *kafka.Consumer, timeout time.Duration) []kafka.Event {
	for size := 0; len(events) < burstEvents && size < burstBytes; timeout = 0 {
		event := consumer.Poll(int(timeout.Milliseconds()))
		events = append(events, event)
		message, isRecord := event.(*kafka.Message)
		if !isRecord {
			break
		}
		size += len(message.Key) + len(message.Value)
		for _, header := range message.Headers {
			size += len(header.Key) + len(header.Value)
		}
	}
	return events
}

// drop forgets what is left of some partitions. Read again from an earlier
// offset, they would otherwise seem to have a gap.
func (b *burst) drop(partitions []offsets.Partition) {
	b.left = slices.DeleteFunc(b.left, func(event kafka.Event) bool {
		var at kafka.TopicPartition
		switch event := event.(type) {
		case *kafka.Message:
			at = event.TopicPartition
		case kafka.PartitionEOF:
			at = kafka.TopicPartition(event)
		}
		return at.Topic != nil && slices.Contains(partitions, offsets.Partition{Topic: *at.Topic, Number: at.Partition})
	})
}
