//go:build long

// Package cdc tests Lockstep behind real Debezium, which captures a real PostgreSQL.
package cdc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/maven"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

const (
	debeziumVersion = "3.7.1.Final"
	userTypes       = `CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
		CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN price AS numeric(8, 2); CREATE TYPE pair AS (a int, b text);`
)

func TestMain(m *testing.M) { harness.Main(m) }

// A source is a database that Debezium captures, each table into a topic.
type source struct {
	*postgres.DB
	t       *testing.T
	port    int
	prefix  string
	topics  []*broker.Topic
	connect *daemon.Process
}

func newSource(t *testing.T) *source {
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"wal_level": "logical", "fsync": "off"}})
	db.Exec(userTypes + `CREATE TABLE pulse (id serial PRIMARY KEY)`)
	s := &source{DB: db, t: t, port: server.Port, prefix: broker.UniqueName("shop")}
	broker.NewNamedTopic(t, broker.Shared(t), s.prefix+".public.pulse", 1)
	return s
}

// add creates a table and its topic. Its large values are not compressed, so
// that they are always TOASTed.
func (s *source) add(table, columns string, partitions int) {
	s.Exec(fmt.Sprintf(`CREATE TABLE %s (%s)`, table, columns))
	for _, name := range s.Rows(`SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attstorage <> 'p'`, table) {
		s.Exec(fmt.Sprintf(`ALTER TABLE %s ALTER %s SET STORAGE EXTERNAL`, table, name))
	}
	s.topics = append(s.topics, broker.NewNamedTopic(s.t, broker.Shared(s.t), s.prefix+".public."+table, partitions))
}

// target returns an empty database, and an environment that reads the source's topics into it.
func (s *source) target(t *testing.T) *harness.Env {
	env := harness.New(t)
	env.DB.Exec(userTypes + `CREATE SCHEMA mirror`)
	for _, topic := range s.topics {
		env.Topics = append(env.Topics, topic.Name)
	}
	return env
}

// capture starts Kafka Connect, with lines added to the connector's properties,
// and waits until the snapshot is over.
func (s *source) capture(settings string) {
	t := s.t
	classPath, err := maven.ClassPath(
		"org.apache.kafka:connect-runtime:"+broker.Version,
		"org.apache.kafka:connect-json:"+broker.Version,
		"io.debezium:debezium-connector-postgres:"+debeziumVersion,
		"org.slf4j:slf4j-simple:1.7.36",
	)
	must(t, err)
	port, err := daemon.FreePort()
	must(t, err)
	dir := t.TempDir()
	worker, connector := filepath.Join(dir, "worker.properties"), filepath.Join(dir, "connector.properties")
	must(t, os.WriteFile(worker, fmt.Appendf(nil, `
bootstrap.servers=%s
listeners=http://%s
plugin.discovery=service_load
offset.storage.file.filename=%s
offset.flush.interval.ms=200
producer.compression.type=lz4
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
`, broker.Shared(t), daemon.Addr(port), filepath.Join(dir, "offsets")), 0o600))
	must(t, os.WriteFile(connector, fmt.Appendf(nil, `
name=source
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.hostname=%s
database.port=%d
database.user=postgres
database.dbname=postgres
topic.prefix=%s
value.converter=org.apache.kafka.connect.json.JsonConverter
poll.interval.ms=20
status.update.interval.ms=200
%s`, daemon.Loopback, s.port, s.prefix, settings), 0o600))

	cmd, err := maven.Java(classPath, "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.timezone=UTC",
		"org.apache.kafka.connect.cli.ConnectStandalone", worker, connector)
	must(t, err)
	s.connect, err = daemon.Start(cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(func() {
		s.connect.Kill()
		if t.Failed() {
			t.Logf("Kafka Connect logged:\n%s", s.connect.LogTail())
		}
	})
	must(t, s.connect.AwaitReady(func(context.Context) error {
		if !strings.Contains(s.connect.Log(), "Processing messages") {
			return errors.New("the connector is not streaming")
		}
		return nil
	}))
}

// flush waits until Kafka has every change so far. Debezium confirms a position
// only when later changes come, so it keeps making some.
func (s *source) flush() {
	end := s.Text(`SELECT pg_current_wal_insert_lsn()`)
	must(s.t, s.connect.Await(s.t.Context(), func(context.Context) error {
		s.Exec(`INSERT INTO pulse DEFAULT VALUES`)
		if s.Text(`SELECT confirmed_flush_lsn > $1::pg_lsn FROM pg_replication_slots`, end) != "t" {
			return fmt.Errorf("the connector has not confirmed %s", end)
		}
		return nil
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// manual returns docs/debezium.md.
func manual(t *testing.T) string {
	text, err := os.ReadFile("../../docs/debezium.md")
	must(t, err)
	return string(text)
}

// manualBlock returns the manual's block of code in a language.
func manualBlock(t *testing.T, language string) string {
	_, rest, _ := strings.Cut(manual(t), "```"+language+"\n")
	block, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatalf("the manual has no block of %s", language)
	}
	return block
}
