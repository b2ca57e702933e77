package offsetstore

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

const (
	stateColumns = `
		o.topic, o.partition, o."offset", o.cluster_id, o.topic_id, o.applied, o.skipped, o.rejected,
		CASE WHEN o.leader_epoch_at = o."offset" THEN o.leader_epoch ELSE -1 END AS leader_epoch,
		coalesce(replace(o.owner::text, '-', ''), '') AS owner, coalesce(lease.instance, '') AS instance,
		o.record_time, o.updated_at, coalesce(o.hold_reason, '') AS hold_reason, coalesce(o.hold_detail, '') AS hold_detail,
		o.held_since, coalesce(o.reject_through, -1) AS reject_through, o.accept_loss`
	stateSource = `
		FROM {schema}.kafka_offsets o
		LEFT JOIN {schema}.lockstep_leases lease ON lease.owner = o.owner AND ` + leaseIsCurrent
)

// States returns the group's rows in order, as last committed.
func (s *Store) States(ctx context.Context) ([]offsets.State, error) {
	states := []offsets.State{}
	err := s.Reads.SelectContext(ctx, &states, s.SQL(`SELECT`+stateColumns+stateSource+`
		WHERE o.consumer_group = $1 ORDER BY o.topic, o.partition`), s.Group)
	return states, err
}

// A Glance is the little of a row that shows whether to claim it again.
type Glance struct {
	offsets.Partition
	Offset int64
	// Ours and Free say whether the owner is the one asking, or no one alive.
	Ours, Free bool
}

