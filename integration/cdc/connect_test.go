//go:build long

// Package cdc tests Lockstep behind real Debezium, which captures a real PostgreSQL.
package cdc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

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
	*connector
	server *postgres.Server
	topics []*broker.Topic
}

// A connector runs in a Kafka Connect of its own.
type connector struct {
	t      *testing.T
	prefix string
	// artifact has its classes, and streaming is what it logs once the snapshot is over.
	artifact, streaming string
	dir                 string
	connect             *daemon.Process
	markers             *broker.Topic
}

func newConnector(t *testing.T, database, streaming string) *connector {
	c := &connector{
		t: t, prefix: broker.UniqueName("shop"), dir: t.TempDir(), streaming: streaming,
		artifact: "io.debezium:debezium-connector-" + database + ":" + debeziumVersion,
	}
	c.markers = c.topic("transaction", 1)
	return c
}

func (c *connector) topic(name string, partitions int) *broker.Topic {
	return broker.NewNamedTopic(c.t, broker.Shared(c.t), c.prefix+"."+name, partitions)
}

func newSource(t *testing.T) *source {
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"wal_level": "logical", "fsync": "off"}})
	db.Exec(userTypes + `CREATE TABLE pulse (id serial PRIMARY KEY)`)
	s := &source{DB: db, connector: newConnector(t, "postgres", "Processing messages"), server: server}
	s.topic("public.pulse", 1)
	return s
}

// add creates a table and its topic. Its large values are not compressed, so
// that they are always TOASTed.
func (s *source) add(table, columns string, partitions int) {
	s.Exec(fmt.Sprintf(`CREATE TABLE %s (%s)`, table, columns))
	for _, name := range s.Rows(`SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attstorage <> 'p'`, table) {
		s.Exec(fmt.Sprintf(`ALTER TABLE %s ALTER %s SET STORAGE EXTERNAL`, table, name))
	}
	s.topics = append(s.topics, s.topic("public."+table, partitions))
}

// target returns an empty database, and an environment that reads the source's topics into it.
func (s *source) target(t *testing.T) *harness.Env {
	env := harness.New(t)
	env.DB.Exec(userTypes)
	for _, topic := range s.topics {
		env.Topics = append(env.Topics, topic.Name)
	}
	return env
}

// capture starts Kafka Connect, with lines added to the connector's properties,
// and waits until the snapshot is over.
func (s *source) capture(settings string) {
	s.start(fmt.Sprintf(`
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.port=%d
database.user=postgres
database.dbname=postgres
status.update.interval.ms=200
%s`, s.server.Port, settings))
}

func (c *connector) start(settings string) {
	must(c.t, os.WriteFile(filepath.Join(c.dir, "connector.properties"), fmt.Appendf(nil, `
name=source
database.hostname=%s
topic.prefix=%s
value.converter=org.apache.kafka.connect.json.JsonConverter
poll.interval.ms=20
%s`, daemon.Loopback, c.prefix, settings), 0o600))
	c.run(500 * time.Millisecond)
}

// crash kills Connect, and starts it after some work. From then on it saves no offsets, so the next crash repeats all since this one.
func (c *connector) crash(meanwhile func()) {
	c.connect.Kill()
	meanwhile()
	c.run(time.Hour)
}

// expectRepeats makes sure that the crashes have made Debezium send transactions again.
func (c *connector) expectRepeats() {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(broker.Shared(c.t), ",")...), kgo.ConsumeTopics(c.markers.Name))
	must(c.t, err)
	defer client.Close()
	ends, distinct := 0, map[string]bool{}
	for left := c.markers.Ends()[0]; left > 0; {
		fetches := client.PollFetches(c.t.Context())
		must(c.t, fetches.Err())
		for _, r := range fetches.Records() {
			var marker struct{ Payload struct{ Status, ID string } }
			must(c.t, json.Unmarshal(r.Value, &marker))
			if left--; marker.Payload.Status == "END" {
				ends, distinct[marker.Payload.ID] = ends+1, true
			}
		}
	}
	c.t.Logf("Debezium sent %d transactions again", ends-len(distinct))
	if ends == len(distinct) {
		c.t.Error("the crashes have tested nothing")
	}
}

// run starts Kafka Connect from the offsets that it last saved.
func (c *connector) run(saveEvery time.Duration) {
	t := c.t
	classPath, err := maven.ClassPath(
		"org.apache.kafka:connect-runtime:"+broker.Version,
		"org.apache.kafka:connect-json:"+broker.Version,
		c.artifact,
		"org.slf4j:slf4j-simple:1.7.36",
	)
	must(t, err)
	port, err := daemon.FreePort()
	must(t, err)
	worker := filepath.Join(c.dir, "worker.properties")
	must(t, os.WriteFile(worker, fmt.Appendf(nil, `
bootstrap.servers=%s
listeners=http://%s
plugin.discovery=service_load
offset.storage.file.filename=%s
offset.flush.interval.ms=%d
producer.compression.type=lz4
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
`, broker.Shared(t), daemon.Addr(port), filepath.Join(c.dir, "offsets"), saveEvery.Milliseconds()), 0o600))

	cmd, err := maven.Java(classPath, "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.timezone=UTC",
		"org.apache.kafka.connect.cli.ConnectStandalone", worker, filepath.Join(c.dir, "connector.properties"))
	must(t, err)
	connect, err := daemon.Start(cmd, filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	must(t, err)
	c.connect = connect
	t.Cleanup(func() {
		connect.Kill()
		if t.Failed() && connect == c.connect {
			t.Logf("Kafka Connect logged:\n%s", connect.LogTail())
		}
	})
	must(t, connect.AwaitReady(func(context.Context) error {
		if !strings.Contains(connect.Log(), c.streaming) {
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

// manualMirror returns the manual's configuration, without its choice of topics.
func manualMirror(t *testing.T) string {
	block := manualBlock(t, "yaml")
	return block[strings.Index(block, "format:"):]
}
