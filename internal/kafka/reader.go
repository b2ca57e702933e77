package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// fetchSetting is the one that a reader adjusts, unless the user has set it.
const fetchSetting = "fetch.max.bytes"

// A Reader fetches the partitions that it is told to, for one goroutine.
type Reader struct {
	config *source.Config
	// feed is replaced when fetches change size. feedMu keeps Wake from one that is being closed.
	*feed
	feedMu  sync.Mutex
	closing sync.WaitGroup
	sizer   fetchSizer
	// positions are where each partition goes on, after the runs that Fetch has returned.
	positions map[offsets.Partition]offsets.Position
	// met are the topics of those runs.
	met map[string]bool
	// unread and fault were fetched for next, which has not returned them yet.
	unread []Run
	fault  *Fault
}

// A feed is a client whose fetches have one size.
type feed struct {
	*client
	queue *queue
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
	client, err := newClient(config, false, defaults)
	if err != nil {
		return nil, err
	}
	queue, err := newQueue(client.consumer)
	if err != nil {
		client.close()
		return nil, err
	}
	return &feed{client: client, queue: queue, known: map[string]int32{}}, nil
}

// NewReader returns a reader of no partitions yet.
func NewReader(config *source.Config) (*Reader, error) {
	feed, err := newFeed(config, firstFetch)
	if err != nil {
		return nil, err
	}
	return &Reader{
		config: config, feed: feed, sizer: fetchSizer{size: firstFetch},
		positions: map[offsets.Partition]offsets.Position{}, met: map[string]bool{},
	}, nil
}

// Close frees the reader.
func (r *Reader) Close() {
	r.close()
	r.closing.Wait()
}

// Fetch waits up to wait for the first event, and returns all that is then at hand, up to about 256 KiB.
func (r *Reader) Fetch(wait time.Duration) Fetched {
	if _, fixed := r.config.Properties[fetchSetting]; !fixed {
		sizer := r.sizer.next(time.Now(), r.unfetched)
		if sizer.size != r.sizer.size {
			return Fetched{Backlog: true, Trouble: r.resize(sizer)}
		}
		r.sizer = sizer
	}
	queue := r.queue
	fetched, err := poll(r.client, func() Fetched { return queue.fetch(wait) })
	if err != nil {
		return Fetched{Fault: &Fault{errStuck}}
	}
	r.sizer.took(fetched.Runs, fetched.queued)
	for _, run := range fetched.Runs {
		if at, reads := r.positions[run.Partition]; reads && run.End > at.Offset {
			r.positions[run.Partition] = offsets.Position{Partition: run.Partition, Offset: run.End, LeaderEpoch: run.EndEpoch}
		}
		r.met[run.Topic] = true
	}
	return fetched
}

// Wake ends the wait of the Fetch that is under way, or else of the next. It may be called beside that, but not beside Close.
func (r *Reader) Wake() {
	r.feedMu.Lock()
	defer r.feedMu.Unlock()
	r.calls.Go(r.queue.wake)
}

// unfetched counts the offsets that the brokers have and the client has not. It is 0 while
// they include a topic that has not been met, since that may be compressed in any way.
func (r *Reader) unfetched() int {
	queue, positions, met := r.queue, slices.Collect(maps.Values(r.positions)), maps.Clone(r.met)
	count, _ := ask(r.client, func() (count int, _ error) { // A stuck client fails the fetch too.
		for _, at := range positions {
			behind := queue.behind(at.Partition, at.Offset)
			if behind > 0 && !met[at.Topic] {
				return 0, nil
			}
			count += behind
		}
		return count - queue.length(), nil
	})
	return count
}

// resize goes on with a new client, since one's fetches cannot change. If that fails, the old one stays.
func (r *Reader) resize(sizer fetchSizer) error {
	r.sizer = fetchSizer{size: r.sizer.size, peakFrom: time.Now(), askAt: time.Now().Add(peakLife)}
	spare, err := newFeed(r.config, sizer.size)
	if err != nil {
		return err
	}
	if err = spare.read(slices.Collect(maps.Values(r.positions))); err == nil {
		r.feedMu.Lock()
		r.feed, spare, r.sizer = spare, r.feed, sizer
		r.feedMu.Unlock()
	}
	r.closing.Go(spare.close)
	return err
}

// Read starts fetching at positions. Where one has a leader epoch, the broker
// is asked whether its log still leads there.
func (r *Reader) Read(positions []offsets.Position) error {
	if err := r.read(positions); err != nil {
		return err
	}
	for _, position := range positions {
		r.positions[position.Partition] = position
	}
	return nil
}

func (f *feed) read(positions []offsets.Position) error {
	var all, withEpoch []kafka.TopicPartition
	for _, position := range positions {
		// The client would hear of a new partition only at its next refresh, minutes later.
		if position.Number >= f.known[position.Topic] {
			metadata, err := f.metadata(&position.Topic, false, requestTimeout)
			if err != nil {
				return record.Retry(fmt.Errorf("finding %s in Kafka: %w", position.Partition, err))
			}
			if f.known[position.Topic] = int32(len(metadata.Topics[position.Topic].Partitions)); position.Number >= f.known[position.Topic] {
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

// Stop ends the fetching of partitions that are being read, and drops what was fetched of them.
func (r *Reader) Stop(partitions ...offsets.Partition) error {
	r.unread = slices.DeleteFunc(r.unread, func(run Run) bool { return slices.Contains(partitions, run.Partition) })
	for _, partition := range partitions {
		delete(r.positions, partition)
	}
	consumer := r.consumer
	stopped := list.Map(partitions, func(p offsets.Partition) kafka.TopicPartition { return topicPartition(p, kafka.OffsetInvalid) })
	return r.do(func() error { return consumer.IncrementalUnassign(stopped) })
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
