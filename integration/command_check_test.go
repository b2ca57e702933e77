package integration

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/registry"
)

const publicTablesSQL = `SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'`

func TestCheckReportsEveryProblemAtOnceAndChangesNothing(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`INSERT INTO l VALUES (0); CREATE TABLE keyless (n int); CREATE TABLE kafka_offsets (mine int)`)
	topic.Send(`not JSON`)
	env.Topics = append(env.Topics, topic.Name+"s")
	type check struct {
		Subject, Verdict string
		Messages         []string
	}
	report := reportOf[struct {
		OK     bool
		Checks []check
	}](t, env, 2, `tables: [{name: l, columns: {m: value.n}}, {name: keyless, mode: upsert}, {name: ll}]`, "check")

	failed := map[string]string{}
	for _, c := range report.Checks {
		if c.Verdict == "failed" {
			failed[c.Subject] = strings.Join(c.Messages, "\n")
		}
	}
	if report.OK || len(failed) != 5 {
		t.Errorf("the report is %+v", report)
	}
	expectWords(t, failed["own tables"], "kafka_offsets, which Lockstep did not make", "postgres.schema")
	expectWords(t, failed["tables"], "tables[0].columns.m", "has no column m", "tables[1].mode", "no primary key", "tables[2].name", "no table ll")
	expectWords(t, failed["topics"], "kafka.topics[1]", "did you mean")
	expectWords(t, failed["positions"], "kafka.start", "already has rows")
	expectWords(t, failed["records"], "invalid_json", "format.value")
	if strings.Contains(failed["records"], "not JSON") {
		t.Errorf("the check quotes a record: %s", failed["records"])
	}
	env.DB.Expect(publicTablesSQL, "kafka_offsets keyless l")
}

func TestCheckPrintsTheGrantsThatMakeARunWork(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (id serial, n bigint CHECK (n < 3))`)
	env.Topic(1).Produce(numbered(0, 1, 3)...)
	const config = intoL + "\npostgres: {schema: own}"
	role := asStranger(t, env)
	expectWords(t, printedBy(env, 2, config, "check"), "CREATE SCHEMA own AUTHORIZATION "+role, "GRANT INSERT ON public.l TO "+role)

	env.DatabaseURL = env.DB.URL
	env.Command(config, "migrate", "up").ExpectExit(0)
	env.DatabaseURL = withLogin(t, env.DB.URL, role, "strange")
	grants := regexp.MustCompile(`GRANT [^;]+;`).FindAllString(printedBy(env, 2, config, "check"), -1)
	env.DB.Exec(strings.Join(grants, "\n"))
	expectWords(t, printedBy(env, 0, config, "check"), "Ready to run")
	env.DB.Expect(`SELECT is_called FROM l_id_seq`, "f")

	if log := env.Drain(config).Log(); strings.Contains(log, "permission denied") {
		t.Errorf("a grant is missing:\n%s", log)
	}
	env.DB.Expect(`SELECT applied, rejected FROM own.kafka_offsets`, "2|1")
}

func TestCheckComparesTheGroupWithWhatIsStored(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE TABLE other (n bigint)`)
	topic.Produce(numbered(0, 1, 2)...)
	env.Drain(intoL)
	topic.Produce(numbered(0, 3, 5)...)
	topic.Send(`{"n":"six"}`)
	topic.DeleteRecords(0, 4)

	expectWords(t, printedBy(env, 2, `tables: [{name: other}]`, "check"), "run --adopt", "offsets 2 to 3 were deleted", "--accept-loss")
	expectWords(t, printedBy(env, 0, intoL+"\nkafka: {on_data_loss: continue}", "check"),
		"warning", "goes on at offset 4", "1 of the 2 records", "lockstep preview --topic "+topic.Name+" --partition 0 --offset 5")
}

func TestCheckAsksTheRegistryEvenWithoutRecords(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	server := registry.New(t, registry.Options{})
	config := intoL + "\nformat: " + registryFormat(server)
	expectWords(t, printedBy(env, 0, config, "check"), "it answers", "none to try yet")
	server.Fail(registry.Answer(http.StatusUnauthorized, "{}"))
	expectWords(t, printedBy(env, 2, config, "check"), "401", "credentials in format.registry")
	server.Fail(registry.Drop)
	expectWords(t, printedBy(env, 1, config, "check"), "check format.registry.url")
}

