package offsetstore

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
)

// LeaseTimeout is how long an owner may go without renewing before others take
// its partitions.
const LeaseTimeout = 10 * time.Second

func NewOwner() offsets.Owner {
	var token [16]byte
	rand.Read(token[:])
	return offsets.Owner(hex.EncodeToString(token[:]))
}

// A Lease shows that an instance is alive. It is a row of its own, so renewing
// never waits for a batch.
type Lease struct {
	Owner offsets.Owner
	// Instance names the process for people.
	Instance string
	// StartedAt is on the database's clock, and is set by the first Renew.
	StartedAt time.Time
	// TablesDigest stands for the tables that the instance writes.
	TablesDigest string
}

func (s *Store) Renew(ctx context.Context, lease *Lease) error {
	var startedAt time.Time
	err := s.Pool.QueryRow(ctx, s.SQL(`
		INSERT INTO {schema}.lockstep_leases (owner, consumer_group, instance, started_at, tables_digest)
		VALUES ($1::uuid, $2, $3, coalesce($4::timestamptz, now()), $5)
		ON CONFLICT (owner) DO UPDATE SET renewed_at = now(), outlived = false
		RETURNING started_at`),
		string(lease.Owner), s.Group, lease.Instance, Timestamp(lease.StartedAt), lease.TablesDigest).Scan(&startedAt)
	// Only once, since other goroutines read it from then on.
	if lease.StartedAt.IsZero() {
		lease.StartedAt = startedAt
	}
	return err
}

// Release gives up every partition of owner's but those that keep, which may be nil, returns.
// That is asked after the rows are read, so that a partition which is claimed meanwhile stays.
func (s *Store) Release(ctx context.Context, owner offsets.Owner, keep func() []offsets.Partition) error {
	owned, err := selectAll[offsets.Partition](ctx, s, `
		SELECT topic, partition FROM {schema}.kafka_offsets WHERE consumer_group = $1 AND owner = $2::uuid`, s.Group, string(owner))
	if keep != nil {
		kept := list.By(keep(), offsets.Partition.TopicPartition)
		owned = slices.DeleteFunc(owned, func(partition offsets.Partition) bool { return kept[partition] != nil })
	}
	if err != nil || len(owned) == 0 {
		return err
	}
	return s.Transact(ctx, claimWait, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, s.SQL(`
			UPDATE {schema}.kafka_offsets SET owner = NULL
			WHERE consumer_group = $1 AND owner = $2::uuid AND (topic, partition) IN (SELECT unnest($3::text[]), unnest($4::int[]))`),
			s.Group, string(owner), topics(owned), numbers(owned))
		return err
	})
}

// EndLease frees whatever owner still has. From then on no one stands by for an older instance that has died.
func (s *Store) EndLease(ctx context.Context, owner offsets.Owner) error {
	return s.exec(ctx, `
		WITH ended AS (DELETE FROM {schema}.lockstep_leases WHERE owner = $2::uuid RETURNING started_at)
		UPDATE {schema}.lockstep_leases SET outlived = true WHERE consumer_group = $1 AND started_at < (TABLE ended)`, s.Group, string(owner))
}

// An Instance is a running process of the group.
type Instance struct {
	Name       string    `json:"name" db:"instance"`
	StartedAt  time.Time `json:"started_at" db:"started_at"`
	Partitions int       `json:"partitions" db:"partitions"`
}

// Instances lists the processes whose lease is current, the newest first.
func (s *Store) Instances(ctx context.Context) ([]Instance, error) {
	return selectAll[Instance](ctx, s, `
		SELECT instance, started_at,
			(SELECT count(*) FROM {schema}.kafka_offsets o WHERE o.consumer_group = $1 AND o.owner = lease.owner) AS partitions
		FROM {schema}.lockstep_leases lease WHERE consumer_group = $1 AND `+leaseIsCurrent+`
		ORDER BY started_at DESC`, s.Group)
}

// leaseIsCurrent spells out LeaseTimeout.
const leaseIsCurrent = `lease.renewed_at > now() - interval '10 seconds'`
