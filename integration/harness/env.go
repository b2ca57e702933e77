package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// Env is one test's database, topics and consumer group. A change to a field
// applies to the processes started after it.
type Env struct {
	DB *postgres.DB
	// DatabaseURL is where Lockstep connects: DB.URL, or a proxy's.
	DatabaseURL string
	Brokers     string
	Group       string
	// Topics are those that Lockstep reads, unless its configuration says.
	Topics []string
	// Vars are added to Lockstep's environment, each as NAME=value.
	Vars []string
	// Dir is Lockstep's working directory, and holds its configuration files.
	Dir string
	// Binary, if set, runs in place of the build under test.
	Binary string

	t testing.TB
}

// New returns an environment on the shared servers.
func New(t testing.TB) *Env {
	t.Helper()
	return On(t, postgres.New(t), broker.Shared(t))
}

// On returns an environment on the given servers, such as dedicated ones.
func On(t testing.TB, db *postgres.DB, brokers string) *Env {
	return &Env{DB: db, DatabaseURL: db.URL, Brokers: brokers, Group: broker.UniqueName("group"), Dir: t.TempDir(), t: t}
}

// Topic creates a topic and adds it to Topics. Each of configs is written
// name=value.
func (e *Env) Topic(partitions int, configs ...string) *broker.Topic {
	e.t.Helper()
	topic := broker.NewTopic(e.t, e.Brokers, partitions, configs...)
	e.Topics = append(e.Topics, topic.Name)
	return topic
}

// Run starts `lockstep run` with a configuration, completed as by Config.
func (e *Env) Run(config string, flags ...string) *Process {
	e.t.Helper()
	return e.Command(config, append([]string{"run"}, flags...)...)
}

// Drain runs `lockstep run --until latest` to its end, which must be a success.
func (e *Env) Drain(config string) *Process {
	e.t.Helper()
	return e.Run(config, "--until", "latest").ExpectExit(0)
}

// Command starts any of lockstep's commands with a configuration, completed as
// by Config.
func (e *Env) Command(config string, args ...string) *Process {
	e.t.Helper()
	return e.Start(slices.Concat(args, []string{"-c", e.Config(config)})...)
}

// Config writes a configuration file and returns its path. Where the YAML text
// lacks them it adds the group, the brokers, the topics and the database's
// URL, and turns HTTP off.
func (e *Env) Config(text string) string {
	e.t.Helper()
	config := e.parse(text)
	topics := fmt.Sprintf(", topics: [%s]", strings.Join(e.Topics, ", "))
	if kafka := child(config, "kafka"); kafka != nil && (child(kafka, "topic_pattern") != nil || child(kafka, "partitions") != nil) {
		topics = ""
	}
	complete(config, e.parse(fmt.Sprintf(`{group: %q, kafka: {brokers: ["%s"]%s}, postgres: {url: %q}, http: {listen: ""}}`,
		e.Group, strings.ReplaceAll(e.Brokers, ",", `", "`), topics, e.DatabaseURL)))
	completed, err := yaml.Marshal(config)
	if err != nil {
		e.t.Fatal(err)
	}
	return e.WriteFile(broker.UniqueName("config")+".yaml", string(completed))
}

// WriteFile writes a file into Dir, and returns its path.
func (e *Env) WriteFile(name, content string) string {
	e.t.Helper()
	path := filepath.Join(e.Dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		e.t.Fatal(err)
	}
	return path
}

func (e *Env) parse(text string) *yaml.Node {
	e.t.Helper()
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		e.t.Fatalf("%v in:\n%s", err, text)
	}
	if len(document.Content) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}
	}
	return document.Content[0]
}

// complete adds the keys of defaults that a mapping lacks, at every depth.
func complete(mapping, defaults *yaml.Node) {
	for pair := range slices.Chunk(defaults.Content, 2) {
		switch given := child(mapping, pair[0].Value); {
		case given == nil:
			mapping.Content = append(mapping.Content, pair...)
		case given.Kind == yaml.MappingNode && pair[1].Kind == yaml.MappingNode:
			complete(given, pair[1])
		}
	}
}

func child(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}
