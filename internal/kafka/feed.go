package kafka

import (
	"fmt"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// fetchSetting is the one that a reader adjusts, unless the user has set it.
const fetchSetting = "fetch.max.bytes"

// A feed is a client whose fetches have one size.
type feed struct {
	*client
	// known has, by topic, how many partitions the client has heard of.
	known map[string]int32
}

func newFeed(config *source.Config, fetchSize int) (*feed, error) {
	// A small prefetch is enough, and bounds the memory that Go cannot see.
	defaults := kafka.ConfigMap{
		"queued.min.messages":        8000,
		"queued.max.messages.kbytes": 2048,
		fetchSetting:                 fetchSize,
		// The default sleeps a second whenever the queue is full, however fast it drains.
		"fetch.queue.backoff.ms": 5,
	}
	if _, set := config.Properties["fetch.message.max.bytes"]; !set { // Its other name.
		defaults["max.partition.fetch.bytes"] = largestFetch / 2
	}
	if config.TransactionTopic != "" {
		// A partition that is ahead is stopped and started, and a start waits for the fetch that is under way.
		defaults["fetch.wait.max.ms"] = 25
	}
	client, err := newClient(config, false, defaults)
	if err != nil {
		return nil, err
	}
	return &feed{client: client, known: map[string]int32{}}, nil
}

// find has the client hear of new partitions, as it otherwise would only at its next refresh, minutes later.
func (f *feed) find(positions []offsets.Position) error {
	for _, position := range positions {
		if position.Number >= f.known[position.Topic] {
			metadata, err := f.metadata(&position.Topic, false, requestTimeout)
			if err != nil {
				return record.Retry(fmt.Errorf("finding %s in Kafka: %w", position.Partition, err))
			}
			f.known[position.Topic] = int32(len(metadata.Topics[position.Topic].Partitions))
			if position.Number >= f.known[position.Topic] {
				return record.Retry(fmt.Errorf("not every broker knows %s yet", position.Partition))
			}
		}
	}
	return nil
}

func (f *feed) read(positions []offsets.Position) error {
	if err := f.find(positions); err != nil {
		return err
	}
	var all, withEpoch []kafka.TopicPartition
	for _, position := range positions {
		tp := topicPartition(position.Partition, kafka.Offset(position.Offset))
		all = append(all, tp)
		if position.LeaderEpoch != offsets.NoEpoch {
			tp.LeaderEpoch = &position.LeaderEpoch
			withEpoch = append(withEpoch, tp)
		}
	}
	return f.do(func() error { return f.assign(all, withEpoch) })
}

func (f *feed) assign(all, withEpoch []kafka.TopicPartition) error {
	if err := f.consumer.IncrementalAssign(all); err != nil || len(withEpoch) == 0 {
		return err
	}
	// Assign takes an epoch, but only a seek checks it.
	sought, err := f.consumer.SeekPartitions(withEpoch)
	for _, tp := range sought {
		if tp.Error != nil {
			err = tp.Error
		}
	}
	if err != nil {
		_ = f.consumer.IncrementalUnassign(all) // They were just assigned.
		return record.Retry(fmt.Errorf("seeking in Kafka: %w", err))
	}
	return nil
}
