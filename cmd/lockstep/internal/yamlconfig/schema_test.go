package yamlconfig_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
)

// asJSON reads YAML as an editor does.
func asJSON(t *testing.T, text string) any {
	t.Helper()
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	var retag func(node *yaml.Node, isKey bool)
	retag = func(node *yaml.Node, isKey bool) {
		if isKey && node.Value != "<<" || node.Tag == "!!timestamp" {
			node.Tag = "!!str"
		}
		for i, child := range node.Content {
			retag(child, node.Kind == yaml.MappingNode && i%2 == 0)
		}
	}
	retag(&document, false)
	var value any
	if err := document.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSchemaAgreesWithLoad(t *testing.T) {
	text := yamlconfig.Schema[config](func(owner reflect.Type, field string) string { return owner.Name() + "." + field })
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	if got := schema.Properties["workers"].Description; got != "tuning.Workers" {
		t.Errorf("workers is described as %q", got)
	}
	for name, example := range examples() {
		if err := schema.Validate(asJSON(t, example.text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, text := range []string{
		"gruop: a", "secret: a", "group:", "group: [a]", "workers: many", "workers: 1.5", "ratio: half", "migrate: maybe",
		"interval: 5", "interval: 5 s", "tables: a", "tables: [{on_delete: {x: 1}}]", "kafka: {x-a: 1}",
		"kafka: {partitions: {a: [x]}}", "kafka: {properties: {a: [1]}}",
	} {
		if _, _, err := load(t, text); err == nil || schema.Validate(asJSON(t, text)) == nil {
			t.Errorf("%q should fail both Load and the schema; Load gave %v", text, err)
		}
	}
}

func TestKeys(t *testing.T) {
	type root struct {
		Kafka  *kafka `yaml:"kafka"`
		Hidden int    `yaml:"-"`
		Sinks  []struct {
			Named map[string]struct {
				Size int `yaml:"size,omitempty"`
			} `yaml:"named"`
		} `yaml:"sinks"`
	}
	want := []string{
		"kafka", "kafka.brokers", "kafka.partitions", "kafka.properties", "kafka.start",
		"sinks", "sinks[].named", "sinks[].named.*.size",
	}
	if got := yamlconfig.Keys[root](); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
