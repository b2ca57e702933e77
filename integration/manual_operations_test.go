package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// operationsSection returns what docs/operations.md has under a heading.
func operationsSection(t *testing.T, heading string) string {
	t.Helper()
	_, rest, _ := strings.Cut(shipped(t, "docs/operations.md"), "\n## "+heading+"\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	return section
}

// captures returns the distinct texts that a pattern's group matches, in order.
func captures(pattern, text string) []string {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return slices.Sorted(maps.Keys(found))
}

func runPromtool(t *testing.T, args ...string) {
	t.Helper()
	if err := daemon.Run(exec.Command("promtool", args...)); err != nil {
		t.Errorf("promtool, of the package prometheus: %v", err)
	}
}

func TestTheAlertRulesFire(t *testing.T) {
	t.Parallel()
	runPromtool(t, "check", "rules", "--lint-fatal", "../deploy/alerts.yaml")
	runPromtool(t, "test", "rules", "../deploy/alerts_test.yaml")
	rules, tested := captures(`alert: (\w+)`, shipped(t, "deploy/alerts.yaml")), captures(`alertname\W+(Lockstep\w+)`, shipped(t, "deploy/alerts_test.yaml"))
	if !slices.Equal(rules, tested) {
		t.Errorf("the rules are %v, and their tests fire %v", rules, tested)
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(shipped(t, "deploy/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%d panels, and the error %v", len(dashboard.Panels), err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, regexp.MustCompile(`\$__\w+`).ReplaceAllString(target.Expr, "5m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	runPromtool(t, "check", "rules", path)
}

func TestTheManualRulesAndDashboardMatchAScrape(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Send(`{"n":1}`, `not JSON`)
	scrape := awaitServed(t, env.Run(withHTTP+intoL)).await("/metrics", http.StatusOK, "lockstep_lag_records{", "lockstep_dead_letters_total{", "go_goroutines")

	const firstCell = "(?m)^\\| `(\\w+)` \\|"
	if found, listed := captures(`# TYPE (lockstep_\w+)`, scrape), captures(firstCell, operationsSection(t, "Metrics")); !slices.Equal(found, listed) {
		t.Errorf("the metrics are\n%v, and the manual has\n%v", found, listed)
	}
	if found, listed := captures(`lockstep_held\{reason="(\w+)"`, scrape), captures(firstCell, operationsSection(t, "Holds")); !slices.Equal(found, listed) {
		t.Errorf("the holds are\n%v, and the manual has\n%v", found, listed)
	}
	series := captures(`(?m)^(\w+)`, scrape)
	for _, file := range []string{"deploy/alerts.yaml", "deploy/dashboard.json"} {
		text := strings.ReplaceAll(shipped(t, file), `\"`, `"`)
		for _, name := range captures(`\b((?:lockstep|process|go)_\w+)`, text) {
			if !slices.Contains(series, name) {
				t.Errorf("%s uses %s, which is not served", file, name)
			}
		}
		if err := mentionsEach(scrape, captures(`(?:fate|reason|phase)!?=("\w+")`, text)...); err != nil {
			t.Errorf("%s uses a label's value that is not served: %v", file, err)
		}
	}
}

func TestTheManifestStartsLockstep(t *testing.T) {
	t.Parallel()
	type probe struct {
		Get struct{ Path string } `yaml:"httpGet"`
	}
	var objects struct {
		Data map[string]string
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Args      []string
						Env       []struct{ Name string }
						Liveness  probe `yaml:"livenessProbe"`
						Readiness probe `yaml:"readinessProbe"`
					}
				}
			}
		}
	}
	for document := range strings.SplitSeq(shipped(t, "deploy/kubernetes.yaml"), "\n---\n") {
		if err := yaml.Unmarshal([]byte(document), &objects); err != nil {
			t.Fatal(err)
		}
	}
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE orders (id bigint)`)
	topic := env.Topic(1)
	topic.Send(`{"id":7}`)
	for name, text := range objects.Data {
		env.WriteFile(name, text)
	}
	container := objects.Spec.Template.Spec.Containers[0]
	env.Vars = []string{"LOCKSTEP_HTTP_LISTEN=127.0.0.1:0", "DATABASE_URL=" + env.DatabaseURL}
	for _, variable := range container.Env {
		env.Vars = append(env.Vars, variable.Name+"="+map[string]string{"KAFKA_BROKERS": env.Brokers, "KAFKA_TOPIC": topic.Name}[variable.Name])
	}
	lockstep := awaitServed(t, env.Start(container.Args...))
	env.DB.Await(`TABLE orders`, "7")

	env.DB.Exec(`DROP TABLE orders`)
	topic.Send(`{"id":8}`)
	lockstep.await(container.Readiness.Get.Path, http.StatusServiceUnavailable)
	lockstep.await(container.Liveness.Get.Path, http.StatusOK)
}

func TestTheUnitDoesNotRestartOnAWrongSetting(t *testing.T) {
	t.Parallel()
	unit := shipped(t, "deploy/lockstep.service")
	env := harness.New(t)
	command := strings.Replace(captures(`(?m)^ExecStart=\S+ (.*)`, unit)[0], "/etc/lockstep", env.Dir, 1)
	env.WriteFile("lockstep.yaml", "grup: orders")
	lockstep := env.Start(strings.Fields(command)...)
	expectWords(t, unit, fmt.Sprintf("\nRestartPreventExitStatus=%d\n", lockstep.Wait()))
	expectWords(t, lockstep.Log(), "grup")
}

func TestTheUnitReloads(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	lockstep := env.Run(intoL)
	lockstep.AwaitLog("started")
	command := captures(`(?m)^ExecReload=/bin/(.*)`, shipped(t, "deploy/lockstep.service"))[0]
	expectNoError(t, daemon.Run(exec.Command("sh", "-c", strings.Replace(command, "$MAINPID", fmt.Sprint(lockstep.PID()), 1))))
	lockstep.AwaitLog("reloading")
}

func TestTheManualsGrantsAreEnough(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`
		REVOKE ALL ON SCHEMA public FROM PUBLIC;
		CREATE TABLE events (id serial, name text);
		CREATE TABLE customers (customer bigint PRIMARY KEY, name text CHECK (name <> ''))`)
	topic := env.Topic(1)
	const config = "postgres: {migrate: false}\ntables: [{name: events}, {name: customers, mode: upsert}]"
	env.Command(config, "migrate", "up").ExpectExit(0)

	role := asStranger(t, env)
	env.DB.Exec(strings.ReplaceAll(captures("(?s)```sql\n(.*?)```", operationsSection(t, "Grants"))[0], "TO lockstep;", "TO "+role+";"))
	link := throughProxy(t, env)

	first := env.Run(config)
	topic.Send(`{"customer":1,"name":"a"}`, `{"customer":2,"name":"b"}`, `{"customer":3,"name":""}`)
	env.DB.Await(`SELECT applied, rejected FROM kafka_offsets`, "2|1")
	// The first instance freezes inside a transaction, so that the second must end its backend.
	commit := link.DelayCommit("frozen")
	topic.Send(`{"customer":1,"name":"frozen"}`)
	commit.Await()
	first.Stop()
	topic.Produce(broker.Record{Key: []byte("2")})
	second := awaitServed(t, env.Run(withHTTP+config))
	env.DB.Await(`TABLE customers`, "1|frozen")
	env.DB.Expect(`SELECT name FROM events ORDER BY id`, "a", "b", "frozen")
	second.await("/status", http.StatusOK, `"check_violation":1`)
	second.Term()
	env.DB.Expect(`SELECT owner FROM kafka_offsets`, "NULL")
	if log := first.Log() + second.Log(); strings.Contains(log, "42501") {
		t.Errorf("a privilege was missing:\n%s", log)
	}
}
