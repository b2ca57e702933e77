// Package offsetstore reads and writes kafka_offsets and the tables beside it: each partition's
// position, who may move it, and how it got there.
//
// Safety rests on [Store.Advance] alone. Leases and takeovers only decide who
// gets to try.
package offsetstore

import (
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
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
)

// A Store is one group's part of Lockstep's tables.
type Store struct {
	Pool  pg.Pool
	Group string
	// Reads shares Pool. It never shares a transaction with a batch.
	Reads *sqlx.DB
	// Place is set in a replay, and returns the name of the copy that is written in place of a table.
	Place  func(context.Context, sqlname.Name) (sqlname.Name, error)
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
	return schema == s.schema && (strings.HasPrefix(table, TotalsPrefix) || slices.Contains([]string{
		"kafka_offsets", "kafka_offset_history", "kafka_dead_letters",
		"lockstep_groups", "lockstep_leases", "lockstep_moved_rows", "lockstep_migrations",
	}, table))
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
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL application_name = '%s'; SET LOCAL client_encoding = 'UTF8'; SET LOCAL jit = off;
		SET LOCAL lock_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d`,
		s.tag(), lockTimeout.Milliseconds(), idleTimeout.Milliseconds())
	if s.Place != nil {
		// The user's own statements then find the copies too.
		begin += s.SQL(`; SELECT set_config('search_path', '{schema},' || current_setting('search_path'), true)`)
	}
	return pgx.TxOptions{BeginQuery: begin}
}

// Transact runs a transaction of the group's that is not a batch. Only lockTimeout, unless zero, bounds its waits:
// a batch of several statements can keep its locks for longer than the role's statement_timeout.
func (s *Store) Transact(ctx context.Context, lockTimeout time.Duration, work func(pgx.Tx) error) error {
	options := s.TxOptions(lockTimeout, LeaseTimeout)
	options.BeginQuery += `; SET LOCAL statement_timeout = 0`
	return pgx.BeginTxFunc(ctx, s.Pool, options, work)
}

func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.Pool.Exec(ctx, s.SQL(statement), args...)
	return err
}

// selectAll never returns nil, which JSON would show as null.
func selectAll[T any](ctx context.Context, s *Store, query string, args ...any) ([]T, error) {
	rows := []T{}
	err := s.Reads.SelectContext(ctx, &rows, s.SQL(query), args...)
	return rows, err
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

type located interface{ TopicPartition() offsets.Partition }

func topics[T located](items []T) []string {
	return list.Map(items, func(item T) string { return item.TopicPartition().Topic })
}

func numbers[T located](items []T) []int32 {
	return list.Map(items, func(item T) int32 { return item.TopicPartition().Number })
}
