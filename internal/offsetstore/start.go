package offsetstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

// Seed gives a row to each partition that lacks one, in one transaction. On
// the group's first start, which is when it has no rows, they stand at start;
// later they stand at beginning. start is asked only on a first start.
func (s *Store) Seed(ctx context.Context, beginning []offsets.Position, start func(pgx.Tx) ([]offsets.Position, error)) error {
	return s.Transact(ctx, LeaseTimeout, func(tx pgx.Tx) error {
		if err := s.lockGroup(ctx, tx); err != nil {
			return err
		}
		var known bool
		err := tx.QueryRow(ctx, s.SQL(`SELECT EXISTS (SELECT FROM {schema}.kafka_offsets WHERE consumer_group = $1)`), s.Group).Scan(&known)
		positions := beginning
		if err == nil && !known {
			positions, err = start(tx)
		}
		if err != nil {
			return err
		}
		// ON CONFLICT would wait for a batch that is updating the row.
		_, err = tx.Exec(ctx, s.SQL(`
			WITH seeded AS (
				INSERT INTO {schema}.kafka_offsets (consumer_group, topic, partition, "offset", cluster_id, topic_id, paused)
				SELECT $1, *, `+inheritedPause+` FROM `+positionRows+`
				WHERE NOT EXISTS (SELECT FROM {schema}.kafka_offsets o WHERE (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition))
				RETURNING *
			)
			INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", event)
			SELECT $1, topic, partition, "offset", 'start' FROM seeded`), s.positionArgs(positions)...)
		return err
	})
}

const positionRows = `unnest($2::text[], $3::int[], $4::bigint[], $5::text[], $6::text[])
	p(topic, partition, "offset", cluster_id, topic_id)`

func (s *Store) positionArgs(positions []offsets.Position) []any {
	return []any{
		s.Group, topics(positions), numbers(positions),
		list.Map(positions, func(p offsets.Position) int64 { return p.Offset }),
		list.Map(positions, func(p offsets.Position) string { return p.ClusterID }),
		list.Map(positions, func(p offsets.Position) string { return p.TopicID }),
	}
}

// A Pipeline is what a group remembers of the configuration that runs it.
type Pipeline struct {
	// Targets name its tables.
	Targets []string
	// GoCode is set if it has a Go transform or a hook, which the command lacks.
	GoCode bool
}

// Pipeline returns what the group remembers; nothing, before its first start.
func (s *Store) Pipeline(ctx context.Context) (Pipeline, error) {
	var stored Pipeline
	err := s.Pool.QueryRow(ctx, s.SQL(`
		SELECT targets, go_code FROM {schema}.lockstep_groups
		WHERE consumer_group = $1 AND EXISTS (SELECT FROM {schema}.kafka_offsets WHERE consumer_group = $1)`), s.Group).
		Scan(&stored.Targets, &stored.GoCode)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return stored, err
}

// CheckPipeline refuses a pipeline that shares no target with the group's.
func (s *Store) CheckPipeline(ctx context.Context, pipeline Pipeline) error {
	stored, err := s.Pipeline(ctx)
	isShared := func(target string) bool { return slices.Contains(stored.Targets, target) }
	if err != nil || stored.Targets == nil || slices.ContainsFunc(pipeline.Targets, isShared) {
		return err
	}
	return fmt.Errorf("%w: %s has been writing to %s, and this configuration writes to %s; "+
		"choose a group of its own, or use `run --adopt` to take over this group's positions",
		offsets.ErrOtherPipeline, s.Group, strings.Join(stored.Targets, ", "), strings.Join(pipeline.Targets, ", "))
}
