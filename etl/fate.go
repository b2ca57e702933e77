package etl

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
)

// mapRecord returns a record's rows, or what keeps it from having them, the same for every command.
func (s *session) mapRecord(ctx context.Context, mapper *transform.Mapper, rec *record.Record, tables transform.Tables) ([]relation.Row, error) {
	rows, err := mapper.Map(ctx, rec, tables)
	if err != nil || !slices.ContainsFunc(rows, func(row relation.Row) bool { return row.Op == relation.Truncate }) {
		return rows, err
	}
	topology, err := s.cluster.Describe(ctx, []string{rec.Topic})
	if err != nil {
		return nil, err
	}
	if topology.Topics[rec.Topic].Partitions > 1 {
		return nil, errors.New("it truncates a table, and a topic of several partitions cannot tell which of their records came before; " +
			"set on_truncate: skip, and once Lockstep has caught up delete the rows that the source no longer has")
	}
	return rows, nil
}
