package etl

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
)

// locate returns a position as places in the partitions' present logs.
func (s *session) locate(ctx context.Context, topology kafka.Topology, position Position, partitions []offsets.Partition) ([]offsets.Position, error) {
	located, err := s.cluster.Locate(ctx, position, partitions)
	if err != nil {
		return nil, err
	}
	positions := make([]offsets.Position, len(partitions))
	for i, partition := range partitions {
		positions[i] = topology.Position(partition, located[partition])
	}
	return positions, nil
}

// locateInLog is locate for a place to read from, which must be in the log.
func (s *session) locateInLog(ctx context.Context, topology kafka.Topology, position Position, partitions []offsets.Partition) ([]offsets.Position, error) {
	positions, err := s.locate(ctx, topology, position, partitions)
	if err != nil {
		return nil, err
	}
	bounds, err := s.cluster.Bounds(ctx, partitions, false)
	if err != nil {
		return nil, err
	}
	for _, at := range positions {
		if log := bounds[at.Partition]; at.Offset < log.Low || at.Offset > log.High {
			return nil, fmt.Errorf("%w: offset %d is outside %s, which runs from %d to %d", kafka.ErrPosition, at.Offset, at.Partition, log.Low, log.High)
		}
	}
	return positions, nil
}

// locateStart is locateInLog for kafka.start, which it blames if that does not fit.
func (s *session) locateStart(ctx context.Context, topology kafka.Topology, start Position, partitions []offsets.Partition) ([]offsets.Position, error) {
	positions, err := s.locateInLog(ctx, topology, start, partitions)
	if errors.Is(err, kafka.ErrPosition) {
		err = setting.Under(err, "kafka", "start")
	}
	return positions, err
}

// mayPass reports whether a partition may go on after a loss, which is nil if there is none.
func (s *session) mayPass(loss *kafka.Loss, row *offsets.State) bool {
	return loss != nil && loss.Resume != nil && (row.AcceptLoss || s.config.Kafka.OnDataLoss == source.ContinueOnLoss)
}
