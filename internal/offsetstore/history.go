package offsetstore

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/offsets"
)

// NotePositions adds to the history those of owner's positions that have
// moved within the given time.
func (s *Store) NotePositions(ctx context.Context, owner offsets.Owner, within time.Duration) error {
	if err := s.CheckWhole(ctx, false); err != nil {
		return err
	}
	return s.exec(ctx, `
		INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", event)
		SELECT consumer_group, topic, partition, "offset", 'position' FROM {schema}.kafka_offsets
		WHERE consumer_group = $1 AND owner = $2::uuid AND batch_start IS NOT NULL AND updated_at > now() - make_interval(secs => $3)`,
		s.Group, string(owner), within.Seconds())
}

// historyLife is how long positions and takeovers are kept.
const historyLife = 14 * 24 * time.Hour

// Prune deletes old positions and takeovers, but for each partition's last, and
// the leases of dead instances, but for one that others may stand by for. Starts, moves and gaps are few, and stay.
func (s *Store) Prune(ctx context.Context) error {
	return s.exec(ctx, `
		WITH leases AS (
			DELETE FROM {schema}.lockstep_leases WHERE consumer_group = $1 AND renewed_at < now() - interval '1 day'
				AND (outlived OR started_at < (SELECT max(started_at) FROM {schema}.lockstep_leases WHERE consumer_group = $1))
		)
		DELETE FROM {schema}.kafka_offset_history WHERE id = ANY (ARRAY(
			SELECT id FROM (
				SELECT id, event, lead(id) OVER (PARTITION BY topic, partition ORDER BY at, id) AS successor FROM (
					SELECT * FROM {schema}.kafka_offset_history
					WHERE consumer_group = $1 AND at < now() - make_interval(secs => $2) ORDER BY at LIMIT 200000
				) oldest
			) old WHERE successor IS NOT NULL AND event IN ('position', 'takeover')))`, s.Group, historyLife.Seconds())
}

// PruneMovedRows deletes the rows that changes of key removed over a week ago.
func (s *Store) PruneMovedRows(ctx context.Context) error {
	return s.exec(ctx, `DELETE FROM {schema}.lockstep_moved_rows WHERE moved_at < now() - interval '7 days'`)
}

// An Event is one row of kafka_offset_history.
type Event struct {
	offsets.Partition
	At time.Time `json:"at" db:"at"`
	// Kind is start, position, takeover, move or gap.
	Kind   string `json:"event" db:"event"`
	Offset int64  `json:"offset" db:"offset"`
	// Previous is the offset before a move or a gap.
	Previous *int64 `json:"previous_offset,omitempty" db:"previous_offset"`
	Detail   string `json:"detail,omitempty" db:"detail"`
}

// A HistoryFilter picks events. Its zero fields pick all.
type HistoryFilter struct {
	Topic        string
	Partition    *int32
	Since, Until time.Time
	Limit        int
}

// History returns the group's events, the newest first.
func (s *Store) History(ctx context.Context, filter HistoryFilter) ([]Event, error) {
	return selectAll[Event](ctx, s, `
		SELECT topic, partition, at, event, "offset", previous_offset, detail FROM {schema}.kafka_offset_history
		WHERE consumer_group = $1 AND $2 IN ('', topic) AND partition = coalesce($3::int, partition)
			AND at BETWEEN coalesce($4::timestamptz, '-infinity') AND coalesce($5::timestamptz, 'infinity')
		ORDER BY at DESC, id DESC LIMIT nullif($6::int, 0)`,
		s.Group, filter.Topic, filter.Partition, Timestamp(filter.Since), Timestamp(filter.Until), filter.Limit)
}

// StatesAt returns only the offsets, as the history last saw them at or before a time.
func (s *Store) StatesAt(ctx context.Context, at time.Time) ([]offsets.State, error) {
	if time.Since(at) > historyLife {
		return nil, errors.New("the history keeps positions for 14 days, so cannot tell where the group stood before; " +
			"a time is itself a position, by the records' timestamps")
	}
	return selectAll[offsets.State](ctx, s, `
		SELECT DISTINCT ON (topic, partition) topic, partition, "offset"
		FROM {schema}.kafka_offset_history WHERE consumer_group = $1 AND at <= $2
		ORDER BY topic, partition, at DESC, id DESC`, s.Group, at)
}
