package session

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
)

// Locate returns a position as places in the partitions' present logs.
func (s *Session) Locate(
	ctx context.Context, topology kafka.Topology, position source.Position, partitions []offsets.Partition,
) ([]offsets.Position, error) {
	located, err := s.Cluster.Locate(ctx, position, partitions)
	if err != nil {
		return nil, err
	}
	return list.Map(partitions, func(p offsets.Partition) offsets.Position { return topology.Position(p, located[p]) }), nil
}

// LocateInLog is Locate for a place to read from, which must be in the log.
func (s *Session) LocateInLog(
	ctx context.Context, topology kafka.Topology, position source.Position, partitions []offsets.Partition,
) ([]offsets.Position, error) {
	positions, err := s.Locate(ctx, topology, position, partitions)
	if err != nil {
		return nil, err
	}
	bounds, err := s.Cluster.Bounds(ctx, partitions, false)
	if err != nil {
		return nil, err
	}
	for _, at := range positions {
		if log := bounds[at.Partition]; at.Offset < log.Low || at.Offset > log.High {
			return nil, fmt.Errorf("%w: offset %d is outside %s, which runs from %d to %d",
				kafka.ErrPosition, at.Offset, at.Partition, log.Low, log.High)
		}
	}
	return positions, nil
}

// LocateStart is LocateInLog for kafka.start, which it blames if that does not fit.
func (s *Session) LocateStart(
	ctx context.Context, topology kafka.Topology, start source.Position, partitions []offsets.Partition,
) ([]offsets.Position, error) {
	positions, err := s.LocateInLog(ctx, topology, start, partitions)
	if errors.Is(err, kafka.ErrPosition) {
		err = setting.Under(err, "kafka", "start")
	}
	return positions, err
}

// MayPass reports whether a partition may go on after a loss, which is nil if there is none.
func (s *Session) MayPass(loss *kafka.Loss, row *offsets.State) bool {
	return loss != nil && loss.Resume != nil && (row.AcceptLoss || s.Kafka.OnDataLoss == source.ContinueOnLoss)
}

// AtDeletedRecords returns the partitions in which a position is the first offset left, after some that Kafka has deleted.
func (s *Session) AtDeletedRecords(ctx context.Context, positions []offsets.Position) (cut []offsets.Partition, err error) {
	logs, err := s.Cluster.Bounds(ctx, list.Map(positions, offsets.Position.TopicPartition), false)
	for _, at := range positions {
		if at.Offset > 0 && at.Offset == logs[at.Partition].Low {
			cut = append(cut, at.Partition)
		}
	}
	return cut, err
}

// CheckStartIsRetained warns of a start at a time that may be before the oldest record left.
func (s *Session) CheckStartIsRetained(ctx context.Context, start source.Position, positions []offsets.Position) error {
	if start.Time().IsZero() {
		return nil
	}
	cut, err := s.AtDeletedRecords(ctx, positions)
	if err != nil || len(cut) == 0 {
		return err
	}
	return fmt.Errorf("kafka.start is before the oldest record left in %s, so Kafka may have deleted some that came after it",
		SomePartitions(cut))
}

// SomePartitions names the first few of partitions.
func SomePartitions(partitions []offsets.Partition) string {
	const few = 5
	text := strings.Join(list.Map(partitions[:min(len(partitions), few)], offsets.Partition.String), ", ")
	if len(partitions) > few {
		text += fmt.Sprintf(" and %d more", len(partitions)-few)
	}
	return text
}
