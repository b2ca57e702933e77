package etl

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/engine"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/replay"
	"github.com/lockstep/lockstep/internal/session"
)

var (
	// ErrSetup matches the errors that a change of the configuration or of the
	// database must mend, and that trying again will not.
	ErrSetup = session.ErrSetup
	// ErrHeld matches the error of a run with [Config.Until] that has nothing left
	// to do but held partitions.
	ErrHeld = engine.ErrHeld
)

// A Pipeline moves the records of some topics into some tables, exactly once.
//
// It also has a method for each command of an operator's, such as Check, Preview, Status, SetOffsets
// and RetryDeadLetters. They work beside a running service, and are described with [Operations].
type Pipeline struct {
	*Operations
	engine  *engine.Engine
	metrics prometheus.Registerer
}

// New checks a configuration, without any I/O. Its error joins every fault.
// Any pool works; with two connections a worker and three more, none waits for another.
func New(pool *pgxpool.Pool, config Config) (*Pipeline, error) {
	faults := config.resolve()
	program, err := mapping.Compile(mapping.Config{
		Format: config.Format, Tables: config.Tables, OnUnmatched: config.Errors.OnUnmatched, Func: config.Transform,
	})
	if err := errors.Join(faults, err); err != nil {
		return nil, session.WrongSetup(err)
	}
	resolved := &session.Pipeline{
		Pool: pool, Program: program, Group: config.Group, Kafka: &config.Kafka, PostgresAuth: config.Postgres.Auth,
		Schema: config.Postgres.Schema, Migrates: *config.Postgres.Migrate, Format: config.Format, Tables: config.Tables,
		Rollups: config.Rollups, Replica: config.Postgres.SessionReplicationRole == RoleReplica,
		Batch:   session.Batch{Interval: *config.Batch.Interval, MaxRecords: config.Batch.MaxRecords, MaxBytes: int(config.Batch.MaxBytes)},
		Workers: int(config.Workers), Policy: config.Errors.Policy, RelayTopic: config.Errors.Topic,
		Redacts: config.Errors.Store == StoreRedacted || config.Errors.Store == StoreAuto && program.HasSecrets(),
		Hook:    config.Hook, Transforms: config.Transform != nil, Until: config.Until, Adopt: config.Adopt, Logger: config.Logger,
	}
	return &Pipeline{admin.New(resolved), engine.New(resolved), config.Metrics}, nil
}

// Run moves records until ctx ends, then commits what is in hand, releases its
// partitions and returns nil. With [Config.Until] it also returns nil on getting
// there, or an error that matches [ErrHeld].
//
// Kafka or Postgres being down is waited out, at the start as later. A fault
// that the start's checks find is returned, and matches [ErrSetup]; once
// running, such a fault holds the partitions that meet it instead.
//
// One Pipeline runs once at a time. Several, in any processes, may share a group.
func (p *Pipeline) Run(ctx context.Context) error { return p.engine.Run(ctx, p.metrics) }

// Snapshot returns the instance's state. It does no I/O, and may be called from any goroutine.
func (p *Pipeline) Snapshot() Snapshot { return p.engine.Snapshot() }

// What a running instance knows of itself.
type (
	Snapshot        = engine.Snapshot
	PartitionStatus = engine.PartitionStatus
	HoldStatus      = partition.Hold
	Phase           = partition.Phase
)

// The phases.
const (
	Claiming  = partition.Claiming
	Reading   = partition.Reading
	Throttled = partition.Throttled
	Paused    = partition.Paused
	Finished  = partition.Finished
	Standby   = partition.Standby
)

// Some reasons for a hold. docs/operations.md has them all.
const (
	DataLoss     = hold.DataLoss
	OtherCluster = hold.OtherCluster
	Unreadable   = hold.Unreadable
	Locked       = hold.Locked
	Setup        = hold.Setup
)

// Operations are the methods of a [Pipeline] that check, preview, report, move offsets and care for dead letters.
// `go doc -all ./internal/admin` describes them, and their results.
type Operations = admin.Admin

// Their arguments.
type (
	MoveOptions     = admin.MoveOptions
	PartitionFilter = admin.PartitionFilter
	RetryOptions    = admin.RetryOptions
	RebuildOptions  = replay.RebuildOptions
)

// The verdicts of Check and of Verify, and the fates of Preview.
const (
	CheckPassed   = admin.CheckPassed
	CheckWarned   = admin.CheckWarned
	CheckFailed   = admin.CheckFailed
	CheckSkipped  = admin.CheckSkipped
	TablesEqual   = replay.Equal
	TablesPartial = replay.Partial
	TablesDiffer  = replay.Differs
	WouldApply    = admin.WouldApply
	WouldSkip     = admin.WouldSkip
	WouldReject   = admin.WouldReject
	WouldHold     = admin.WouldHold
)

// ErrDuplicates matches the refusal of a move that would write records again.
var ErrDuplicates = admin.ErrDuplicates