func TestCommonMistakesNameTheirCauseAndTheirFix(t *testing.T) {
	t.Parallel()
	for _, mistake := range []struct {
		name string
		// commit returns the configuration.
		commit func(*testing.T, *harness.Env, *broker.Topic) string
		// checkExit is not 0 where a run goes on, and only logs the mistake.
		checkExit int
		words     []string
	}{
		{"mistyped key", func(*testing.T, *harness.Env, *broker.Topic) string {
			return `tables: [{name: l, mdoe: insert}]`
		}, 0, []string{"tables[0].mdoe: unknown setting", `did you mean "mode"`}},
		{"mistyped topic", func(_ *testing.T, env *harness.Env, topic *broker.Topic) string {
			env.Topics = []string{topic.Name + "s"}
			return intoL
		}, 0, []string{"kafka.topics[0]", "has no topic", "did you mean"}},
		{"mistyped table", func(*testing.T, *harness.Env, *broker.Topic) string {
			return `tables: [{name: ll}]`
		}, 0, []string{"has no table ll", `did you mean "l"`}},
		{"wrong password", func(t *testing.T, env *harness.Env, _ *broker.Topic) string {
			_, db := postgres.Dedicated(t, postgres.Options{HBA: []string{"host all writer 127.0.0.1/32 scram-sha-256"}})
			db.Exec(`CREATE ROLE writer LOGIN PASSWORD 'right'`)
			env.DatabaseURL = withLogin(t, db.URL, "writer", "wrong")
			return intoL
		}, 0, []string{"password authentication failed", "the password in postgres.url"}},
		{"unreachable broker", func(t *testing.T, env *harness.Env, _ *broker.Topic) string {
			env.Brokers = closedAddress(t)
			return intoL
		}, 1, []string{"does not answer", "Connection refused", "check kafka.brokers"}},
		{"missing grant", func(t *testing.T, env *harness.Env, _ *broker.Topic) string {
			env.DB.Exec(`GRANT CREATE ON SCHEMA public TO ` + asStranger(t, env))
			return intoL
		}, 0, []string{"lacks a privilege", "GRANT INSERT ON public.l TO stranger"}},
		{"Avro read as JSON", func(_ *testing.T, _ *harness.Env, topic *broker.Topic) string {
			topic.Send("\x00\x00\x00\x00\x01\x02")
			return intoL
		}, 2, []string{"invalid_json", "Avro", "set format.value: registry"}},
		{"missing unique index", func(*testing.T, *harness.Env, *broker.Topic) string {
			return `tables: [{name: l, mode: upsert, key: [n]}]`
		}, 0, []string{"no unique index", "CREATE UNIQUE INDEX ON public.l (n)"}},
		{"unset variable", func(_ *testing.T, env *harness.Env, _ *broker.Topic) string {
			env.DatabaseURL = "${NOT_SET_ANYWHERE}"
			return intoL
		}, 0, []string{"postgres.url", "NOT_SET_ANYWHERE is not set", ":-"}},
		{"port in use", func(t *testing.T, _ *harness.Env, _ *broker.Topic) string {
			listener, err := net.Listen("tcp", daemon.Addr(0))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { listener.Close() })
			return intoL + "\nhttp: {listen: '" + listener.Addr().String() + "'}"
		}, 2, []string{"is in use", "give another port in http.listen"}},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			t.Parallel()
			env, topic := newLog(t, 1)
			config := mistake.commit(t, env, topic)
			check := env.Command(config, "check")
			check.Wait() // Beside a running instance, a taken port is only a warning.
			run := env.Run(config)
			if mistake.checkExit != 0 {
				run.AwaitLog(mistake.words...)
				check.ExpectExit(mistake.checkExit)
			} else {
				expectWords(t, run.ExpectExit(2).Log(), mistake.words...)
				check.ExpectExit(2)
			}
			expectWords(t, check.Stdout(), mistake.words...)
		})
	}
}

func TestCheckFailsWhileAPartitionIsHeld(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE l (n bigint) PARTITION BY LIST (n)`)
	topic := env.Topic(1)
	topic.Produce(numbered(0, 1, 2)...)
	env.Run(intoL)
	awaitHold(env, "database")
	expectWords(t, printedBy(env, exitSetup, intoL, "check"), topic.Name+"/0 is held at offset 0 for database")

	env.DB.Exec(`CREATE TABLE rest PARTITION OF l DEFAULT`)
	awaitOnce(env, 2)
	expectWords(t, printedBy(env, 0, intoL, "check"), "Ready to run")
}

func TestCheckFailsOnARecordThatWouldHold(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Send(`{"n":1}`, `{"n":"two"}`)
	const holding = intoL + "\nerrors: {on_bad_record: hold}"
	expectWords(t, printedBy(env, exitSetup, holding, "check"), "record 1 would hold", "--offset 1")
	printedBy(env, 0, holding+"\nkafka: {start: latest}", "check")
	env.Drain(intoL)
	printedBy(env, 0, holding, "check")
}

func TestCheckLooksAtTheTablesThatARunWouldMakeOrChoose(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	creating := func(entry string) string {
		return printedBy(env, exitSetup, "format: {value: connect-json}\ntables: [{create: true, "+entry+"}]", "check")
	}
	expectWords(t, creating(`name: absent.t`), "CREATE SCHEMA absent")
	expectWords(t, creating(`name_from: "'absent.' + topic", allow: 'absent\..*'`), "CREATE SCHEMA absent")
	topic.Send(`{"schema":{"type":"struct","fields":[{"field":"n","type":"int64"}]},"payload":{"n":1}}`)
	expectWords(t, creating(`name_from: "'absent.' + topic", allow: '.*'`), "CREATE SCHEMA absent")

	env.DB.Exec(`GRANT CREATE ON SCHEMA public TO ` + asStranger(t, env))
	expectWords(t, creating(`name_from: "'l'", allow: l`), "GRANT INSERT ON public.l")
}

func TestCheckFailsIfTheRoleMayNotUpgradeTheTables(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	printedBy(env, 0, intoL, "migrate", "up")
	printedBy(env, 0, intoL, "migrate", "down", "--execute")
	expectWords(t, printedBy(env, 0, intoL, "check"), "the next run upgrades them")
	asRole(t, env)
	expectWords(t, printedBy(env, exitSetup, intoL, "check"), "only their owner", "lockstep migrate up")
}

func TestCheckWarnsOfAMissingTopicForDeadLetters(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	expectWords(t, printedBy(env, 0, intoL+"\nerrors: {topic: "+topic.Name+".dead}", "check"), "warning", "no topic "+topic.Name+".dead")
}
