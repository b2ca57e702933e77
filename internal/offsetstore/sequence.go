package offsetstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/offsets"
)

// sequenceColumn is void once someone else has moved the offset. It is read as in stateColumns.
const sequenceColumn = `
	CASE WHEN to_jsonb(o) ->> 'sequence_at' = o."offset"::text THEN to_jsonb(o) ->> 'sequence' ELSE '' END AS sequence`

// SetSequence queues the statement that stores, as JSON, where the source's transactions stand. It follows [Store.Advance].
func (s *Store) SetSequence(statements *pgx.Batch, markers offsets.Partition, state []byte) {
	statements.Queue(s.SQL(`
		UPDATE {schema}.kafka_offsets SET sequence = $4::text::jsonb, sequence_at = "offset"
		WHERE (consumer_group, topic, partition) = ($1, $2, $3)`), s.Group, markers.Topic, markers.Number, string(state))
}

// Sequence returns what was last stored so, or nil.
func (s *Store) Sequence(ctx context.Context, topic string) (state []byte, err error) {
	err = s.Pool.QueryRow(ctx, s.SQL(`
		SELECT (SELECT `+sequenceColumn+` FROM {schema}.kafka_offsets o WHERE (consumer_group, topic, partition) = ($1, $2, 0))`),
		s.Group, topic).Scan(&state)
	return state, err
}
