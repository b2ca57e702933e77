package offsetstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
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
				INSERT INTO {schema}.kafka_offsets (consumer_group, topic, partition, "offset", cluster_id, topic_id)
				SELECT $1, * FROM `+positionRows+`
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

// ErrRestoring says that Lockstep's tables are not whole. Writing to them now could make a restore fail.
var ErrRestoring = errors.New("kafka_offsets is gone, or is being restored; the partition goes on once the restore has ended")

// CheckWhole returns [ErrRestoring] unless kafka_offsets has its primary key, which a
// restore adds after all data and sequences. With settled, no pg_restore may be connected either.
func (s *Store) CheckWhole(ctx context.Context, settled bool) error {
	var whole bool
	err := s.Pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisprimary) AND NOT ($2 AND
			EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pg_restore'))`,
		s.Table("kafka_offsets").Sanitize(), settled).Scan(&whole)
	if err == nil && !whole {
		return ErrRestoring
	}
	return err
}

// NeverStarted returns those of partitions of which the history knows nothing, while the
// group has others: the database has gone back to before they were found. The row of any other was deleted.
func (s *Store) NeverStarted(ctx context.Context, partitions []offsets.Partition) ([]offsets.Partition, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT * FROM unnest($2::text[], $3::int[]) WHERE EXISTS (SELECT FROM {schema}.kafka_offsets WHERE consumer_group = $1)
		EXCEPT SELECT topic, partition FROM {schema}.kafka_offset_history WHERE consumer_group = $1`),
		s.Group, topics(partitions), numbers(partitions))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[offsets.Partition])
}

// restated is what a move by anything but a batch does to a row, given p.
const restated = `
	"offset" = p."offset", cluster_id = p.cluster_id, topic_id = p.topic_id, leader_epoch = -1, record_time = NULL,
	covered_to = CASE WHEN o.covered_to = o."offset" THEN p."offset" ELSE o.covered_to END,
	updated_at = now(), hold_reason = NULL, hold_detail = NULL, held_since = NULL, reject_through = NULL, accept_loss = false`

// Move sets positions, also under a running service. It waits for the batches
// that have begun to write, and fences the rest by clearing the owner. approve
// sees the group's rows under their locks, and may refuse.
func (s *Store) Move(ctx context.Context, positions []offsets.Position, why string, approve func([]offsets.State) error) error {
	return s.Transact(ctx, 3*LeaseTimeout, func(tx pgx.Tx) error {
		// Without the group's tag, so that no claim takes this for a frozen owner and ends it.
		if _, err := tx.Exec(ctx, `SET LOCAL application_name = 'lockstep offsets'`); err != nil {
			return err
		}
		if err := s.lockGroup(ctx, tx); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, s.SQL(`SELECT`+stateColumns+stateSource+`
			WHERE o.consumer_group = $1 ORDER BY o.topic, o.partition FOR UPDATE OF o`), s.Group)
		states, err := pgx.CollectRows(rows, pgx.RowToStructByName[offsets.State])
		if err == nil {
			err = approve(states)
		}
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, s.SQL(`
			WITH p AS (SELECT * FROM `+positionRows+`), noted AS (
				INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", previous_offset, event, detail)
				SELECT $1, p.topic, p.partition, p."offset", o."offset", 'move', $7
				FROM p LEFT JOIN {schema}.kafka_offsets o ON (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition)
			), moved AS (
				UPDATE {schema}.kafka_offsets o SET owner = NULL,`+restated+`
				FROM p WHERE (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition)
				RETURNING o.topic, o.partition
			)
			INSERT INTO {schema}.kafka_offsets (consumer_group, topic, partition, "offset", cluster_id, topic_id)
			SELECT $1, * FROM p WHERE (topic, partition) NOT IN (SELECT * FROM moved)`), append(s.positionArgs(positions), pg.Storable(tx, why))...)
		return err
	})
}

// SkipGap moves a partition of owner's past lost data, and writes the gap to
// the history. It does nothing unless the row still stands at from.
func (s *Store) SkipGap(ctx context.Context, owner offsets.Owner, from int64, to offsets.Position, why string) error {
	return s.Transact(ctx, claimWait, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, s.SQL(`
			WITH moved AS (
				UPDATE {schema}.kafka_offsets o SET`+restated+` FROM `+positionRows+`
				WHERE (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition) AND o.owner = $7::uuid AND o."offset" = $8
				RETURNING o.*
			)
			INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", previous_offset, event, detail)
			SELECT $1, topic, partition, "offset", $8, 'gap', $9 FROM moved`),
			append(s.positionArgs([]offsets.Position{to}), string(owner), from, pg.Storable(tx, why))...)
		return err
	})
}
