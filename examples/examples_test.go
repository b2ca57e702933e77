// Package examples runs each example on real Kafka and real PostgreSQL.
package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestExamplesGiveTheRowsOfTheirReadmes(t *testing.T) { runExamples(t, ".") }

func runExamples(t *testing.T, dir string) {
	for _, folder := range []string{"cdc-mirror", "clickstream", "ledger", "routing"} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			e := setUp(t, filepath.Join(dir, folder), 1)
			e.topic.Produce(e.samples()...)
			e.Drain(e.read("lockstep.yaml"))
			e.awaitReadme()
		})
	}
}

func TestExamplesPassTheirOwnTests(t *testing.T) {
	configs, err := filepath.Glob("*/lockstep.yaml")
	if err != nil || len(configs) == 0 {
		t.Fatal("there are no examples:", err)
	}
	for _, config := range configs {
		t.Run(filepath.Dir(config), func(t *testing.T) {
			t.Parallel()
			e := setUp(t, filepath.Dir(config), 1)
			e.Start("test", "-c", filepath.Join(harness.Root(t), "examples", config)).ExpectExit(0)
		})
	}
}

// An example has its tables, and an empty topic.
type example struct {
	*harness.Env
	t      *testing.T
	folder string
	topic  *broker.Topic
}

func setUp(t *testing.T, folder string, partitions int) *example {
	env := harness.New(t)
	e := &example{Env: env, t: t, folder: folder, topic: env.Topic(partitions)}
	e.Vars = []string{"DATABASE_URL=" + e.DatabaseURL, "KAFKA_BROKERS=" + e.Brokers, "TOPIC=" + e.topic.Name}
	e.DB.Exec(e.read("schema.sql"))
	return e
}

func (e *example) read(name string) string {
	e.t.Helper()
	text, err := os.ReadFile(filepath.Join(e.folder, name))
	if err != nil {
		e.t.Fatal(err)
	}
	return string(text)
}

func (e *example) samples() (records []broker.Record) {
	nullable := func(text string) []byte {
		if text == "NULL" {
			return nil
		}
		return []byte(text)
	}
	for line := range strings.Lines(e.read("records.tsv")) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		records = append(records, broker.Record{Key: nullable(key), Value: nullable(value)})
	}
	return records
}

var queryAndRows = regexp.MustCompile(`(?m)^(SELECT .*);((?:\n-- .*)*)`)

// awaitReadme waits until each query of the README gives the rows below it.
func (e *example) awaitReadme() {
	e.t.Helper()
	queries := queryAndRows.FindAllStringSubmatch(e.read("README.md"), -1)
	if len(queries) == 0 {
		e.t.Fatal("the README has no query")
	}
	for _, query := range queries {
		e.DB.Await(query[1], strings.Split(query[2], "\n-- ")[1:]...)
	}
}
