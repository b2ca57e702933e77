package broker_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

func TestMain(m *testing.M) { broker.Main(m) }

func TestRecordsArriveAsGiven(t *testing.T) {
	topic := broker.NewTopic(t, broker.Shared(t), 1)
	sent := broker.Record{
		Key:       []byte("k"),
		Value:     bytes.Repeat([]byte("x"), 10<<20),
		Headers:   []kafka.Header{{Key: "h", Value: []byte("v")}},
		Timestamp: time.UnixMilli(1000),
	}
	topic.Produce(sent, broker.Record{}, broker.Record{Value: []byte{}})

	got := read(t, topic, 3)
	if first := got[0]; !bytes.Equal(first.Value, sent.Value) || string(first.Key) != "k" ||
		string(first.Headers[0].Value) != "v" || !first.Timestamp.Equal(sent.Timestamp) {
		t.Errorf("the record changed: %d bytes, key %q, %v, %v", len(first.Value), first.Key, first.Headers, first.Timestamp)
	}
	if got[1].Value != nil || got[2].Value == nil {
		t.Errorf("null and empty arrived as %#v and %#v", got[1].Value, got[2].Value)
	}
}

func TestTransactions(t *testing.T) {
	topic := broker.NewTopic(t, broker.Shared(t), 1)
	open := topic.Begin(broker.Values(0, "aborted")...)
	expectEnds(t, topic, 1)
	open.Abort()
	topic.Begin(broker.Values(0, "committed")...).Commit()
	expectEnds(t, topic, 4)
	if got := read(t, topic, 1)[0]; string(got.Value) != "committed" {
		t.Errorf("read %q first", got.Value)
	}
}

func TestChangingATopic(t *testing.T) {
	topic := broker.NewTopic(t, broker.Shared(t), 1)
	topic.Send("a", "b", "c")
	topic.DeleteRecords(0, 2)
	if got := read(t, topic, 1)[0]; string(got.Value) != "c" {
		t.Errorf("read %q first", got.Value)
	}
	topic.AddPartitions(1)
	topic.Produce(broker.Values(1, "d")...)
	expectEnds(t, topic, 3, 1)
	topic.Recreate()
	topic.Send("e")
	expectEnds(t, topic, 1, 0)
}

func TestRestart(t *testing.T) {
	server := broker.Dedicated(t, broker.Options{Listeners: map[string]string{"OTHER": "PLAINTEXT"}})
	topic := broker.NewTopic(t, server.Listener("OTHER"), 1)
	for _, end := range []func(){server.Kill, server.Stop} {
		topic.Send("a")
		end()
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
	}
	expectEnds(t, topic, 2)
}

func expectEnds(t *testing.T, topic *broker.Topic, want ...int64) {
	t.Helper()
	if got := topic.Ends(); !slices.Equal(got, want) {
		t.Fatalf("the partitions end at %v, want %v", got, want)
	}
}

// read returns the first n committed records of partition 0.
func read(t *testing.T, topic *broker.Topic, n int) []*kafka.Message {
	t.Helper()
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": topic.Brokers, "group.id": "reader", "enable.auto.commit": false})
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	if err := consumer.Assign([]kafka.TopicPartition{{Topic: &topic.Name, Offset: kafka.OffsetBeginning}}); err != nil {
		t.Fatal(err)
	}
	messages := make([]*kafka.Message, n)
	for i := range messages {
		if messages[i], err = consumer.ReadMessage(daemon.Patience); err != nil {
			t.Fatal(err)
		}
	}
	return messages
}
