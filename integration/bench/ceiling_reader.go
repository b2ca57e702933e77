package main

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

// A discarder takes one core's partitions from Lockstep's Kafka client, and does nothing with the records.
type discarder struct {
	*kafka.Reader
	unfinished map[offsets.Partition]bool
}

func newDiscarder(t *trial, core, cores int) (*discarder, error) {
	reader, err := kafka.NewReader(&source.Config{Brokers: []string{t.rig.brokers}, GroupID: "limit"})
	if err != nil {
		return nil, err
	}
	d := &discarder{reader, map[offsets.Partition]bool{}}
	var positions []offsets.Position
	for number := core; number < t.partitions; number += cores {
		partition := offsets.Partition{Topic: t.topic, Number: int32(number)}
		positions = append(positions, offsets.Position{Partition: partition, LeaderEpoch: offsets.NoEpoch})
		d.unfinished[partition] = true
	}
	if len(positions) > 0 {
		err = d.Read(positions)
	}
	if err != nil {
		d.Close()
	}
	return d, err
}

// discarding reads about count records, or else to the partitions' ends.
func (d *discarder) discarding(count int64) task {
	return func(ctx context.Context) error {
		for count > 0 && len(d.unfinished) > 0 && ctx.Err() == nil {
			fetched := d.Fetch(time.Second)
			if fetched.Fault != nil {
				return fetched.Fault
			}
			for _, run := range fetched.Runs {
				count -= int64(run.Len())
				if run.AtEnd {
					delete(d.unfinished, run.Partition)
				}
			}
		}
		return ctx.Err()
	}
}
