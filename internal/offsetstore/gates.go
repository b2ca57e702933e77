package offsetstore

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

// A GateRow is a row as gates are judged by it.
type GateRow struct {
	offsets.Partition
	gate.Row
	Detail        string
	RejectThrough int64
	// Ours and Read say whether the owner is the one asking, and anyone alive.
	Ours, Read bool
	// PassedMillis is a time up to which the partition has no cut to wait at, since it has gone on from there.
	PassedMillis int64
}

// leewayTaken is the finding of a partition that has passed a cut before others reached it.
const leewayTaken = "leeway at a cut"

// NoteLeeway stores that the time of a partition's last record no longer shows which cuts the others have reached.
func (s *Store) NoteLeeway(ctx context.Context, partition offsets.Partition) error {
	var statements pgx.Batch
	s.AddFindings(&statements, partition, []string{leewayTaken})
	return s.Transact(ctx, claimWait, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &statements).Close() })
}

// GateRows returns the group's rows as of one moment.
func (s *Store) GateRows(ctx context.Context, owner offsets.Owner) ([]GateRow, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT o.topic, o.partition, o."offset", coalesce(o.hold_reason, ''),
			CASE WHEN o.hold_reason = ANY ($3::text[]) AND (o.waits_for ->> 'offset')::bigint = o."offset" THEN o.waits_for END, o.paused, false,
			coalesce(o.hold_detail, ''), coalesce(o.reject_through, -1), o.owner IS NOT DISTINCT FROM $2::uuid, lease.owner IS NOT NULL,
			coalesce(CASE WHEN $4::text <> ALL (o.findings) THEN floor(extract(epoch FROM o.record_time)::numeric * 1000)::bigint END, 0)`+
		stateSource+` WHERE o.consumer_group = $1`),
		s.Group, string(owner), []string{string(hold.ForeignKeyWait), string(hold.OrderWait), string(hold.BehindHold)}, leewayTaken)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[GateRow])
}

// SetWaits stores the holds and notices of partitions that still stand at their gates.
// It passes over a row that is locked, since a batch may be trying its record again.
func (s *Store) SetWaits(ctx context.Context, owner offsets.Owner, waits []GateRow) error {
	notices, err := json.Marshal(list.Map(waits, func(w GateRow) *gate.Notice { return w.Notice }))
	if err != nil {
		return err
	}
	return s.Transact(ctx, claimWait, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, s.SQL(`
			WITH waiting AS (
				SELECT w.* FROM {schema}.kafka_offsets o
				JOIN unnest($3::text[], $4::int[], $5::bigint[], $6::text[], $7::text[])
					WITH ORDINALITY w(topic, partition, "offset", reason, detail, n) USING (topic, partition, "offset")
				WHERE o.consumer_group = $1 AND o.owner = $2::uuid FOR UPDATE OF o SKIP LOCKED
			)
			UPDATE {schema}.kafka_offsets o SET hold_reason = w.reason, hold_detail = w.detail,
				held_since = coalesce(o.held_since, now()), waits_for = $8::text::jsonb -> (w.n::int - 1)
			FROM waiting w WHERE (o.consumer_group, o.topic, o.partition) = ($1, w.topic, w.partition)`),
			s.Group, string(owner), topics(waits), numbers(waits), list.Map(waits, func(w GateRow) int64 { return w.Offset }),
			list.Map(waits, func(w GateRow) string { return string(w.Reason) }),
			list.Map(waits, func(w GateRow) string { return pg.Storable(tx, w.Detail) }), string(notices))
		return err
	})
}

// Rewind queues what sends the partitions that are past their marks back to them, and fences their batches.
func (s *Store) Rewind(statements *pgx.Batch, marks []gate.Mark, why string) {
	const marked = `
		SELECT o.topic, o.partition, m."offset", o."offset" AS previous, o.cluster_id, o.topic_id
		FROM {schema}.kafka_offsets o JOIN unnest($2::text[], $3::int[], $4::bigint[]) m(topic, partition, "offset") USING (topic, partition)
		WHERE o.consumer_group = $1`
	args := []any{s.Group, topics(marks), numbers(marks), list.Map(marks, func(m gate.Mark) int64 { return m.Offset })}
	// The lock waits for a batch that is taking one past its mark just now.
	statements.Queue(s.SQL(marked+` ORDER BY 1, 2 FOR UPDATE OF o`), args...)
	statements.Queue(s.SQL(`
		WITH p AS (`+marked+` AND o."offset" > m."offset"), noted AS (
			INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", previous_offset, event, detail)
			SELECT $1, topic, partition, "offset", previous, 'move', $5 FROM p
		)
		UPDATE {schema}.kafka_offsets o SET`+restated+`
		FROM p WHERE (o.consumer_group, o.topic, o.partition) = ($1, p.topic, p.partition)`), append(args, why)...)
}
