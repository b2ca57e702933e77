package offsetstore

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

const (
	// stateColumns reads what the last release lacked as JSON, so that status and check work before an upgrade too.
	stateColumns = `
		o.topic, o.partition, o."offset", o.cluster_id, o.topic_id, o.applied, o.skipped, o.rejected,
		CASE WHEN o.leader_epoch_at = o."offset" THEN o.leader_epoch ELSE -1 END AS leader_epoch,
		coalesce(replace(o.owner::text, '-', ''), '') AS owner, coalesce(lease.instance, '') AS instance,
		o.record_time, o.updated_at, coalesce(o.hold_reason, '') AS hold_reason, coalesce(o.hold_detail, '') AS hold_detail,
		o.held_since, coalesce(o.reject_through, -1) AS reject_through, o.accept_loss,
		coalesce((to_jsonb(o) -> 'paused')::boolean, false) AS paused`
	stateSource = `
		FROM {schema}.kafka_offsets o
		LEFT JOIN {schema}.lockstep_leases lease ON lease.owner = o.owner AND ` + leaseIsCurrent
	statesSQL = `SELECT` + stateColumns + stateSource + ` WHERE o.consumer_group = $1 ORDER BY o.topic, o.partition`
)

// States returns the group's rows in order, as last committed.
func (s *Store) States(ctx context.Context) ([]offsets.State, error) {
	return selectAll[offsets.State](ctx, s, statesSQL, s.Group)
}

// A Glance is the little of a row that shows whether to claim it again.
type Glance struct {
	offsets.Partition
	Offset int64
	// Ours and Free say whether the owner is the one asking, or no one alive.
	Ours, Free bool
	Paused     bool
}

// Glance looks at the group's rows. It takes no lock, so proves nothing.
func (s *Store) Glance(ctx context.Context, owner offsets.Owner, partitions []offsets.Partition) ([]Glance, error) {
	rows, _ := s.Pool.Query(ctx, s.SQL(`
		SELECT o.topic, o.partition, o."offset", o.owner IS NOT DISTINCT FROM $2::uuid, lease.owner IS NULL, o.paused`+stateSource+`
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

// Resolve leaves the resolution in the partition's row, for its owner to act on. It waits without a limit,
// since a slow record keeps the row locked for as long as it is tried, and this blocks no one meanwhile.
func (s *Store) Resolve(ctx context.Context, partition offsets.Partition, resolution Resolution) error {
	return s.Transact(ctx, 0, func(tx pgx.Tx) error {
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
