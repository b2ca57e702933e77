package offsetstore

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

// restated is what a move by anything but a batch does to a row, given p.
const restated = `
	"offset" = p."offset", cluster_id = p.cluster_id, topic_id = p.topic_id, leader_epoch = -1, record_time = NULL,
	covered_to = CASE WHEN o.covered_to = o."offset" THEN p."offset" ELSE o.covered_to END,
	updated_at = now(), hold_reason = NULL, hold_detail = NULL, held_since = NULL, reject_through = NULL, accept_loss = false`

// intervene runs an operator's change to the group's rows, which no new row can slip past.
func (s *Store) intervene(ctx context.Context, change func(pgx.Tx) error) error {
	err := s.Transact(ctx, 3*LeaseTimeout, func(tx pgx.Tx) error {
		// Without the group's tag, so that no claim takes this for a frozen owner and ends it.
		if _, err := tx.Exec(ctx, `SET LOCAL application_name = 'lockstep offsets'`); err != nil {
			return err
		}
		if err := s.lockGroup(ctx, tx); err != nil {
			return err
		}
		return change(tx)
	})
	if pg.Code(err) == pg.LockTimeout {
		return fmt.Errorf("a batch or a rebuild has not ended, so this was not done; try again: %w", err)
	}
	return err
}

// Move sets positions, also under a running service. It waits for the batches
// that have begun to write, and fences the rest by clearing the owner. approve
// sees the group's rows under their locks, and may refuse.
func (s *Store) Move(ctx context.Context, positions []offsets.Position, why string, approve func([]offsets.State) error) error {
	return s.intervene(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, s.SQL(statesSQL+` FOR UPDATE OF o`), s.Group)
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
				SELECT $1, p.topic, p.partition, p."offset", o."offset", 'move', $7 || CASE
					WHEN nullif(o.cluster_id, '') <> p.cluster_id OR nullif(o.topic_id, '') <> nullif(p.topic_id, '') THEN '`+otherLog+`' ELSE '' END
				FROM p LEFT JOIN {schema}.kafka_offsets o ON (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition)
			), moved AS (
				UPDATE {schema}.kafka_offsets o SET owner = NULL,`+restated+`
				FROM p WHERE (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition)
				RETURNING o.topic, o.partition
			)
			INSERT INTO {schema}.kafka_offsets (consumer_group, topic, partition, "offset", cluster_id, topic_id, paused)
			SELECT $1, *, `+inheritedPause+` FROM p WHERE (topic, partition) NOT IN (SELECT * FROM moved)`),
			append(s.positionArgs(positions), pg.Storable(tx, why))...)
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
