// Package session has what a run and the commands share: a pipeline's settings, its
// connections, and the checks that come before anything is read or moved.
package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Pipeline is a resolved configuration, and its pool.
type Pipeline struct {
	Pool    *pgxpool.Pool
	Program *mapping.Program

	Group string
	Kafka *source.Config
	// PostgresAuth is how the pool signs in.
	PostgresAuth source.Auth
	// Schema is that of Lockstep's own tables, and Migrates says whether a start may upgrade them.
	Schema   string
	Migrates bool
	// Replica is set if the writes fire no triggers and no foreign keys.
	Replica bool
	Format  format.Config
	Tables  []table.Spec
	Rollups []table.Rollup
	Batch   Batch
	Workers int
	Policy  txsink.Policy
	// RelayTopic, if set, also gets each dead letter. Redacts is set if those are stored without their secrets.
	RelayTopic string
	Redacts    bool
	Hook       txsink.Hook
	// Transforms is set if there is a Go transform.
	Transforms bool
	Until      source.Position
	Adopt      bool
	Logger     *slog.Logger
	// Replay is nil in the live pipeline.
	Replay Replay
}

// RunsGoCode reports whether the pipeline has code that the command lacks.
func (p *Pipeline) RunsGoCode() bool { return p.Transforms || p.Hook != nil }

// Batch bounds the transactions.
type Batch struct {
	Interval             time.Duration
	MaxRecords, MaxBytes int
}

// A Session is a pipeline's connections, for a run or for one command.
type Session struct {
	*Pipeline
	Store   *offsetstore.Store
	Cluster *kafka.Cluster
	Formats *format.Set
	Sink    *txsink.Sink

	CatchUps CatchUps
}

// OpenStore returns a session that has only the database.
func (p *Pipeline) OpenStore() *Session {
	store := offsetstore.NewStore(p.Pool, p.Schema, p.Group)
	if p.Replay != nil {
		store.Place = p.Replay.Place
	}
	return &Session{Pipeline: p, Store: store, Sink: &txsink.Sink{
		Store: store, Owner: offsetstore.NewOwner(), Policy: p.Policy, Hook: p.Hook, Replica: p.Replica,
		Rollups: rollup.NewKeeper(store, p.Logger),
	}}
}

// OpenFormats lets the session decode records.
func (s *Session) OpenFormats() (err error) {
	if s.Formats, err = format.Open(s.Format); err != nil {
		return WrongSetup(setting.Under(err, "format"))
	}
	if s.Redacts {
		s.Sink.Redact = s.redact
	}
	return nil
}

// Open returns a whole session. It needs no server to be up.
func (p *Pipeline) Open() (*Session, error) {
	if p.Pool == nil {
		return nil, WrongSetup(errors.New("the pipeline has no pool; pass one to etl.New"))
	}
	s := p.OpenStore()
	err := s.OpenFormats()
	if err == nil {
		s.Cluster, err = kafka.Connect(p.Kafka)
	}
	if err != nil {
		s.Close()
		return nil, WrongSetup(err)
	}
	return s, nil
}

// Close frees the connections, but for the pool.
func (s *Session) Close() {
	if s.Cluster != nil {
		s.Cluster.Close()
	}
	_ = s.Store.Close() // It only lets go of the pool.
}

// NewStager returns a stager for one goroutine at a time.
func (s *Session) NewStager(tables stage.Catalog) *stage.Stager {
	return &stage.Stager{
		Mapper: s.Program.NewMapper(s.Formats), Catalog: tables, HookOnly: len(s.Tables) == 0, TransactionTopic: s.Kafka.TransactionTopic, Replay: s.Replay,
		CheckTruncate: s.checkTruncate,
		Partitions: func(ctx context.Context, topic string) (int32, error) {
			topology, err := s.Cluster.Describe(ctx, []string{topic})
			return topology.Topics[topic].Partitions, err
		},
	}
}

// InstanceName names this process for people.
func InstanceName() string {
	host, _ := os.Hostname() // Without one, the pid still helps.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

// Ping reports whether the database can be reached, with the remedy if not.
func (p *Pipeline) Ping(ctx context.Context) error {
	err := p.Pool.Ping(ctx)
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*setting.Error](err); ok {
		return WrongSetup(fault)
	}
	if errors.Is(err, record.ErrPassing) { // The password could not be had, which says why.
		return err
	}
	return pg.Unreachable(err, p.LoginRemedy())
}

// LoginRemedy says what to do if Postgres refuses the login.
func (p *Pipeline) LoginRemedy() string {
	if p.PostgresAuth == source.AWSIAM {
		return "check that postgres.url names RDS's own endpoint and a user with the role rds_iam, and that the AWS identity has rds-db:connect"
	}
	return "check the user and the password in postgres.url or postgres.password_file, and the server's pg_hba.conf"
}

// Migrate brings Lockstep's tables up to date or, if it may not, checks that they are.
func (s *Session) Migrate(ctx context.Context) error {
	if s.Migrates {
		return migrations.Up(ctx, s.Pool, s.Schema)
	}
	return migrations.Check(ctx, s.Pool, s.Schema)
}

func (s *Session) redact(ctx context.Context, rec *record.Record, targets []*relation.Target) (*rejects.Redaction, error) {
	redaction, err := s.Program.Redact(ctx, s.Formats, rec, targets)
	if err == nil && s.RunsGoCode() {
		redaction.NeedsKafka = true
	}
	return redaction, err
}
