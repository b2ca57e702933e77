package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// Topic is a test's topic. Its methods fail that test on any error, so they
// belong on the test's goroutine; other goroutines use Client.
type Topic struct {
	Name       string
	Brokers    string
	Partitions int
	Client     *Client

	t       testing.TB
	configs []string
}

// NewTopic creates a uniquely named topic, which is deleted when the test ends.
// Each of configs is written name=value.
func NewTopic(t testing.TB, brokers string, partitions int, configs ...string) *Topic {
	t.Helper()
	return NewNamedTopic(t, brokers, UniqueName("topic"), partitions, configs...)
}

// NewNamedTopic is NewTopic for a test that cares about the name.
func NewNamedTopic(t testing.TB, brokers, name string, partitions int, configs ...string) *Topic {
	t.Helper()
	topic := &Topic{
		Name: name, Brokers: brokers, t: t,
		configs: append([]string{"max.message.bytes=" + strconv.Itoa(MaxRecordBytes)}, configs...),
	}
	topic.Create(partitions)
	first := topic.Client // closed after this clean-up, unlike a later one
	t.Cleanup(func() {
		// The test may have deleted the topic, or stopped its broker.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = first.Admin.DeleteTopics(ctx, []string{name})
	})
	return topic
}

// UniqueName returns prefix with a random ending, for a topic or a group.
func UniqueName(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:10]) }

// Values returns a record for each value, on one partition and with no key.
func Values(partition int32, values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i] = Record{Partition: partition, Value: []byte(value)}
	}
	return records
}

// Send produces values to partition 0.
func (t *Topic) Send(values ...string) {
	t.t.Helper()
	t.Produce(Values(0, values...)...)
}

// Produce sends records, and returns once they are acknowledged.
func (t *Topic) Produce(records ...Record) {
	t.t.Helper()
	must(t.t, t.Client.Produce(t.Name, slices.Values(records)))
}

// Ends returns each partition's high watermark.
func (t *Topic) Ends() []int64 {
	t.t.Helper()
	ends, err := t.Client.Ends(t.context(), t.Name, t.Partitions)
	must(t.t, err)
	return ends
}

// DeleteRecords removes a partition's records below an offset, as retention would.
func (t *Topic) DeleteRecords(partition int32, below int64) {
	t.t.Helper()
	result, err := t.Client.Admin.DeleteRecords(t.context(),
		[]kafka.TopicPartition{{Topic: &t.Name, Partition: partition, Offset: kafka.Offset(below)}})
	must(t.t, err)
	must(t.t, result.DeleteRecordsResults[0].TopicPartition.Error)
}

// AddPartitions adds n partitions.
func (t *Topic) AddPartitions(n int) {
	t.t.Helper()
	t.Partitions += n
	must(t.t, t.Client.GrowTopic(t.context(), t.Name, t.Partitions))
}

// Delete deletes the topic.
func (t *Topic) Delete() {
	t.t.Helper()
	must(t.t, t.Client.DeleteTopic(t.context(), t.Name))
}

// Create creates the topic again after Delete: empty, and with a new topic id.
func (t *Topic) Create(partitions int) {
	t.t.Helper()
	// The former client's sequence numbers belong to the former topic.
	t.Client, t.Partitions = t.connect(nil), partitions
	must(t.t, t.Client.CreateTopic(t.context(), t.Name, partitions, t.configs...))
}

// Recreate is Delete, then Create with as many partitions.
func (t *Topic) Recreate() {
	t.t.Helper()
	t.Delete()
	t.Create(t.Partitions)
}

func (t *Topic) connect(properties kafka.ConfigMap) *Client {
	t.t.Helper()
	client, err := Connect(t.Brokers, properties)
	must(t.t, err)
	t.t.Cleanup(client.Close)
	return client
}

func (t *Topic) context() context.Context {
	ctx, cancel := context.WithTimeout(t.t.Context(), daemon.Patience)
	t.t.Cleanup(cancel)
	return ctx
}

// Transaction is an open Kafka transaction on one topic.
type Transaction struct {
	topic   *Topic
	client  *Client
	written map[int32]bool // by partition
}

// Begin opens a transaction and produces records in it. It may be left open.
func (t *Topic) Begin(records ...Record) *Transaction {
	t.t.Helper()
	client := t.connect(kafka.ConfigMap{
		"transactional.id":       UniqueName("producer"),
		"transaction.timeout.ms": int((10 * time.Minute).Milliseconds()),
	})
	must(t.t, client.producer.InitTransactions(t.context()))
	must(t.t, client.producer.BeginTransaction())
	tx := &Transaction{topic: t, client: client, written: map[int32]bool{}}
	tx.Produce(records...)
	return tx
}

// Produce adds records to the transaction, and returns once they are in the log.
func (tx *Transaction) Produce(records ...Record) {
	tx.topic.t.Helper()
	for _, r := range records {
		tx.written[r.Partition] = true
	}
	must(tx.topic.t, tx.client.Produce(tx.topic.Name, slices.Values(records)))
}

// Commit commits the transaction, and waits for its markers.
func (tx *Transaction) Commit() {
	tx.topic.t.Helper()
	tx.end(tx.client.producer.CommitTransaction)
}

// Abort aborts the transaction, and waits for its markers.
func (tx *Transaction) Abort() {
	tx.topic.t.Helper()
	tx.end(tx.client.producer.AbortTransaction)
}

// end waits because the coordinator answers before it writes the markers.
func (tx *Transaction) end(finish func(context.Context) error) {
	topic := tx.topic
	topic.t.Helper()
	before := topic.Ends()
	must(topic.t, finish(topic.context()))
	must(topic.t, daemon.Await(topic.t.Context(), func(context.Context) error {
		after := topic.Ends()
		for partition := range tx.written {
			if after[partition] == before[partition] {
				return fmt.Errorf("%s/%d has no transaction marker", topic.Name, partition)
			}
		}
		return nil
	}))
}
