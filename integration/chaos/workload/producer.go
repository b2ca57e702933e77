package workload

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A Producer sends rounds, one at a time, and enters them in a history.
// Kafka's failures are not errors here: they leave outcomes in doubt.
type Producer struct {
	Brokers []string
	Topic   string
	// Partitions is how many the producer knows of. See [Producer.Discover].
	Partitions int
	History    *History
	// TransactionalID is empty for a plain producer.
	TransactionalID string

	client *kgo.Client
}

func (p *Producer) connect() (err error) {
	if p.client != nil {
		return nil
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(p.Brokers...), kgo.DefaultProduceTopic(p.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(MaxRound), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }), kgo.DisableClientMetrics(),
	}
	if p.TransactionalID != "" {
		options = append(options, kgo.TransactionalID(p.TransactionalID), kgo.TransactionTimeout(daemon.Patience/2))
	}
	p.client, err = kgo.NewClient(options...)
	return err
}

// Close drops the connections. A later round opens new ones, which also settles
// any transaction that was left open.
func (p *Producer) Close() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

// Discover takes a step towards using all of a topic's partitions.
func (p *Producer) Discover(total int) {
	if p.client == nil || p.Partitions >= total {
		return
	}
	if leader, _, err := p.client.PartitionLeader(p.Topic, int32(p.Partitions)); err == nil && leader >= 0 {
		p.Partitions++
	} else {
		p.client.ForceMetadataRefresh()
	}
}

// Send sends a round, with a record for each partition at least. A
// transactional producer commits it, or aborts it once it is in the log.
func (p *Producer) Send(size int, abort bool) (*Round, error) {
	if err := p.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), daemon.Patience)
	defer cancel()
	round := p.History.begin(min(max(size, p.Partitions), MaxRound), p.Partitions)
	defer p.History.end(round)
	if p.TransactionalID == "" {
		p.produce(ctx, round)
		return round, nil
	}

	round.Outcome = Aborted
	if p.client.BeginTransaction() != nil || !p.produce(ctx, round) {
		p.Close()
		return round, nil
	}
	err := p.client.EndTransaction(ctx, kgo.TransactionEndTry(!abort))
	if err != nil {
		p.Close()
	}
	if !abort && err == nil {
		round.Outcome = Committed
	} else if !abort {
		round.Outcome = InDoubt
	}
	return round, nil
}

// produce notes the offsets, and reports whether all were acknowledged.
func (p *Producer) produce(ctx context.Context, round *Round) bool {
	const longestValue = 80
	var answered sync.WaitGroup
	answered.Add(len(round.Offsets))
	records := make([]kgo.Record, len(round.Offsets))
	values := make([]byte, 0, longestValue*len(records))
	for place := range records {
		transfer, from := round.Transfer(place), len(values)
		values = transfer.AppendJSON(values)
		records[place].Partition, records[place].Value = transfer.Partition, values[from:]
		p.client.Produce(ctx, &records[place], func(record *kgo.Record, err error) {
			if err == nil && record.Offset >= 0 {
				round.Offsets[place] = record.Offset
			}
			answered.Done()
		})
	}
	if p.client.Flush(ctx) != nil {
		p.Close() // Fails the records that are still waiting.
	}
	answered.Wait()
	return p.client != nil && round.Acknowledged()
}
