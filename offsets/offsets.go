// Package offsets keeps kafka_offsets and its history: who owns each
// partition, and where it stands.
//
// Safety rests on [Store.Advance] alone. Leases and takeovers only decide who
// gets to try.
package offsets

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"github.com/lockstep/lockstep/internal/list"
)

// A Partition names one partition of a topic.
type Partition struct {
	Topic  string `json:"topic" db:"topic"`
	Number int32  `json:"partition" db:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

// Compare orders partitions as their rows are locked.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(strings.Compare(p.Topic, q.Topic), cmp.Compare(p.Number, q.Number))
}

// NoEpoch is the leader epoch of a position that has none.
const NoEpoch = -1

// A Position is a place in one particular log.
type Position struct {
	Partition
	// Offset is the next one to read.
	Offset int64 `json:"offset" db:"offset"`
	// LeaderEpoch is that of the record before Offset, or NoEpoch.
	LeaderEpoch int32  `json:"leader_epoch" db:"leader_epoch"`
	ClusterID   string `json:"cluster_id" db:"cluster_id"`
	TopicID     string `json:"topic_id" db:"topic_id"`
}

// Counts are records by their fate.
type Counts struct {
	Applied  int64 `json:"applied" db:"applied"`
	Skipped  int64 `json:"skipped" db:"skipped"`
	Rejected int64 `json:"rejected" db:"rejected"`
}

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Applied + d.Applied, c.Skipped + d.Skipped, c.Rejected + d.Rejected}
}

// Minus returns what was counted since d.
func (c Counts) Minus(d Counts) Counts {
	return c.Plus(Counts{-d.Applied, -d.Skipped, -d.Rejected})
}

// Total returns the number of records.
func (c Counts) Total() int64 { return c.Applied + c.Skipped + c.Rejected }

// A Store is one group's part of Lockstep's tables.
type Store struct {
	Pool  *pgxpool.Pool
	Group string
	// Reads shares Pool. It never shares a transaction with a batch.
	Reads  *sqlx.DB
	schema string
}

// NewStore returns the store of group, whose tables are in schema. It does no I/O.
func NewStore(pool *pgxpool.Pool, schema, group string) *Store {
	return &Store{Pool: pool, Group: group, Reads: sqlx.NewDb(stdlib.OpenDBFromPool(pool), "pgx"), schema: schema}
}

// Close frees the store, and leaves its pool open.
func (s *Store) Close() error { return s.Reads.Close() }

// SQL puts the schema of Lockstep's tables in place of each {schema}.
func (s *Store) SQL(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", pgx.Identifier{s.schema}.Sanitize())
}

// Table returns the qualified name of one of Lockstep's tables.
func (s *Store) Table(name string) pgx.Identifier { return pgx.Identifier{s.schema, name} }

// Owns reports whether a table is one of Lockstep's own.
func (s *Store) Owns(schema, table string) bool {
	return schema == s.schema && slices.Contains([]string{
		"kafka_offsets", "kafka_offset_history", "kafka_dead_letters",
		"lockstep_groups", "lockstep_leases", "lockstep_moved_rows", "lockstep_migrations",
	}, table)
}

// tag is the application name of the group's transactions, by which a new
// owner knows which backend it may end.
func (s *Store) tag() string {
	hash := fnv.New64a()
	hash.Write([]byte(s.schema + "\x00" + s.Group))
	return fmt.Sprintf("lockstep %016x", hash.Sum64())
}

// TxOptions begins a transaction of the group's. Its settings are local, so
// nothing relies on the session.
func (s *Store) TxOptions(lockTimeout, idleTimeout time.Duration) pgx.TxOptions {
	return pgx.TxOptions{BeginQuery: fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL application_name = '%s'; SET LOCAL client_encoding = 'UTF8'; SET LOCAL jit = off;
		SET LOCAL lock_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d`,
		s.tag(), lockTimeout.Milliseconds(), idleTimeout.Milliseconds())}
}

// Transact runs a short transaction of the group's.
func (s *Store) Transact(ctx context.Context, lockTimeout time.Duration, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.Pool, s.TxOptions(lockTimeout, LeaseTimeout), work)
}

// lockGroup makes first starts, adoptions and moves take turns.
func (s *Store) lockGroup(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, s.tag())
	return err
}

// TakeTurn queues a lock that lets one batch of the group write at a time.
func (s *Store) TakeTurn(statements *pgx.Batch) {
	statements.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 1))`, s.tag())
}

type located interface{ partition() Partition }

func (p Partition) partition() Partition { return p }

func topics[T located](items []T) []string {
	return list.Map(items, func(item T) string { return item.partition().Topic })
}

func numbers[T located](items []T) []int32 {
	return list.Map(items, func(item T) int32 { return item.partition().Number })
}
