package kafka

import (
	"context"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// longestSkip is how many offsets a Fetcher reads past, rather than seek.
const longestSkip = 2000

// A Fetcher reads single records, and is quickest in offset order. It joins no
// group and commits nothing.
type Fetcher struct {
	cluster *Cluster
	reader  *Reader
	// reading is set while the reader is at next in partition.
	reading   bool
	partition offsets.Partition
	next      int64
	topicID   string
}

// NewFetcher returns a Fetcher, which connects on first use.
func (c *Cluster) NewFetcher() *Fetcher { return &Fetcher{cluster: c} }

// Close frees the Fetcher's client.
func (f *Fetcher) Close() {
	if f.reader != nil {
		f.reader.Close()
	}
	f.reader, f.reading = nil, false
}

// Fetch returns the record at an offset, or nil if Kafka no longer has it. The
// position's topic id and leader epoch tell it from another that took its place.
func (f *Fetcher) Fetch(ctx context.Context, at offsets.Position) (*record.Record, error) {
	rec, err := f.readUpTo(ctx, at)
	if err != nil {
		f.Close()
		return nil, err
	}
	if rec == nil || rec.Offset != at.Offset || differ(f.topicID, at.TopicID, "") || differ(rec.LeaderEpoch, at.LeaderEpoch, offsets.NoEpoch) {
		return nil, nil
	}
	return rec, nil
}

func differ[T comparable](a, b, unknown T) bool { return a != b && a != unknown && b != unknown }

// readUpTo returns the first record at or after a position, or nil.
func (f *Fetcher) readUpTo(ctx context.Context, at offsets.Position) (*record.Record, error) {
	if !f.reading || f.partition != at.Partition || at.Offset < f.next || at.Offset > f.next+longestSkip {
		if err := f.seek(ctx, at); err != nil || !f.reading {
			return nil, err
		}
	}
	for {
		event, rec, err := f.cluster.next(ctx, f.reader)
		switch {
		case err != nil:
			return nil, err
		case event == CaughtUp && rec.Offset > at.Offset:
			f.next = rec.Offset
			return nil, nil
		case event == CaughtUp:
			// The log may have grown since, or been cut short: its bounds tell which.
			if err := f.seek(ctx, at); err != nil || !f.reading {
				return nil, err
			}
		case rec.Offset >= at.Offset:
			f.next = rec.Offset + 1
			return &rec, nil
		}
	}
}

// seek starts reading at a position, if the log has that offset.
func (f *Fetcher) seek(ctx context.Context, at offsets.Position) error {
	if f.reading {
		f.reading = false
		if err := f.reader.Stop(f.partition); err != nil {
			return err
		}
	}
	topology, err := f.cluster.Describe(ctx, []string{at.Topic})
	if err != nil || !topology.Has(at.Partition) {
		return err
	}
	bounds, err := f.cluster.Bounds(ctx, []offsets.Partition{at.Partition}, true)
	if err != nil || at.Offset < bounds[at.Partition].Low || at.Offset >= bounds[at.Partition].High {
		return err
	}
	if f.reader == nil {
		if f.reader, err = NewReader(f.cluster.config); err != nil {
			return err
		}
	}
	f.reading, f.partition, f.next, f.topicID = true, at.Partition, at.Offset, topology.Topics[at.Topic].ID
	return f.reader.Read([]offsets.Position{topology.Position(at.Partition, at.Offset)})
}
