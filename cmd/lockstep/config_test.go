package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/etl"
)

// faultsOf loads a configuration and builds its pipeline, which takes no server.
func faultsOf(t *testing.T, text string) []string {
	t.Helper()
	t.Setenv("DATABASE_URL", "postgres://localhost/shop")
	t.Setenv("KAFKA_BROKERS", "localhost:9092,localhost:9093")
	t.Setenv("KAFKA_PASSWORD", "secret")
	folder := t.TempDir()
	g := &Globals{Config: filepath.Join(folder, "lockstep.yaml")}
	if err := os.WriteFile(g.Config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	faults := g.faults(g.withPipeline(func(*etl.Pipeline, *pgxpool.Pool) error { return nil }))
	for i := range faults {
		faults[i] = strings.TrimPrefix(faults[i], g.Config+":")
	}
	return faults
}

// leafKeys are the keys that a user gives a value. A key that is also a section counts as one.
func leafKeys() []string {
	keys := slices.DeleteFunc(yamlconfig.Keys[fileConfig](), func(key string) bool { return strings.Contains(key, "*") })
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		isSection := slices.ContainsFunc(keys, func(other string) bool { return strings.HasPrefix(other, key+".") })
		return key == "tables" || key == "rollups" || isSection && !strings.HasPrefix(key, "tables[]")
	})
}

func TestEveryKeyLoads(t *testing.T) {
	used := map[string]bool{}
	for document := range strings.SplitSeq(readText(t, "testdata/every_key.yaml"), "---\n") {
		if faults := faultsOf(t, document); faults != nil {
			t.Errorf("%s\nhas faults: %q", document, faults)
		}
		var root yaml.Node
		if err := yaml.Unmarshal([]byte(document), &root); err != nil {
			t.Fatal(err)
		}
		noteKeys(used, "", root.Content[0])
	}
	for _, key := range leafKeys() {
		if !used["."+key] {
			t.Errorf("testdata/every_key.yaml does not use %s", key)
		}
	}
}

func noteKeys(used map[string]bool, path string, node *yaml.Node) {
	used[path] = true
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			noteKeys(used, path+"[]", child)
		} else if i%2 == 1 {
			noteKeys(used, path+"."+node.Content[i-1].Value, child)
		}
	}
}

func TestTheConfigurationReferenceIsCompleteAndItsExamplesLoad(t *testing.T) {
	page := readText(t, filepath.Join(repositoryRoot, "docs/configuration.md"))
	var documented []string
	for _, cell := range regexp.MustCompile("(?m)^\\| `([^|]+)` \\|").FindAllStringSubmatch(page, -1) {
		documented = append(documented, strings.Split(cell[1], "`, `")...)
	}
	keys := leafKeys()
	for _, key := range slices.Concat(keys, documented) {
		if exists, listed := slices.Contains(keys, key), slices.Contains(documented, key); exists != listed {
			t.Errorf("%s: exists is %v, and documented is %v", key, exists, listed)
		}
	}

	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) == 0 {
		t.Error("the page has no examples")
	}
	for _, example := range examples {
		if faults := faultsOf(t, example[1]); faults != nil {
			t.Errorf("%s\nhas faults: %q", example[1], faults)
		}
	}
}

func TestAllFaultsShowAtOnceAndNoneTwice(t *testing.T) {
	got := faultsOf(t, `group: orders
kafka:
  brokers: [localhost:9092]
  topcs: [orders]
  assignment: grop
postgres:
  url: ${NO_SUCH_VARIABLE}
tables:
  - name: orders
    where: value.total >
  - namw: lines
`)
	want := []string{"4:3: kafka.topcs", "7:8: postgres.url", "11:5: tables[1].namw", "5:15: kafka.assignment", "10:25: tables[0].where"}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant them at: %q", strings.Join(got, "\n"), want)
	}
	if got := faultsOf(t, "group: [orders\n"); len(got) != 1 {
		t.Errorf("invalid YAML gives more than its own fault: %q", got)
	}
}
