package kafka

import (
	"context"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// Keys lends visit the Kafka key of each committed record in a range of offsets. It returns how far the log had any.
func (c *Cluster) Keys(ctx context.Context, within offsets.Range, visit func(key []byte, offset int64)) (end int64, err error) {
	reader, err := c.readFrom(offsets.Position{Partition: within.Partition, Offset: within.From, LeaderEpoch: offsets.NoEpoch})
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	var rec record.Record
	for end = within.From; ; {
		run, err := c.next(ctx, reader, 2*requestTimeout)
		if err != nil {
			return 0, err
		}
		for i := 0; i < run.Len() && run.Offset(i) < within.To; i++ {
			run.Load(&rec, i)
			if rec.Key != nil {
				visit(rec.Key, rec.Offset)
			}
			end = rec.Offset + 1
		}
		if run.AtEnd || run.End >= within.To {
			return end, nil
		}
	}
}
