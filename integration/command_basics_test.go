package integration

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/admin"
)

func TestRunFromFlagsAlone(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 1200)...)
	env.Vars = []string{"LOCKSTEP_HTTP_LISTEN="}
	run := env.Start("run", "--group", env.Group, "--brokers", env.Brokers, "--topic", topic.Name, "--database", env.DB.URL, "--table", "l", "--until", "latest")
	printed := run.ExpectExit(0).Stdout()
	awaitOnce(env, 1200)
	if expectWords(t, printed, "1,200 applied, 0 skipped and 0 rejected"); strings.ContainsAny(printed, "\r\x1b") {
		t.Errorf("a bar was drawn without a terminal: %q", printed)
	}
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Send(`{"n":"x"}`)
	expectWords(t, env.Start("version").ExpectExit(0).Stdout(), "lockstep ", "librdkafka 2.")
	expectWords(t, env.Start().ExpectExit(0).Stdout(), "Usage: lockstep", "lockstep init --help")
	expectWords(t, env.Start("run").ExpectExit(2).Log(), "no configuration file lockstep.yaml", "lockstep init", "-c FILE")
	expectWords(t, env.Start("run", "--group", "g").ExpectExit(2).Log(), "--brokers is required", "--table is required")
	expectWords(t, env.Start("run", "--until", "soon").ExpectExit(2).Log(), "a position is", "lockstep run --help")
	expectWords(t, env.Run(intoL+"\nerrors: {on_bad_record: hold}", "--until", "latest").ExpectExit(3).Log(), "held")
	env.DatabaseURL = "postgres://postgres@" + closedAddress(t) + "/postgres"
	expectWords(t, env.Command(intoL, "migrate", "up").ExpectExit(1).Log(), "cannot reach Postgres", "check postgres.url")
}

func TestMigrateUpAndDown(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	const config = intoL + "\npostgres: {migrate: false}"
	expectWords(t, printedBy(env, 0, config, "migrate", "version"), "is at version 0")
	expectWords(t, printedBy(env, 2, config, "check"), "lockstep migrate up")
	env.Command(config, "migrate", "up").ExpectExit(0)
	env.Drain(config)
	expectWords(t, printedBy(env, 0, config, "migrate", "down"), "Add --execute")
	versions := reportOf[struct{ Version, Needed int }](t, env, 0, config, "migrate", "version")
	if versions.Version != versions.Needed || versions.Version == 0 {
		t.Fatalf("after migrate up, and only the plan of migrate down: %+v", versions)
	}
	for range versions.Version {
		env.Command(config, "migrate", "down", "--execute").ExpectExit(0)
	}
	env.DB.Expect(publicTablesSQL, "l")
}

func TestStatusBeforeDuringAndAfterARun(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	expectWords(t, printedBy(env, 0, intoL, "status"), "never started", topic.Name+"/1")
	topic.Send(`{"n":1}`, `{`)
	env.Drain(intoL)

	topic.Produce(numbered(1, 2, 3)...)
	topic.Send(`{"n":"x"}`, `{"n":4}`)
	run := env.Run(intoL + "\nerrors: {on_bad_record: hold}")
	awaitOnce(env, 3)
	remedy := awaitHold(env, "bad_record")
	status := reportOf[admin.Status](t, env, 0, intoL, "status")
	if held := status.Partitions[0]; len(status.Instances) != 1 || status.DeadLetters["invalid_json"] != 1 || held.Hold == nil || held.Hold.Detail != remedy ||
		*held.Offset != 2 || *held.Lag != 2 || held.Applied != 1 || held.Rejected != 1 || status.Partitions[1].Owner != status.Instances[0].Name {
		t.Errorf("the status is %+v", status)
	}

	run.Term()
	table := printedBy(env, 0, intoL, "status")
	if !strings.HasPrefix(table, "HELD "+topic.Name+"/0 (bad_record") {
		t.Errorf("the hold is not on top:\n%s", table)
	}
	expectWords(t, squeezed(table), remedy, "not running", "1 invalid_json", topic.Name+"/0 2 4 2 1 0 1", topic.Name+"/1 2 2 0 2 0 0", "total 2 3 0 1")
}

func TestStatusTellsWhatItCanWithAServerDown(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(numbered(0, 1, 3)...)
	env.Drain(intoL)
	statusWith := func(brokers, databaseURL string) (admin.Status, admin.PartitionReport) {
		t.Helper()
		env.Brokers, env.DatabaseURL = brokers, databaseURL
		status := reportOf[admin.Status](t, env, 1, intoL, "status")
		if len(status.Partitions) != 1 {
			t.Fatalf("the status is %+v", status)
		}
		return status, status.Partitions[0]
	}
	status, partition := statusWith(closedAddress(t), env.DB.URL)
	if expectWords(t, status.KafkaError, "check kafka.brokers"); *partition.Offset != 3 || partition.Lag != nil {
		t.Errorf("without Kafka, the partition is %+v", partition)
	}
	status, partition = statusWith(topic.Brokers, "postgres://postgres@"+closedAddress(t)+"/postgres")
	if expectWords(t, status.DatabaseError, "check postgres.url"); *partition.End != 3 || partition.Offset != nil {
		t.Errorf("without Postgres, the partition is %+v", partition)
	}
}

func TestBashCompletesCommands(t *testing.T) {
	t.Parallel()
	printed := newNewcomer(t).shell(`source <(lockstep completion bash)
		COMP_WORDS=(lockstep migrate d) COMP_CWORD=2; _lockstep; echo "${COMPREPLY[@]}"`)
	if printed != "down\n" {
		t.Errorf("got %q, want down", printed)
	}
}
