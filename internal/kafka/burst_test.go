package kafka

import (
	"slices"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/offsets"
)

func TestAStoppedPartitionLeavesNothingInTheBurst(t *testing.T) {
	at := func(topic string, number int32) kafka.TopicPartition {
		return kafka.TopicPartition{Topic: &topic, Partition: number}
	}
	sibling, namesake := &kafka.Message{TopicPartition: at("a", 1)}, &kafka.Message{TopicPartition: at("b", 0)}
	failure := kafka.NewError(kafka.ErrBadMsg, "corrupt", false)
	b := burst{left: []kafka.Event{&kafka.Message{TopicPartition: at("a", 0)}, sibling, kafka.PartitionEOF(at("a", 0)), namesake, failure, nil}}

	b.drop([]offsets.Partition{{Topic: "a", Number: 0}})
	if want := []kafka.Event{sibling, namesake, failure, nil}; !slices.Equal(b.left, want) {
		t.Errorf("left are %v, want %v", b.left, want)
	}
}
