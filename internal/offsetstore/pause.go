package offsetstore

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// inheritedPause is whether the new row p begins paused: as its topic is, or else as its group.
const inheritedPause = `coalesce(
	(SELECT bool_or(sibling.paused) FROM {schema}.kafka_offsets sibling WHERE (sibling.consumer_group, sibling.topic) = ($1, p.topic)),
	(SELECT paused FROM {schema}.lockstep_groups WHERE consumer_group = $1), false)`

// SetPaused pauses or resumes some topics, or with none the whole group, and returns how many partitions that is.
// It waits for the batches that have begun to write, and [Store.Advance] refuses the later ones.
func (s *Store) SetPaused(ctx context.Context, topics []string, paused bool) (partitions int64, err error) {
	err = s.intervene(ctx, func(tx pgx.Tx) error {
		if len(topics) == 0 {
			_, err := tx.Exec(ctx, s.SQL(`UPDATE {schema}.lockstep_groups SET paused = $2 WHERE consumer_group = $1`), s.Group, paused)
			if err != nil {
				return err
			}
		}
		// In the order in which a batch locks them.
		tag, err := tx.Exec(ctx, s.SQL(`
			UPDATE {schema}.kafka_offsets SET paused = $3 WHERE consumer_group = $1 AND (topic, partition) IN (
				SELECT topic, partition FROM {schema}.kafka_offsets
				WHERE consumer_group = $1 AND (cardinality($2::text[]) > 0 IS NOT TRUE OR topic = ANY ($2))
				ORDER BY topic COLLATE "C", partition FOR UPDATE)`), s.Group, topics, paused)
		partitions = tag.RowsAffected()
		return err
	})
	return partitions, err
}