// Glance looks at the group's rows. It takes no lock, so proves nothing.
func (s *Store) Glance(ctx context.Context, owner offsets.Owner, partitions []offsets.Partition) ([]Glance, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT o.topic, o.partition, o."offset", o.owner IS NOT DISTINCT FROM $2::uuid, lease.owner IS NULL`+stateSource+`
		WHERE o.consumer_group = $1 AND (o.topic, o.partition) IN (SELECT unnest($3::text[]), unnest($4::int[]))`),
		s.Group, string(owner), topics(partitions), numbers(partitions))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Glance])
}

// A Hold says why a partition stands still. An empty Reason ends the hold.
type Hold struct {
	offsets.Partition
	Reason, Detail string
}

// SetHolds stores holds in the rows that owner has, for whoever asks for the
// status. Advancing clears them.
func (s *Store) SetHolds(ctx context.Context, owner offsets.Owner, holds []Hold) error {
	return s.Transact(ctx, claimWait, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, s.SQL(`
			UPDATE {schema}.kafka_offsets o SET hold_reason = nullif(h.reason, ''), hold_detail = nullif(h.detail, ''),
				held_since = CASE WHEN h.reason <> '' THEN coalesce(o.held_since, now()) END,
				accept_loss = o.accept_loss AND h.reason IS NOT DISTINCT FROM o.hold_reason
			FROM unnest($3::text[], $4::int[], $5::text[], $6::text[]) h(topic, partition, reason, detail)
			WHERE o.consumer_group = $1 AND o.owner = $2::uuid AND (o.topic, o.partition) = (h.topic, h.partition)`),
			s.Group, string(owner), topics(holds), numbers(holds),
			list.Map(holds, func(h Hold) string { return h.Reason }), list.Map(holds, func(h Hold) string { return pg.Storable(tx, h.Detail) }))
		return err
	})
}

// A Resolution is an operator's way out of a hold.
type Resolution struct {
	// RejectThrough lets failing records up to this offset become dead letters; or -1.
	RejectThrough int64
	// AcceptLoss lets the partition resume after data that Kafka has lost.
	AcceptLoss bool
}

// Resolve leaves the resolution in the partition's row, for its owner to act on.
func (s *Store) Resolve(ctx context.Context, partition offsets.Partition, resolution Resolution) error {
	return s.Transact(ctx, LeaseTimeout, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, s.SQL(`
			UPDATE {schema}.kafka_offsets SET reject_through = coalesce(nullif($4::bigint, -1), reject_through),
				accept_loss = accept_loss OR $5 AND hold_reason IS NOT DISTINCT FROM 'data_loss'
			WHERE (consumer_group, topic, partition) = ($1, $2, $3)`),
			s.Group, partition.Topic, partition.Number, resolution.RejectThrough, resolution.AcceptLoss)
		if err == nil && tag.RowsAffected() == 0 {
			return fmt.Errorf("group %s has no partition %s; `lockstep status` lists those that it has", s.Group, partition)
		}
		return err
	})
}

// A CatchUp says that, as of a time, the tables lacked nothing of a partition once it was read up to an offset.
type CatchUp struct {
	offsets.Partition
	Offset int64
	At     time.Time
}

// NoteCatchUps stores those that the rows have reached. It passes over a row that is locked, so never waits for a batch.
func (s *Store) NoteCatchUps(ctx context.Context, catchUps []CatchUp) error {
	if len(catchUps) == 0 {
		return nil
	}
	return s.exec(ctx, `
		WITH reached AS (
			SELECT topic, partition, c.at FROM {schema}.kafka_offsets o
			JOIN unnest($2::text[], $3::int[], $4::bigint[], $5::timestamptz[]) c(topic, partition, "offset", at) USING (topic, partition)
			WHERE o.consumer_group = $1 AND o."offset" >= c."offset" AND c.at > coalesce(o.caught_up_at, '-infinity')
			FOR UPDATE OF o SKIP LOCKED
		)
		UPDATE {schema}.kafka_offsets o SET caught_up_at = r.at
		FROM reached r WHERE (o.consumer_group, o.topic, o.partition) = ($1, r.topic, r.partition)`,
		s.Group, topics(catchUps), numbers(catchUps),
		list.Map(catchUps, func(c CatchUp) int64 { return c.Offset }), list.Map(catchUps, func(c CatchUp) time.Time { return c.At }))
}

// UnreadSince returns a time that no unread record of a partition is older than, or nil if its row knows of none.
func (s *Store) UnreadSince(ctx context.Context, partition offsets.Partition) (since *time.Time, err error) {
	// A timestamp that is later than its record's commit says nothing.
	err = s.Pool.QueryRow(ctx, s.SQL(`
		SELECT max(greatest(caught_up_at, CASE WHEN record_time <= updated_at THEN record_time END))
		FROM {schema}.kafka_offsets WHERE (consumer_group, topic, partition) = ($1, $2, $3)`),
		s.Group, partition.Topic, partition.Number).Scan(&since)
	return since, err
}

// An OtherRow is where another group stands in a partition.
type OtherRow struct {
	offsets.Partition
	Group   string
	Offset  int64
	Cluster string
	// Targets are those of the group's [Pipeline].
	Targets []string
	// Live is set if a running instance has the partition, or has yet to claim any.
	Live bool
}

// OtherRows returns the other groups' rows of some partitions.
func (s *Store) OtherRows(ctx context.Context, positions []offsets.Position) ([]OtherRow, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT o.topic, o.partition, o.consumer_group, o."offset", o.cluster_id, g.targets, EXISTS (
			SELECT FROM {schema}.lockstep_leases lease WHERE lease.consumer_group = o.consumer_group AND `+leaseIsCurrent+`
			AND (lease.owner = o.owner OR NOT EXISTS (
				SELECT FROM {schema}.kafka_offsets owned JOIN {schema}.lockstep_leases lease USING (owner)
				WHERE owned.consumer_group = o.consumer_group AND `+leaseIsCurrent+`)))
		FROM {schema}.kafka_offsets o JOIN {schema}.lockstep_groups g USING (consumer_group)
		WHERE o.consumer_group <> $1 AND (o.topic, o.partition) IN (SELECT unnest($2::text[]), unnest($3::int[]))
		ORDER BY 3, 1, 2`), s.Group, topics(positions), numbers(positions))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[OtherRow])
}
