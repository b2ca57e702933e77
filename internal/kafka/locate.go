package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/offsets"
)

// ErrPosition matches the error for a position that does not fit the partitions.
var ErrPosition = errors.New("the position does not fit")

// Locate returns where a position is in each of partitions. Offsets must be
// given for exactly those.
func (c *Cluster) Locate(ctx context.Context, position source.Position, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	for _, partition := range position.Listed() {
		if !slices.Contains(partitions, partition) {
			return nil, fmt.Errorf("%w: it names %s, which this configuration does not read", ErrPosition, partition)
		}
	}
	located, asked := map[offsets.Partition]int64{}, map[offsets.Partition]kafka.OffsetSpec{}
	for _, partition := range partitions {
		switch offset, covered := position.Offset(partition); {
		case !covered:
			return nil, fmt.Errorf("%w: it has no offset for %s; give every partition one, or -2 for earliest or -1 for latest", ErrPosition, partition)
		case offset >= 0:
			located[partition] = offset
		case !position.Time().IsZero():
			// Records have whole milliseconds, so a time between two rounds up.
			asked[partition] = kafka.NewOffsetSpecForTimestamp(position.Time().Add(time.Millisecond - 1).UnixMilli())
		case offset == source.LatestOffset:
			asked[partition] = kafka.LatestOffsetSpec
		default:
			asked[partition] = kafka.EarliestOffsetSpec
		}
	}
	if !position.Time().IsZero() {
		// Asked first: a record that comes between the two answers is then not passed over.
		var err error
		if located, err = c.Locate(ctx, source.Latest(), partitions); err != nil {
			return nil, err
		}
	}
	found, err := c.listOffsets(ctx, asked, kafka.IsolationLevelReadCommitted)
	for partition, offset := range found {
		if offset >= 0 {
			located[partition] = offset
		}
	}
	return located, err
}
