package yamlconfig_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/internal/setting"
)

func TestLocate(t *testing.T) {
	_, file, err := load(t, `group: g
x-base: &base
  mode: upsert
kafka:
  properties: {sasl.password: "${PASSWORD}"}
  brokers: ${BROKERS}
tables:
  - name: a
  - <<: *base
    key: [id, other]
workers: ${N}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		fault error
		want  string
	}{
		{setting.Errorf("group", "bad"), "1:8: group: bad"},
		{setting.Errorf("kafka", "bad"), "4:1: kafka: bad"},
		{setting.Errorf("kafka.start", "bad"), "4:1: kafka.start: bad"},
		{setting.Errorf("interval", "3 is bad"), "1:1: interval: 3 is bad"},
		{setting.Errorf("tables.0.where", "bad"), "8:5: tables[0].where: bad"},
		{setting.Errorf("tables.1.mode", "bad"), "3:9: tables[1].mode: bad"},
		{setting.Errorf("tables.1.key.1", "bad"), "10:15: tables[1].key[1]: bad"},
		{setting.Errorf("kafka.brokers.1", "b:2 is bad"), "6:12: kafka.brokers[1]: ${BROKERS} is bad"},
		{setting.Errorf("workers", "3 is below 32"), "11:10: workers: ${N} is below 32"},
		{setting.Errorf("kafka.properties.sasl.password", "%q is bad", password), `5:31: kafka.properties.sasl.password: "${PASSWORD}" is bad`},
		{setting.Errorf("kafka.properties", "%s is bad", password), "5:3: kafka.properties: ${PASSWORD} is bad"},
	} {
		got := file.Locate(c.fault)
		inner, ok := errors.AsType[*setting.Error](got)
		if got.Error() != "c.yaml:"+c.want || !ok || !strings.HasSuffix(c.want, inner.Problem) {
			t.Errorf("got %v (%v), want c.yaml:%s", got, inner, c.want)
		}
	}

	mixed := errors.Join(io.EOF, fmt.Errorf("checking: %w", errors.Join(setting.Errorf("group", "a"), setting.Errorf("kafka", "b"))))
	got := file.Locate(file.Locate(mixed))
	if want := "EOF\nc.yaml:1:8: group: a\nc.yaml:4:1: kafka: b"; got.Error() != want || !errors.Is(got, io.EOF) {
		t.Errorf("got %v, want %s", got, want)
	}
	wrapped := fmt.Errorf("checking: %w", setting.Errorf("group", "a"))
	if got := file.Locate(wrapped); !errors.Is(got, wrapped) {
		t.Errorf("%v no longer matches its wrapper", got)
	}
	if got := file.Locate(nil); got != nil {
		t.Errorf("Locate(nil) = %v", got)
	}
	if got := (*yamlconfig.File)(nil).Locate(mixed); got.Error() != mixed.Error() {
		t.Errorf("with no file, got %v", got)
	}
}

// positionOf finds the one @ of a text.
func positionOf(text string) (line, column int) {
	before, _, _ := strings.Cut(text, "@")
	return strings.Count(before, "\n") + 1, len([]rune(before[strings.LastIndex(before, "\n")+1:])) + 1
}

func TestLocateInsideAValue(t *testing.T) {
	for _, text := range []string{
		"group: a + é @ b",
		"{listen: é, group: a @}",
		"group: a +\n  b\n\n   @ c",
		"group: &name  a @",
		`group: '@'`,
		`group: '''a'' "\n" @'`,
		"group: \"\\\"a\\\" \\u00e9\\n\\t\\/ \\\n   @\"",
		"group: |\n  a\n    b @\n  c",
		"group: |- # it's a comment\n\n  @",
		"group: >2\n   a\n  b\n\n  c  @",
		"group: ${PASSWORD} $${ ${UNSET:-abc}${EMPTY} @",
		"group: |\r\n  ${BROKERS}\r\n  a @",
	} {
		config, file, err := load(t, text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		fault := &setting.Error{Path: []string{"group"}, Problem: "bad"}
		fault.Line, fault.Column = positionOf(config.Group)
		line, column := positionOf(text)
		if got, want := file.Locate(fault).Error(), fmt.Sprintf("c.yaml:%d:%d: group: bad", line, column); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestLocateAtTheEndOfAValue(t *testing.T) {
	_, file, _ := load(t, "group: |\n  a +\nworkers: 1")
	got := file.Locate(&setting.Error{Path: []string{"group"}, Line: 2, Column: 1, Problem: "bad"})
	if want := "c.yaml:2:6: group: bad"; got.Error() != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
