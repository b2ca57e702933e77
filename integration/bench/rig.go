package main

import (
	"context"
	"fmt"
	"net/url"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/procfs"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

// sharedBuffers is 2 GB, in pages.
const sharedBuffers = 2 << 30 / 8192

// rig is the servers, which all runs share.
type rig struct {
	daemon.CleanUps
	dir         string
	binary      string
	postgresURL string
	brokers     string
	topics      *broker.Client
	registryURL string
	description string

	classPaths map[*engine]string // of the peers' engines, with the peers' own classes
}

func (r *rig) start(ctx context.Context, systems []system) error {
	dir, err := daemon.TempDir("bench")
	if err != nil {
		return err
	}
	r.OnClose(dir.Remove)
	r.dir = dir.Path
	if r.binary, err = harness.Build(r.dir); err != nil {
		return err
	}
	if r.classPaths, err = compilePeers(r.dir, systems); err != nil {
		return err
	}

	database, err := postgres.NewServer(postgres.Options{Settings: map[string]string{
		"fsync":                     "on",
		"synchronous_commit":        "on",
		"shared_buffers":            integer(sharedBuffers),
		"min_wal_size":              "4GB",
		"max_wal_size":              "16GB",
		"track_commit_timestamp":    "on",
		"max_prepared_transactions": "100", // for Flink
	}})
	if err != nil {
		return err
	}
	r.OnClose(database.Close)
	r.postgresURL = database.URL()

	kafka, err := broker.NewServer(broker.Options{
		JVM:        []string{"-Xms1g", "-Xmx1g"},
		Properties: map[string]string{"log.segment.delete.delay.ms": "1000"}, // frees the disk between runs
	})
	if err != nil {
		return err
	}
	r.OnClose(kafka.Close)
	r.brokers = kafka.Addr
	if r.topics, err = broker.Connect(r.brokers, nil); err != nil {
		return err
	}
	r.OnClose(r.topics.Close)

	schemas := registry.Start(registry.Options{})
	r.OnClose(schemas.Close)
	r.registryURL = schemas.URL
	if err := registerSchemas(schemas); err != nil {
		return err
	}
	return r.describe(ctx)
}

func (r *rig) describe(ctx context.Context) error {
	db, err := pgxpool.New(ctx, r.postgresURL)
	if err != nil {
		return err
	}
	defer db.Close()
	var version string
	if err := db.QueryRow(ctx, `SELECT split_part(current_setting('server_version'), ' ', 1)`).Scan(&version); err != nil {
		return err
	}
	r.description = fmt.Sprintf("%d cores, Kafka %s, PostgreSQL %s", runtime.NumCPU(), broker.Release(), version)
	return nil
}

// warmPostgres writes some pages, so that the first system does not pay for touching the buffers and making the WAL's files.
func (r *rig) warmPostgres(ctx context.Context, pages int64) error {
	db, err := r.newDatabase(ctx, workload{schema: fmt.Sprintf(`
		CREATE TABLE pages (filler text);
		ALTER TABLE pages ALTER filler SET STORAGE PLAIN;
		INSERT INTO pages SELECT repeat('x', 8000) FROM generate_series(1, %d)`, pages)})
	if err == nil {
		db.Close()
	}
	return err
}

// database is a fresh database, which Close drops.
type database struct {
	*pgxpool.Pool
	daemon.CleanUps
	url string
}

// newDatabase makes a workload's tables, behind its delay if it has one.
func (r *rig) newDatabase(ctx context.Context, w workload) (_ *database, err error) {
	direct, drop, err := postgres.CreateDatabase(ctx, r.postgresURL)
	if err != nil {
		return nil, err
	}
	db := &database{url: direct}
	db.OnClose(func() { _ = drop() }) // only frees the disk sooner than the rig's Close
	defer func() {
		if err != nil {
			db.Close()
		}
	}()
	if w.delay > 0 {
		address, err := url.Parse(direct)
		if err != nil {
			return nil, err
		}
		line, err := relay.Listen(address.Host, relay.Distant(w.delay))
		if err != nil {
			return nil, err
		}
		db.OnClose(line.Close)
		address.Host = line.Addr
		db.url = address.String()
	}
	if db.Pool, err = pgxpool.New(ctx, db.url); err != nil {
		return nil, err
	}
	db.OnClose(db.Pool.Close)
	if _, err := db.Exec(ctx, w.schema); err != nil {
		return nil, err
	}
	return db, nil
}

// settle writes out what earlier work left dirty, so that it is not timed.
func (db *database) settle(ctx context.Context) error {
	_, err := db.Exec(ctx, `CHECKPOINT`)
	syscall.Sync()
	return err
}

// awaitQuiet gives the broker's compiler and the collectors a while to finish with the making of some records.
func awaitQuiet(records int64) error {
	const glance = 100 * time.Millisecond
	glances := int(time.Duration(records) * time.Microsecond / glance)
	proc, err := procfs.NewDefaultFS()
	var before procfs.Stat
	for i := 0; err == nil && i < glances; i++ {
		var now procfs.Stat
		now, err = proc.Stat()
		if i > 0 && now.CPUTotal.Idle-before.CPUTotal.Idle > 0.85*glance.Seconds()*float64(runtime.NumCPU()) {
			break
		}
		before = now
		time.Sleep(glance)
	}
	return err
}

// Close hides the pool's, which is one of its steps.
func (db *database) Close() { db.CleanUps.Close() }
