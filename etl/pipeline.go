package etl

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink"
)

var (
	// ErrSetup matches the errors that a change of the configuration or of the
	// database must mend, and that trying again will not.
	ErrSetup = errors.New("wrong setup")
	// ErrHeld matches the error of a run with [Config.Until] that has nothing left
	// to do but held partitions.
	ErrHeld = errors.New("only held partitions are left")
)

// setupError marks err with ErrSetup, and leaves its text alone.
type setupError struct{ error }

func (e setupError) Unwrap() error      { return e.error }
func (setupError) Is(target error) bool { return target == ErrSetup }

// A Pipeline moves the records of some topics into some tables, exactly once.
type Pipeline struct {
	pool    *pgxpool.Pool
	config  Config
	program *transform.Program
	monitor *monitor
}

// New checks a configuration, without any I/O. Its error joins every fault.
// Any pool works; with two connections a worker and three more, none waits for another.
func New(pool *pgxpool.Pool, config Config) (*Pipeline, error) {
	faults := config.resolve()
	program, err := transform.Compile(transform.Config{
		Format: config.Format, Tables: config.Tables, OnUnmatched: config.Errors.OnUnmatched, Func: config.Transform,
	})
	if err := errors.Join(faults, err); err != nil {
		return nil, setupError{err}
	}
	return &Pipeline{pool: pool, config: config, program: program, monitor: newMonitor()}, nil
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
func (p *Pipeline) Run(ctx context.Context) error {
	s, err := p.open()
	if err != nil {
		return err
	}
	defer s.close()
	if registry := p.config.Metrics; registry != nil {
		if err := registry.Register(p.monitor); err != nil {
			return setupError{fmt.Errorf("registering the metrics: %w; give each pipeline a registry of its own, or wrap it with a label", err)}
		}
		defer registry.Unregister(p.monitor)
	}
	return newService(s).run(ctx)
}

// A session is a pipeline's connections, for a run or for one operation.
type session struct {
	*Pipeline
	store   *offsets.Store
	cluster *kafka.Cluster
	formats *format.Set
	sink    *txsink.Sink

	catchUps catchUps
}

// openStore returns a session that has only the database.
func (p *Pipeline) openStore() *session {
	store := offsets.NewStore(p.pool, p.Schema(), p.config.Group)
	sink := &txsink.Sink{Store: store, Owner: offsets.NewOwner(), Policy: p.config.Errors.Policy, Hook: p.config.Hook, HookOnly: len(p.config.Tables) == 0}
	return &session{Pipeline: p, store: store, sink: sink}
}

// openFormats lets the session decode records.
func (s *session) openFormats() (err error) {
	if s.formats, err = format.Open(s.config.Format); err != nil {
		return setupError{setting.Under(err, "format")}
	}
	if s.redacts() {
		s.sink.Redact = s.redact
	}
	return nil
}

// open returns a whole session. It needs no server to be up.
func (p *Pipeline) open() (*session, error) {
	if p.pool == nil {
		return nil, setupError{errors.New("the pipeline has no pool; pass one to etl.New")}
	}
	s := p.openStore()
	err := s.openFormats()
	if err == nil {
		s.cluster, err = kafka.Connect(&p.config.Kafka)
	}
	if err != nil {
		s.close()
		return nil, setupError{err}
	}
	return s, nil
}

func (s *session) close() {
	if s.cluster != nil {
		s.cluster.Close()
	}
	_ = s.store.Close() // It only lets go of the pool.
}

// Schema returns the schema of Lockstep's own tables, as the catalog spells it.
func (p *Pipeline) Schema() string { return p.config.Postgres.Schema }

func instanceName() string {
	host, _ := os.Hostname() // Without one, the pid still helps.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}
