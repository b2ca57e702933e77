package yamlconfig_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/txsink/table"
)

type config struct {
	Group   string       `yaml:"group"`
	Kafka   kafka        `yaml:"kafka"`
	Tables  []table.Spec `yaml:"tables"`
	Secret  string       `yaml:"-"`
	Tuning  tuning       `yaml:",inline"`
	KeyFile string       `yaml:"key_file" path:"true"`
}

type tuning struct {
	Workers  int           `yaml:"workers"`
	Small    uint8         `yaml:"small"`
	Ratio    *float64      `yaml:"ratio"`
	Migrate  *bool         `yaml:"migrate"`
	Listen   *string       `yaml:"listen"`
	Interval time.Duration `yaml:"interval"`
}

type kafka struct {
	Brokers    []string           `yaml:"brokers"`
	Partitions map[string][]int32 `yaml:"partitions"`
	Properties map[string]string  `yaml:"properties"`
	Start      start              `yaml:"start"`
}

type start struct {
	Word    string
	Offsets map[string]map[int32]int64
}

func (s *start) UnmarshalText(text []byte) error {
	s.Word = string(text)
	return setting.Choose("word", &s.Word, "earliest", "latest")
}

func (s *start) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.Offsets) }

const password = `p#a: "s, {x} ${N} \`

func env(name string) (string, bool) {
	value, ok := map[string]string{"N": "3", "EMPTY": "", "PASSWORD": password, "BROKERS": "a:1, b:2\n", "WORD": "hunter2"}[name]
	return value, ok
}

func load(t *testing.T, text string) (config, *yamlconfig.File, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return yamlconfig.Load[config]("c.yaml", env)
}

type example struct {
	text string
	want config
}

func examples() map[string]example {
	return map[string]example{
		"numbers and switches": {
			"workers: 010\nsmall: 2_55\nratio: 0\nmigrate: No\nlisten: ''\ninterval: 1m30s",
			config{Tuning: tuning{Workers: 10, Small: 255, Ratio: new(0.0), Migrate: new(false), Listen: new(""), Interval: 90 * time.Second}},
		},
		"text as typed": {
			"group: 1.10\nkafka: {properties: {a: no, b: 007, c: null, d: 1e3, 5: 2026-01-01, e: !!str x}}",
			config{Group: "1.10", Kafka: kafka{Properties: map[string]string{"a": "no", "b": "007", "c": "null", "d": "1e3", "5": "2026-01-01", "e": "x"}}},
		},
		"variables": {
			"group: ${PASSWORD}\nworkers: ${N}\nsmall: '${UNSET:-4}'\nlisten: ${EMPTY:-x}${EMPTY}${N:-9}${UNSET:-}\ninterval: 0 # ${UNSET}",
			config{Group: password, Tuning: tuning{Workers: 3, Small: 4, Listen: new("x3")}},
		},
		"dollars that are no variables": {
			"group: DO $$ $1 $N $${N} $$",
			config{Group: "DO $$ $1 $N ${N} $$"},
		},
		"lists as one value": {
			"kafka:\n  brokers: ${BROKERS}\n  partitions: {a: 1, b: [2, 3]}\ntables:\n  - topics: orders\n    exclude: a,b",
			config{
				Kafka:  kafka{Brokers: []string{"a:1", "b:2"}, Partitions: map[string][]int32{"a": {1}, "b": {2, 3}}},
				Tables: []table.Spec{{Topics: []string{"orders"}, Exclude: []string{"a", "b"}}},
			},
		},
		"a word or a mapping": {
			"kafka: {start: latest}\ntables: [{on_delete: ignore}, {on_delete: {set: {gone: true}}}]",
			config{Kafka: kafka{Start: start{Word: "latest"}}, Tables: []table.Spec{
				{OnDelete: table.OnDelete{Action: table.Ignore}}, {OnDelete: table.OnDelete{Set: map[string]string{"gone": "true"}}},
			}},
		},
		"a mapping as JSON": {
			`kafka: {start: {orders: {0: 9007199254740993, "1": "${N}"}}}`,
			config{Kafka: kafka{Start: start{Offsets: map[string]map[int32]int64{"orders": {0: 9007199254740993, 1: 3}}}}},
		},
		"anchors and merges": {
			"x-a: &a {mode: upsert, version: v}\nx-b: &b {mode: sql, name: b}\ntables:\n  - {version: &w w, <<: [*a, *b]}\n  - name: *w",
			config{Tables: []table.Spec{{Name: "b", Mode: table.Upsert, Version: "w"}, {Name: "w"}}},
		},
		"empty sections and documents": {
			"---\ngroup: it's # a \"name\"\nkafka:\n  # brokers: [a]\n---\n",
			config{Group: "it's"},
		},
	}
}

func TestLoad(t *testing.T) {
	for name, example := range examples() {
		t.Run(name, func(t *testing.T) {
			if got, _, err := load(t, example.text); err != nil || !reflect.DeepEqual(got, example.want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, example.want)
			}
		})
	}
}

func TestEncodings(t *testing.T) {
	const text = "group: é\ntables:\n  - sql: |\n      a\n      b\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	want := config{Group: "é", Tables: []table.Spec{{SQL: "a\nb\n"}}}
	for _, saved := range []string{
		"\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
		utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
	} {
		if got, _, err := load(t, saved); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}
	}
}

func TestPathsStartAtTheFile(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "c.yaml")
	for typed, want := range map[string]string{"keys/${N}": filepath.Join(folder, "keys/3"), "/run/key": "/run/key", "''": ""} {
		if err := os.WriteFile(path, []byte("key_file: "+typed), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, _, err := yamlconfig.Load[config](path, env); err != nil || got.KeyFile != want {
			t.Errorf("%s gave %q, %v; want %q", typed, got.KeyFile, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	const where = "tables:\n  - where: "
	for _, c := range []struct{ text, start, words string }{
		{"", "1:1: ", "no settings"},
		{"# nothing\n---\n", "1:1: ", "no settings"},
		{"group: a\n---\ngroup: b", "2:1: ", "a second document"},
		{"- group: a", "1:1: ", "must be keys with values"},
		{"group:a", "1:1: ", "a space after the key's colon"},
		{"group: caf\xe9", "1:1: ", "UTF-8"},
		{"kafka:\n\tbrokers: a", "2:1: ", "not tabs"},
		{"group: a\n workers: 1", "2:9: ", "indentation"},
		{"group: a\nworkers:1\nsmall: 1", "2:1: ", "a colon and a space"},
		{"group: a\nworkers:\u00a01\nsmall: 1", "2:1: ", "no-break space"},
		{"group:\u00a0a # b\nsmall: 1", "1:1: ", "no-break space"},
		{"```yaml\ngroup: a\n```", "1:1: ", "Markdown"},
		{"group: 'a\nworkers: 1", "1:8: ", "close the quote"},
		{"kafka:\n  brokers: [a\nworkers: 1", "2:12: ", "close the bracket"},
		{`group: "\d+"`, "1:9: ", "use single quotes"},
		{"kafka: {brokers: [${BROKERS}]}", "1:20: ", "put a variable in quotes"},
		{"x-a: &a {<<: *a}", "1:1: ", "repeats without end"},
		{"kafka: {<<: 1}", "1:13: kafka.<<: ", "can be merged"},

		{"gruop: a", "1:1: gruop: ", `unknown setting; did you mean "group"?`},
		{"brokers: a", "1:1: brokers: ", "belongs under kafka"},
		{"kafka.brokers: a", "1:1: kafka.brokers: ", "a key of its own"},
		{"kafka:\n  x-a: 1", "2:3: kafka.x-a: ", "the settings here are brokers, partitions, properties, start"},
		{"secret: a", "1:1: secret: ", "unknown setting"},
		{"tables:\n  - on_delete: {'-': ignore}", "2:17: tables[0].on_delete.-: ", "unknown setting"},
		{"group: a\n\ngroup: b", "3:1: group: ", "already set on line 1"},
		{"kafka: {properties: {a: 1, 'a': 2}}", "1:28: kafka.properties.a: ", "already set"},
		{"group:", "1:1: group: ", "has no value"},
		{"kafka:\n  brokers:\n    -", "3:6: kafka.brokers[0]: ", "has no value"},
		{"kafka:\n  properties:\n    a:", "3:5: kafka.properties.a: ", "has no value"},
		{"kafka:\n  start:\n    orders:", "3:5: kafka.start.orders: ", "has no value"},
		{where + "null", "2:12: tables[0].where: ", "cannot be null"},

		{"workers: 1.5", "1:10: workers: ", "a whole number"},
		{"workers: 1,000", "1:10: workers: ", "a whole number"},
		{"small: 256", "1:8: small: ", "out of range"},
		{"ratio: NaN", "1:8: ratio: ", "a number"},
		{"migrate: maybe", "1:10: migrate: ", "true or false"},
		{"interval: 5", "1:11: interval: ", "with its unit"},
		{"kafka:\n  brokers:\n    a\n    b", "3:5: kafka.brokers: ", "must be a list"},
		{"tables:\n  name: a", "2:3: tables: ", `start each entry with "- "`},
		{"kafka: {start: erliest}", "1:16: kafka.start.word: ", `did you mean "earliest"?`},
		{"kafka: {start: {a: [1]}}", "1:9: kafka.start: ", "cannot unmarshal array"},

		{"group: “a”", "1:8: group: ", "typographic quotes"},
		{"group: a\u00a0", "1:8: group: ", "invisible"},
		{where + "!value.test", "2:12: tables[0].where: ", "leading ! as a tag"},
		{where + "! value.test", "2:12: tables[0].where: ", "leading ! as a tag"},
		{where + "!value.a && value.b", "2:12: tables[0].where: ", "leading ! as a tag"},
		{where + "!(a) || b", "2:18: ", "starts with one of !"},
		{where + `value.tag == "a #b"`, "2:12: tables[0].where: ", "start of a comment"},
		{where + "a ? b : c", "2:18: ", `contains ": "`},
		{where + `"a" == b`, "2:16: ", "closing quote"},
		{where + `{"a": 1}`, "2:12: tables[0].where: ", "if the brackets are part of the text"},
		{"tables:\n  - sql: SELECT doc #> '{a}' FROM batch", "2:10: tables[0].sql: ", "start of a comment"},
		{"tables:\n  - columns: {a: round(x, 2)}", "2:27: tables[0].columns: ", "contains a comma"},

		{"group: a-${UNSET}", "1:10: group: ", "UNSET is not set"},
		{"group: ${N", "1:8: group: ", "write $${"},
		{"group: ${N-1}", "1:8: group: ", "${NAME:-default}"},
		{"group: ${A:-${N}}", "1:8: group: ", "another variable"},
		{"workers: ${WORD}", "1:10: workers: ", "comes from ${WORD}"},
		{"kafka: {start: '${WORD}'}", "1:16: kafka.start.word: ", `"${WORD}" is not one of`},
		{"kafka:\n  partitions:\n    ${N}: 1", "3:5: kafka.partitions.${N}: ", "in values only"},
	} {
		_, _, err := load(t, c.text)
		if _, ok := errors.AsType[*setting.Error](err); !ok || len(setting.Split(err)) != 1 ||
			!strings.HasPrefix(err.Error(), "c.yaml:"+c.start) || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%q\n got %v\nwant c.yaml:%s... %s", c.text, err, c.start, c.words)
		}
	}
}

func TestAllFaultsAtOnce(t *testing.T) {
	_, _, err := load(t, "grup: a\nworkers: many\ntables:\n  - name: ${UNSET}\n  - nme: b\n")
	var lines []string
	for _, fault := range setting.Split(err) {
		lines = append(lines, strings.Split(fault.Error(), ":")[1])
	}
	if got := strings.Join(lines, " "); got != "1 2 4 5" {
		t.Errorf("got faults on lines %s, want 1 2 4 5:\n%v", got, err)
	}
}

func TestMissingFile(t *testing.T) {
	t.Chdir(t.TempDir())
	_, _, err := yamlconfig.Load[config]("c.yaml", env)
	if _, ok := errors.AsType[*setting.Error](err); !ok || !errors.Is(err, fs.ErrNotExist) ||
		err.Error() != "c.yaml: cannot be read: no such file or directory" {
		t.Errorf("got %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	for _, example := range examples() {
		f.Add(example.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, file, err := load(t, text)
		err = errors.Join(err, file.Locate(&setting.Error{Path: []string{"group"}, Line: 2, Column: 3, Problem: "bad"}))
		for _, fault := range setting.Split(err) {
			if _, ok := errors.AsType[*setting.Error](fault); !ok || !strings.HasPrefix(fault.Error(), "c.yaml:") {
				t.Errorf("%#v is not a located fault", fault)
			}
			if strings.Contains(fault.Error(), "hunter2") && !strings.Contains(text, "hunter2") {
				t.Errorf("%v shows the value of a variable", fault)
			}
		}
	})
}
