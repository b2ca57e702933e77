package offsetstore

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/offsets"
)

// otherLog ends the detail of a move into another cluster, or another topic of the same name.
const otherLog = ", in another log"

// A Reading is how a partition's row came to stand where it does.
type Reading struct {
	offsets.State
	// Spans are the offsets that were read, in the order in which they were. They are all of the present log.
	Spans []offsets.Range
	// LeftLog is set if others were read before them, in a log that is gone.
	LeftLog bool
	// Letters have dead letters, and Discarded had them. Both are in order.
	Letters, Discarded []int64
	// Retries are those that did not simply apply their records, by offset.
	Retries map[int64]Retry
	// Digest is the [Lease.TablesDigest] of the owner, or "".
	Digest string
}

// A Retry is that of a dead letter.
type Retry struct {
	// Corrected is set if another value was applied. That is Value, unless it may have had secrets.
	Corrected bool
	Value     []byte
	// Overwrite is set if it is free to undo later records.
	Overwrite bool
}

// NoteRetry queues the statement that lets a replay do as the retry of a dead letter did.
func (s *Store) NoteRetry(statements *pgx.Batch, partition offsets.Partition, offset int64, retry Retry) {
	var details []string
	if retry.Corrected {
		details = append(details, corrected)
	}
	if retry.Overwrite {
		details = append(details, overwrote)
	}
	if details == nil {
		return
	}
	statements.Queue(s.SQL(`
		INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", event, detail, records, value)
		SELECT $1, topic, partition, "offset", 'retry', format('record %s, %s', $4::bigint, $5::text), ARRAY[$4::bigint], $6::bytea
		FROM {schema}.kafka_offsets WHERE (consumer_group, topic, partition) = ($1, $2, $3)`),
		s.Group, partition.Topic, partition.Number, offset, strings.Join(details, ", "), retry.Value)
}

const corrected, overwrote = "with a corrected value", "over newer rows"

// Readings returns the group's rows in order, each with its past. tx must have a snapshot, or the rows' locks.
func (s *Store) Readings(ctx context.Context, tx pgx.Tx) ([]*Reading, error) {
	rows, _ := tx.Query(ctx, s.SQL(statesSQL), s.Group)
	states, err := pgx.CollectRows(rows, pgx.RowToStructByName[offsets.State])
	if err != nil {
		return nil, err
	}
	readings, byName := make([]*Reading, len(states)), map[offsets.Partition]*Reading{}
	for i, state := range states {
		readings[i] = &Reading{State: state, Spans: []offsets.Range{{Partition: state.Partition}}, Retries: map[int64]Retry{}}
		byName[state.Partition] = readings[i]
	}
	if err := s.readPast(ctx, tx, byName); err != nil {
		return nil, err
	}
	var name offsets.Partition
	var digest string
	var letters []int64
	rows, _ = tx.Query(ctx, s.SQL(`
		SELECT topic, partition, coalesce(lease.tables_digest, ''), ARRAY(
			SELECT DISTINCT d."offset" FROM {schema}.kafka_dead_letters d
			WHERE (d.consumer_group, d.topic, d.partition) = ($1, o.topic, o.partition) AND d."offset" < o."offset"
				AND (d.topic_id = o.topic_id OR '' IN (d.topic_id, o.topic_id)) ORDER BY 1)
		FROM {schema}.kafka_offsets o LEFT JOIN {schema}.lockstep_leases lease USING (owner) WHERE o.consumer_group = $1`), s.Group)
	_, err = pgx.ForEachRow(rows, []any{&name.Topic, &name.Number, &digest, &letters}, func() error {
		r := byName[name]
		r.Digest, r.Letters, r.Spans[len(r.Spans)-1].To = digest, letters, r.Offset
		r.Spans = slices.DeleteFunc(r.Spans, func(span offsets.Range) bool { return span.From >= span.To })
		slices.Sort(r.Discarded)
		return nil
	})
	return readings, err
}

// A change is an event that bears on which records the tables have.
type change struct {
	Event
	Records []int64 `db:"records"`
	Value   []byte  `db:"value"`
}

func (s *Store) readPast(ctx context.Context, tx pgx.Tx, readings map[offsets.Partition]*Reading) error {
	rows, _ := tx.Query(ctx, s.SQL(`
		SELECT topic, partition, at, event, "offset", previous_offset, detail, records, value FROM {schema}.kafka_offset_history
		WHERE consumer_group = $1 AND event IN ('start', 'move', 'gap', 'discard', 'retry') ORDER BY id`), s.Group)
	changes, err := pgx.CollectRows(rows, pgx.RowToStructByName[change])
	for _, c := range changes {
		r := readings[c.Partition]
		switch {
		case r == nil:
		case c.Kind == "discard":
			r.Discarded = append(r.Discarded, c.Records...)
		case c.Kind == "retry":
			r.Retries[c.Records[0]] = Retry{strings.Contains(c.Detail, corrected), c.Value, strings.Contains(c.Detail, overwrote)}
		default:
			r.goOnAt(c)
		}
	}
	return err
}

// goOnAt ends the last span at a start, a move or a gap, and begins the next.
func (r *Reading) goOnAt(c change) {
	from := c.Offset
	switch last := &r.Spans[len(r.Spans)-1]; {
	case c.Previous == nil:
		r.Spans, from = nil, 0
	case strings.HasSuffix(c.Detail, otherLog), c.Kind == "gap" && c.Offset < *c.Previous:
		r.LeftLog, r.Spans, from = r.LeftLog || len(r.Spans) > 1 || last.From < *c.Previous, nil, 0
	default:
		last.To = *c.Previous
	}
	r.Spans = append(r.Spans, offsets.Range{Partition: r.Partition, From: c.Offset})
	// What is read again gets its fate anew.
	r.Discarded = slices.DeleteFunc(r.Discarded, func(offset int64) bool { return offset >= from })
	for offset := range r.Retries {
		if offset >= from {
			delete(r.Retries, offset)
		}
	}
}

// Pause keeps the group from committing until tx ends, once the batches that have begun to write are done.
func (s *Store) Pause(ctx context.Context, tx pgx.Tx) error {
	// The limit ends the pause of a process that freezes.
	_, err := tx.Exec(ctx, `SELECT set_config('application_name', 'lockstep rebuild', true),
		set_config('lock_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true)`, (3 * LeaseTimeout).String())
	if err == nil {
		err = s.lockGroup(ctx, tx)
	}
	if err == nil {
		_, err = tx.Exec(ctx, s.SQL(`SELECT FROM {schema}.kafka_offsets WHERE consumer_group = $1 ORDER BY topic, partition FOR UPDATE`), s.Group)
	}
	return err
}
