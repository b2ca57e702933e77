package offsetstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

// claimWait is how long a former owner's transaction gets to end by itself.
const claimWait = 500 * time.Millisecond

// Force says whom a claim may displace, beyond owners whose lease has run out.
type Force int32

const (
	// DisplaceNone takes only what is free, or ours already.
	DisplaceNone Force = iota
	// DisplaceOlder also takes from an instance that started before us.
	DisplaceOlder
	// DisplaceAny takes from anyone.
	DisplaceAny
)

type Request struct {
	offsets.Partition
	Force Force
}

// A Claim is a row as read under its lock, just before it became ours.
type Claim struct {
	offsets.State
	// LastDeadLetter is the highest offset at or past the position that has a
	// dead letter from an earlier reading, or -1.
	LastDeadLetter int64 `db:"last_dead_letter"`
	// Sequence is what [Store.SetSequence] has stored.
	Sequence string `db:"sequence"`
}

// BlockedError says that a transaction which we may not end locks these rows.
type BlockedError struct {
	Partitions []offsets.Partition
	// Blocker describes the backend.
	Blocker string
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("its row of kafka_offsets is locked by %s; "+
		"end that transaction, or grant this role pg_signal_backend if it is a former Lockstep's", e.Blocker)
}

const claimable = `
	JOIN unnest($3::text[], $4::int[], $5::int[]) wanted(topic, partition, force) ON (wanted.topic, wanted.partition) = (o.topic, o.partition)
	WHERE o.consumer_group = $1 AND (lease.owner IS NULL OR o.owner = $2::uuid OR wanted.force = 2
		OR wanted.force = 1 AND lease.started_at < (SELECT started_at FROM {schema}.lockstep_leases WHERE owner = $2::uuid))`

// Claim makes owner the owner of those requested partitions that it may take,
// and returns their rows. It reads under the rows' locks, so it waits out a
// commit whose outcome is unknown. If a transaction of this group's keeps a
// lock, as a frozen instance does, Claim ends that backend.
func (s *Store) Claim(ctx context.Context, owner offsets.Owner, requests []Request) ([]Claim, error) {
	args := s.claimArgs(owner, requests)
	for justEnded := false; ; {
		claims, err := s.claim(ctx, owner, args)
		if pg.Code(err) != pg.LockTimeout {
			return claims, err
		}
		ended, blocked := s.endBlockers(ctx, args)
		if blocked != nil {
			return nil, blocked
		}
		// A backend that was slow to die has outlasted this attempt, but is gone now.
		if !ended && !justEnded {
			return nil, err
		}
		justEnded = ended
	}
}

func (s *Store) claimArgs(owner offsets.Owner, requests []Request) []any {
	forces := list.Map(requests, func(r Request) int32 { return int32(r.Force) })
	return []any{s.Group, string(owner), topics(requests), numbers(requests), forces}
}

func (s *Store) claim(ctx context.Context, owner offsets.Owner, args []any) (claims []Claim, err error) {
	err = s.Transact(ctx, claimWait, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, s.SQL(`SELECT o.topic, o.partition, wanted.force`+stateSource+claimable+`
			ORDER BY 1, 2 FOR UPDATE OF o`), args...)
		locked, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Request])
		if err != nil || len(locked) == 0 {
			return err
		}
		// A second statement, which sees all of a commit that the first waited for:
		// its dead letters, or the lease of an owner that came before us.
		rows, _ = tx.Query(ctx, s.SQL(`
			WITH claimed AS (
				SELECT`+stateColumns+`, `+sequenceColumn+`, coalesce((
					SELECT max("offset") FROM {schema}.kafka_dead_letters d
					WHERE (d.consumer_group, d.topic, d.partition) = ($1, o.topic, o.partition) AND d."offset" >= o."offset"
				), -1) AS last_dead_letter`+stateSource+claimable+`
			), taken AS (
				UPDATE {schema}.kafka_offsets SET owner = $2::uuid
				WHERE consumer_group = $1 AND (topic, partition) IN (SELECT topic, partition FROM claimed) AND owner IS DISTINCT FROM $2::uuid
			), noted AS (
				INSERT INTO {schema}.kafka_offset_history (consumer_group, topic, partition, "offset", event, detail)
				SELECT $1, topic, partition, "offset", 'takeover', 'by ' || coalesce((SELECT instance FROM {schema}.lockstep_leases WHERE owner = $2::uuid), '?')
				FROM claimed WHERE nullif(owner, '')::uuid IS DISTINCT FROM $2::uuid
			)
			SELECT * FROM claimed`), s.claimArgs(owner, locked)...)
		claims, err = pgx.CollectRows(rows, pgx.RowToStructByName[Claim])
		return err
	})
	return claims, err
}

// endBlockers ends the group's own transactions that lock the claimable rows.
// Each is found by the row's xmax and its tag in the statement that ends it,
// since a remembered pid may be another session's by now.
func (s *Store) endBlockers(ctx context.Context, args []any) (ended bool, err error) {
	locks := `
		WITH locks AS MATERIALIZED (
			SELECT o.topic, o.partition, backend.pid, backend.application_name, backend.usename
			FROM pg_stat_activity backend, LATERAL (SELECT o.topic, o.partition` + stateSource + claimable + ` AND o.xmax = backend.backend_xid) o
			WHERE backend.backend_xid IS NOT NULL
		)`
	var count int
	err = s.Pool.QueryRow(ctx, s.SQL(locks+`
		SELECT count(pg_terminate_backend(pid)) FROM (SELECT DISTINCT pid FROM locks WHERE application_name = '`+s.tag()+`') ours`), args...).Scan(&count)
	if count > 0 || err != nil && pg.Code(err) != pg.InsufficientPrivilege {
		return count > 0, err
	}
	// One of the group's that has come since is the next attempt's to end, if we may.
	mayEnd := err == nil
	var blocked BlockedError
	var partition offsets.Partition
	rows, _ := s.Pool.Query(ctx, s.SQL(locks+`
		SELECT topic, partition, format('backend %s (user %s, application "%s")', pid, usename, application_name)
		FROM locks WHERE NOT ($6::boolean AND application_name = '`+s.tag()+`')`), append(args, mayEnd)...)
	_, err = pgx.ForEachRow(rows, []any{&partition.Topic, &partition.Number, &blocked.Blocker}, func() error {
		blocked.Partitions = append(blocked.Partitions, partition)
		return nil
	})
	if blocked.Partitions != nil {
		err = errors.Join(err, &blocked)
	}
	return false, err
}
