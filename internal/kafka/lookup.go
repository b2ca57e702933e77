package kafka

import (
	"context"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// longestSkip is how many offsets a Lookup reads past, rather than seek.
const longestSkip = 2000

// A Lookup reads single records, and is quickest in offset order. It joins no
// group and commits nothing.
type Lookup struct {
	cluster *Cluster
	reader  *Reader
	// reading is set while the reader has the partition of run, which is the last that it gave.
	reading bool
	run     Run
	topicID string
}

// NewLookup returns a Lookup, which connects on first use.
func (c *Cluster) NewLookup() *Lookup { return &Lookup{cluster: c} }

func (f *Lookup) Close() {
	if f.reader != nil {
		f.reader.Close()
	}
	f.reader, f.reading = nil, false
}

// Record returns the record at an offset, or nil if Kafka no longer has it. The
// position's topic id and leader epoch tell it from another that took its place.
func (f *Lookup) Record(ctx context.Context, at offsets.Position) (*record.Record, error) {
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
func (f *Lookup) readUpTo(ctx context.Context, at offsets.Position) (*record.Record, error) {
	if !f.reading || f.run.Partition != at.Partition || at.Offset < f.run.From || at.Offset > f.run.End+longestSkip {
		if err := f.seek(ctx, at); err != nil || !f.reading {
			return nil, err
		}
	}
	for f.run.End <= at.Offset {
		run, err := f.cluster.next(ctx, f.reader, 2*requestTimeout)
		if err != nil {
			return nil, err
		}
		run.From = f.run.End
		f.run = run
		if run.AtEnd && run.End <= at.Offset {
			// The log may have grown since, or been cut short: its bounds tell which.
			if err := f.seek(ctx, at); err != nil || !f.reading {
				return nil, err
			}
		}
	}
	if i := f.run.before(at.Offset); i < f.run.Len() {
		return new(f.run.Record(i)), nil
	}
	return nil, nil
}

// seek starts reading at a position, if the log has that offset.
func (f *Lookup) seek(ctx context.Context, at offsets.Position) error {
	if f.reading {
		f.reading = false
		if err := f.reader.Stop(f.run.Partition); err != nil {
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
	f.reading, f.run, f.topicID = true, Run{Partition: at.Partition, From: at.Offset, End: at.Offset}, topology.Topics[at.Topic].ID
	return f.reader.Read([]offsets.Position{topology.Position(at.Partition, at.Offset)})
}
