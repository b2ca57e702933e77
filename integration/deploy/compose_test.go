package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func loadCompose(t *testing.T) types.Services {
	t.Helper()
	options, err := cli.NewProjectOptions([]string{filepath.Join(harness.Root(t), "docker-compose.yml")})
	if err != nil {
		t.Fatal(err)
	}
	project, err := options.LoadProject(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return project.Services
}

func TestComposeIsPinnedAndOnLoopback(t *testing.T) {
	services := loadCompose(t)
	if got, want := services["kafka"].Image, "apache/kafka:"+broker.Version; got != want {
		t.Errorf("the broker is %s, but the tests run %s", got, want)
	}
	pinned := regexp.MustCompile(`:\d+\.\d+`)
	for name, service := range services {
		if service.Build == nil && !pinned.MatchString(service.Image) {
			t.Errorf("%s: the image %s is not pinned", name, service.Image)
		}
		for _, port := range service.Ports {
			if port.HostIP != daemon.Loopback || service.HealthCheck == nil {
				t.Errorf("%s: port %s must be on loopback, and have a health check", name, port.Published)
			}
		}
	}
}

// TestComposeMovesOrders runs the services' own commands, files and health
// checks, with the harness's servers in place of the two server containers.
func TestComposeMovesOrders(t *testing.T) {
	services, db := loadCompose(t), postgres.New(t)
	port, err := daemon.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	toHost := strings.NewReplacer(
		"kafka:19092", broker.Dedicated(t, broker.Options{}).Addr,
		*services["lockstep"].Environment["DATABASE_URL"], db.URL,
		"0.0.0.0:9464", daemon.Addr(port),
		"9464", strconv.Itoa(port),
		"/opt/kafka/bin", kafkaScripts(t),
		"/orders.sh", mounted(t, services["producer"], "/orders.sh"),
	)
	workDir := mounted(t, services["lockstep"], "/etc/lockstep")
	command := func(service types.ServiceConfig, words ...string) *exec.Cmd {
		cmd := exec.Command(toHost.Replace(words[0]))
		for _, word := range words[1:] {
			cmd.Args = append(cmd.Args, toHost.Replace(word))
		}
		cmd.Env = append(os.Environ(), "ROUNDS=2")
		for name, value := range service.Environment {
			cmd.Env = append(cmd.Env, name+"="+toHost.Replace(*value))
		}
		return cmd
	}
	up := func(name string) *daemon.Process {
		service := services[name]
		words := service.Command
		if service.Build != nil {
			words = append([]string{harness.Binary(t)}, words...)
		}
		return start(t, command(service, words...), workDir)
	}
	health := func(name string) error {
		return daemon.Run(command(services[name], services[name].HealthCheck.Test[1:]...))
	}

	if err := health("kafka"); err != nil {
		t.Fatal(err)
	}
	db.Exec(read(t, mounted(t, services["postgres"], "/docker-entrypoint-initdb.d/schema.sql")))
	expectSuccess(t, up("topic"))
	expectSuccess(t, up("migrate"))
	if health("lockstep") == nil {
		t.Error("lockstep is healthy before it has started")
	}
	up("lockstep")
	expectSuccess(t, up("producer"))
	db.Await(`SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM kafka_dead_letters)`, "98|2")
	harness.Await(t, func() error { return health("lockstep") })
}

// mounted returns the file of the checkout that a service has at target.
func mounted(t *testing.T, service types.ServiceConfig, target string) string {
	t.Helper()
	for _, volume := range service.Volumes {
		if volume.Target == target {
			return volume.Source
		}
	}
	t.Fatalf("%s mounts nothing at %s", service.Name, target)
	return ""
}

// kafkaScripts returns a folder of scripts that start the same tools as those
// of Kafka's distribution do.
func kafkaScripts(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for script, class := range map[string]string{
		"kafka-topics.sh":           "org.apache.kafka.tools.TopicCommand",
		"kafka-console-producer.sh": "org.apache.kafka.tools.ConsoleProducer",
	} {
		tool, err := broker.Tool(class)
		if err != nil {
			t.Fatal(err)
		}
		text := fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\"\n", strings.Join(tool.Args, "' '"))
		if err := os.WriteFile(filepath.Join(dir, script), text, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
