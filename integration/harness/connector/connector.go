// Package connector writes what Debezium's PostgreSQL connector would with provide.transaction.metadata=true,
// in JSON without schemas, so that a test can choose what arrives when.
package connector

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

// A Connector has a topic for each table, and one for the transactions.
type Connector struct {
	// Prefix begins the name of each topic.
	Prefix string
	// GTID, if set, is the format of a transaction's id as in MySQL, given its number.
	GTID   string
	Topics map[string]*broker.Topic

	client *kgo.Client
	number int
}

// Markers is the key of the transaction topic among Topics.
const Markers = ""

// New creates the topics of some tables of the schema public.
func New(t testing.TB, brokers string, partitions int, tables ...string) *Connector {
	c := &Connector{Prefix: broker.UniqueName("shop"), Topics: map[string]*broker.Topic{}}
	c.Topics[Markers] = broker.NewNamedTopic(t, brokers, c.Prefix+".transaction", 1)
	for _, table := range tables {
		c.Topics[table] = broker.NewNamedTopic(t, brokers, c.Prefix+".public."+table, partitions)
	}
	var err error
	c.client, err = kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.client.Close)
	return c
}

// A Change is one to a row whose key is id. A table without a topic is counted, and not sent.
type Change struct {
	Table, Op string
	ID        int
	// Fields are the row's others, in JSON without the braces.
	Fields string
	// OtherID, if not 0, makes it a half of a change of key.
	OtherID int
}

// Snapshot returns rows that have no transaction. kind is their source.snapshot.
func (c *Connector) Snapshot(kind string, rows ...Change) (records []*kgo.Record) {
	for _, row := range rows {
		row.Op = "r"
		records = append(records, c.record(row, fmt.Sprintf(`"snapshot":%q},"transaction":null`, kind)))
	}
	return records
}

// Transaction returns the records of the next one.
func (c *Connector) Transaction(changes ...Change) []*kgo.Record {
	return slices.Collect(c.Stream(slices.Values(changes)))
}

// Stream yields the records of the next transaction. Its id is lower than the last one's, and its changes precede that commit.
func (c *Connector) Stream(changes iter.Seq[Change]) iter.Seq[*kgo.Record] {
	c.number++
	number, commit := c.number, c.number<<32
	id := func(lsn int) string {
		if c.GTID != "" {
			return fmt.Sprintf(c.GTID, number)
		}
		return fmt.Sprint(1<<30-number, ":", lsn)
	}
	marker := func(status string, lsn int, rest string) *kgo.Record {
		value := fmt.Appendf(nil, `{"status":%q,"id":%q,"ts_ms":%d,%s}`, status, id(lsn), number, rest)
		return &kgo.Record{Topic: c.Topics[Markers].Name, Value: value}
	}
	return func(yield func(*kgo.Record) bool) {
		total, counts := 0, map[string]int{}
		more := yield(marker("BEGIN", 1, `"event_count":null,"data_collections":null`))
		for change := range changes {
			total, counts[change.Table] = total+1, counts[change.Table]+1
			if c.Topics[change.Table] == nil || !more {
				continue
			}
			r := c.record(change, fmt.Sprintf(`"ts_ms":%d,"sequence":"[\"%d\",\"%d\"]"},"transaction":{"id":%q,"total_order":%[3]d,`+
				`"data_collection_order":%[5]d}`, number, commit-1<<32, total, id(total), counts[change.Table]))
			if more = yield(r); more && change.Op == "d" {
				more = yield(&kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Headers: r.Headers})
			}
		}
		var collections []string
		for table, count := range counts {
			collections = append(collections, fmt.Sprintf(`{"data_collection":"public.%s","event_count":%d}`, table, count))
		}
		if more {
			yield(marker("END", commit, fmt.Sprintf(`"event_count":%d,"data_collections":[%s]`, total, strings.Join(collections, ","))))
		}
	}
}

func (c *Connector) record(change Change, rest string) *kgo.Record {
	topic := c.Topics[change.Table]
	r := &kgo.Record{Topic: topic.Name, Partition: int32(change.ID % topic.Partitions), Key: fmt.Appendf(nil, `{"id":%d}`, change.ID)}
	before, after, header := "null", "{"+strings.TrimSuffix(fmt.Sprintf(`"id":%d,%s`, change.ID, change.Fields), ",")+"}", "__debezium.oldkey"
	switch change.Op {
	case "d":
		before, after, header = after, before, "__debezium.newkey"
	case "t":
		r.Key, after = nil, before
	}
	if change.OtherID != 0 {
		r.Headers = []kgo.RecordHeader{{Key: header, Value: fmt.Appendf(nil, `{"id":%d}`, change.OtherID)}}
	}
	r.Value = fmt.Appendf(nil, `{"before":%s,"after":%s,"op":%q,"source":{"schema":"public","table":%q,%s}`,
		before, after, change.Op, change.Table, rest)
	return r
}

// Send returns once Kafka has all the records, which may be sent again.
func (c *Connector) Send(ctx context.Context, records iter.Seq[*kgo.Record]) error {
	outcome := kgo.AbortingFirstErrPromise(c.client)
	for r := range records {
		c.client.Produce(ctx, &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers}, outcome.Promise())
	}
	return errors.Join(c.client.Flush(ctx), outcome.Err())
}

// Config returns the YAML that mirrors each table into one of its name. options are further keys of that entry.
func (c *Connector) Config(options string) string {
	return fmt.Sprintf("kafka: {topic_pattern: '%s\\.public\\..*', transaction_topic: %[1]s.transaction}\nformat: {envelope: debezium}\n"+
		"tables: [{name_from: \"topic.split('.')[2]\", allow: '\\w+', on_truncate: truncate, %s}]\n", c.Prefix, options)
}
