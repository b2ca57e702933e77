package kafka_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	confluent "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

func expectNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fetchAll reads each partition of a topic to its end, and returns the records by partition.
func fetchAll(t *testing.T, topic *broker.Topic, properties map[string]string) (*kafka.Reader, [][]record.Record) {
	reader, err := kafka.NewReader(&source.Config{Brokers: []string{topic.Brokers}, GroupID: "unused", Properties: properties})
	expectNoError(t, err)
	t.Cleanup(reader.Close)
	for number := range int32(topic.Partitions) {
		at := offsets.Position{Partition: offsets.Partition{Topic: topic.Name, Number: number}, LeaderEpoch: offsets.NoEpoch}
		expectNoError(t, reader.Read([]offsets.Position{at}))
	}
	records, ended, ends := make([][]record.Record, topic.Partitions), make([]int64, topic.Partitions), topic.Ends()
	harness.Await(t, func() error {
		for fetched := (kafka.Fetched{Backlog: true}); fetched.Backlog || len(fetched.Runs) > 0; {
			if fetched = reader.Fetch(50 * time.Millisecond); fetched.Fault != nil {
				t.Fatal(fetched.Fault)
			}
			for _, run := range fetched.Runs {
				for i := range run.Len() {
					records[run.Number] = append(records[run.Number], run.Record(i))
				}
				if run.AtEnd {
					ended[run.Number] = run.End
				}
			}
		}
		if !reflect.DeepEqual(ended, ends) {
			return fmt.Errorf("the partitions have ended at %v, not %v", ended, ends)
		}
		return nil
	})
	return reader, records
}

// pollAll reads partition 0 as confluent-kafka-go does.
func pollAll(t *testing.T, topic *broker.Topic, count int) (records []record.Record) {
	consumer, err := confluent.NewConsumer(&confluent.ConfigMap{"bootstrap.servers": topic.Brokers, "group.id": "unused", "enable.auto.commit": false})
	expectNoError(t, err)
	defer func() { expectNoError(t, consumer.Close()) }()
	expectNoError(t, consumer.Assign([]confluent.TopicPartition{{Topic: &topic.Name}}))
	for range count {
		m, err := consumer.ReadMessage(time.Minute)
		expectNoError(t, err)
		at := m.TopicPartition
		rec := record.Record{
			Topic: *at.Topic, Partition: at.Partition, Offset: int64(at.Offset), LeaderEpoch: *m.LeaderEpoch,
			Timestamp: m.Timestamp, Key: m.Key, Value: m.Value,
		}
		for _, header := range m.Headers {
			rec.Headers = append(rec.Headers, record.Header(header))
		}
		records = append(records, rec)
	}
	return records
}

// It fails if an upgrade moves Consumer.handle.rkq, or changes what take.h declares.
func TestRecordsArriveAsPollGivesThem(t *testing.T) {
	t.Parallel()
	text := func(size int) []byte { return bytes.Repeat([]byte("0123456"), size/7) }
	headers := []confluent.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "é", Value: []byte{0, 1}}, {Key: "é", Value: text(70)}}
	sent := []broker.Record{
		{},
		{Key: []byte{}, Value: []byte{}},
		{Key: []byte("key"), Timestamp: time.UnixMilli(1)},
		{Value: []byte("value"), Timestamp: time.UnixMilli(1 << 42)},
		{Headers: headers},
		{Key: text(1 << 20), Value: text(2 << 20), Headers: headers},
		{Value: text(200 << 10)},
		{Value: text(200 << 10)},
		{Headers: []confluent.Header{{Key: "outsize", Value: text(1 << 20)}}},
	}
	for n := range 5000 {
		sent = append(sent, broker.Record{Key: fmt.Append(nil, n), Value: text(n % 100), Headers: headers[:n%5]})
	}
	topic := broker.NewTopic(t, broker.Shared(t), 1)
	topic.Produce(sent...)
	topic.Begin(broker.Values(0, "aborted")...).Abort()
	topic.Begin(broker.Values(0, "committed")...).Commit()

	_, fetched := fetchAll(t, topic, nil)
	if len(fetched[0]) != len(sent)+1 {
		t.Fatalf("got %d records, want %d", len(fetched[0]), len(sent)+1)
	}
	for i, want := range pollAll(t, topic, len(sent)+1) {
		if got := fetched[0][i]; !reflect.DeepEqual(got, want) {
			t.Fatalf("record %d: got %.300s, want %.300s", i, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
		}
	}
}

func TestAReaderChangesItsFetchesWithoutLosingItsPlace(t *testing.T) {
	t.Parallel()
	const partitions, each = 3, 20_000
	topic := broker.NewTopic(t, broker.Shared(t), partitions)
	var sent []broker.Record
	for n := range partitions * each {
		sent = append(sent, broker.Record{Partition: int32(n % partitions), Value: make([]byte, 1000)})
	}
	topic.Produce(sent...)
	for want, properties := range map[int]map[string]string{512 << 10: nil, 8 << 10: {"fetch.max.bytes": "100000"}} {
		reader, fetched := fetchAll(t, topic, properties)
		if reader.FetchSize() != want {
			t.Errorf("with %v it chose %d, want %d", properties, reader.FetchSize(), want)
		}
		for number, records := range fetched {
			for i, rec := range records {
				if rec.Offset != int64(i) || len(records) != each {
					t.Fatalf("partition %d: record %d of %d has offset %d", number, i, len(records), rec.Offset)
				}
			}
		}
	}
}
