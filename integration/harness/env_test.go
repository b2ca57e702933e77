package harness_test

import (
	"os"
	"reflect"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestConfigAddsWhatIsMissing(t *testing.T) {
	env := harness.On(t, &postgres.DB{URL: "postgres://db"}, "a:1,b:2")
	env.Group, env.Topics = "g", []string{"x", "y"}
	const rest = "\npostgres: {url: 'postgres://db'}\nhttp: {listen: ''}"
	for given, want := range map[string]string{
		"":                                    "group: g\nkafka: {brokers: ['a:1', 'b:2'], topics: [x, y]}" + rest,
		"group: h\nkafka:\n  topics: [z]":     "group: h\nkafka: {brokers: ['a:1', 'b:2'], topics: [z]}" + rest,
		"kafka: {topic_pattern: 'shop\\..*'}": "group: g\nkafka: {brokers: ['a:1', 'b:2'], topic_pattern: 'shop\\..*'}" + rest,
	} {
		got, err := os.ReadFile(env.Config(given))
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(decode(t, got), decode(t, []byte(want))) {
			t.Errorf("%q became:\n%s\nwant:\n%s", given, got, want)
		}
	}
}

func decode(t *testing.T, text []byte) (document map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	return document
}
