package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

// A Reader fetches the partitions that it is told to, for one goroutine.
type Reader struct {
	config *source.Config
	// feed is replaced when fetches change size. feedMu keeps Wake from one that is being closed.
	*feed
	feedMu    sync.Mutex
	successor *successor
	sizer     fetchSizer
	// positions are where each partition goes on, after the runs that Fetch has returned.
	positions map[offsets.Partition]offsets.Position
	// met are the topics of those runs.
	met map[string]bool
	// unread and fault were fetched for next, which has not returned them yet.
	unread []Run
	fault  *Fault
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

func (r *Reader) Close() {
	r.dropSuccessor()
	r.close()
}

// Fetch waits up to wait for the first event, and returns all that is then at hand, up to about 256 KiB.
func (r *Reader) Fetch(wait time.Duration) Fetched {
	if r.successorIsDue() {
		return Fetched{Backlog: true, Trouble: r.changeFeed()}
	}
	queue := r.queue
	fetched, err := poll(r.client, func() Fetched { return queue.fetch(min(wait, untilPulse())) })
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
	r.wake()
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

// readFrom returns a reader that has started at some positions.
func (c *Cluster) readFrom(positions ...offsets.Position) (*Reader, error) {
	reader, err := NewReader(c.config)
	if err != nil {
		return nil, err
	}
	if err := reader.Read(positions); err != nil {
		reader.Close()
		return nil, err
	}
	return reader, nil
}

// firstRun fetches at one position alone, with a client of its own.
func (c *Cluster) firstRun(ctx context.Context, at offsets.Position) (Run, error) {
	reader, err := c.readFrom(at)
	if err != nil {
		return Run{}, err
	}
	defer reader.Close()
	run, err := c.next(ctx, reader, requestTimeout)
	run.From = at.Offset
	return run, err
}
