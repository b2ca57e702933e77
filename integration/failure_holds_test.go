package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/admin"
)

func TestResolveEndsEveryHoldAtARecord(t *testing.T) {
	t.Parallel()
	const trigger = `CREATE TABLE l (n bigint);
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF new.n = 2 THEN %s; END IF; RETURN new; END $$;
		CREATE TRIGGER f BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION f();`
	for name, c := range map[string]struct{ ddl, config, reason, detail string }{
		"no table partition": {
			`CREATE TABLE l (n bigint) PARTITION BY LIST (n); CREATE TABLE odd PARTITION OF l FOR VALUES IN (1, 3)`,
			intoL, "database", "create the table's partition",
		},
		"a trigger that passes statement_timeout": {
			fmt.Sprintf(trigger, `PERFORM pg_sleep(600)`) +
				`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET statement_timeout = 2000', current_database()); END $$`,
			intoL, "database", "statement_timeout",
		},
		"a trigger's own code": {fmt.Sprintf(trigger, `RAISE SQLSTATE 'ZZ123'`), intoL, "database", "ZZ123"},
		"a missing table": {
			`CREATE TABLE l (n bigint)`, `tables: [{name_from: 'value.n == 2 ? "m" : "l"', allow: l|m}]`, "setup", "no table m",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(c.ddl)
			topic := env.Topic(1)
			topic.Produce(numbered(0, 1, 3)...)
			env.Run(c.config)
			env.DB.Await(`SELECT "offset", hold_reason FROM kafka_offsets`, "1|"+c.reason)
			expectWords(t, awaitHold(env, c.reason), "record 1", c.detail, "--reject-through 1")

			said := printedBy(env, 0, c.config, "resolve", "--topic", topic.Name, "--partition", "0", "--reject-through", "1", "--execute")
			expectWords(t, said, "Done.")
			env.DB.Expect(`SELECT "offset", code FROM kafka_dead_letters`, "1|resolved")
			env.DB.Await(`TABLE l ORDER BY n`, "1", "3")
		})
	}
}

func TestResolveSaysDoneOnlyOfAHoldThatHasEnded(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	const config = intoL + "\nerrors: {on_bad_record: hold}"
	resolve := []string{"resolve", "--topic", topic.Name, "--partition", "0", "--reject-through", "1", "--execute"}
	topic.Send(`{"n":"bad"}`, `{"n":1}`)
	env.Run(config, "--until", "latest").ExpectExit(exitHeld)
	expectWords(t, printedBy(env, 0, config, resolve...), "takes effect when an instance next reads")

	topic.DeleteRecords(0, 1)
	env.Run(config, "--until", "latest").ExpectExit(exitHeld)
	expectWords(t, printedBy(env, 1, config, resolve...), "rejecting records cannot end", "--accept-loss")
}

func TestAHoldNamesTheConstraint(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE parent (n int PRIMARY KEY); CREATE TABLE l (n int CONSTRAINT has_a_parent REFERENCES parent)`)
	env.Topic(1).Send(`{"n":1}`)
	waiting := env.Run(intoL)
	expectWords(t, awaitHold(env, "foreign_key_wait"), "has_a_parent")
	waiting.Term()
	env.Run(intoL + "\nerrors: {foreign_key_wait: 0s, on_bad_record: hold}")
	expectWords(t, awaitHold(env, "bad_record"), "has_a_parent")
}

func TestTheServersLimitsAreNamed(t *testing.T) {
	t.Parallel()
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"fsync": "off"}})
	env := withLog(harness.On(t, db, broker.Shared(t)))
	topic := env.Topic(1)
	lockstep := startIdle(env, topic, intoL)

	db.Exec(`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_advisory_xact_lock(i) FROM generate_series(1, 1000000) i; RETURN new; END $$;
		CREATE TRIGGER f BEFORE INSERT ON l FOR EACH ROW EXECUTE FUNCTION f()`)
	topic.Produce(numbered(0, 2, 2)...)
	lockstep.AwaitLog("partition held", "max_locks_per_transaction")
	lockstep.Term()
	server.Stop()
	expectNoError(t, server.Start())
	db = postgres.Connect(t, server.URL())
	db.Exec(`DROP TRIGGER f ON l`)

	lockstep = env.Run(intoL)
	db.Await(`SELECT count(*) FROM l`, "2")
	db.Exec(`ALTER SYSTEM SET synchronous_standby_names = 'absent'`)
	db.Exec(`SELECT pg_reload_conf()`)
	lockstep.AwaitLog("synchronous_standby_names = 'absent'")
}

// refusingPooler answers every login as Supavisor does, and returns a URL that leads to it.
func refusingPooler(t *testing.T, message string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expectNoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			backend := pgproto3.NewBackend(conn, conn)
			if _, err := backend.ReceiveStartupMessage(); err == nil {
				backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "XX000", Message: message})
				_ = backend.Flush() // The client may have left.
			}
			conn.Close()
		}
	}()
	return (&url.URL{Scheme: "postgres", User: url.User("u"), Host: listener.Addr().String(), RawQuery: "sslmode=disable"}).String()
}

func TestAFullPoolerIsWaitedOut(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	env.DatabaseURL = refusingPooler(t, "Max client connections reached")
	lockstep := env.Run(intoL)
	lockstep.AwaitLog("waiting to start", "Max client connections")
	if code := lockstep.Term(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
	env.DatabaseURL = refusingPooler(t, "Tenant or user not found")
	env.Run(intoL).ExpectExit(exitSetup)
}

func TestPreviewGivesTheFateThatARunWould(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config, record string
		want           admin.Fate
	}{
		"a truncate on two partitions": {
			"format: {envelope: debezium}\ntables: [{name: t, on_truncate: truncate}, {name: public.t, mode: insert, on_truncate: skip}]",
			`{"op":"t","source":{}}`, etl.WouldHold,
		},
		"a repeat": {`tables: [{name: t, on_conflict: skip_record}]`, `{"id":1}`, etl.WouldSkip},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`)
			env.Topic(2).Send(c.record)
			if previews := reportOf[[]admin.Preview](t, env, 0, c.config, "preview"); len(previews) != 1 || previews[0].Fate != c.want {
				t.Errorf("got %+v, want it %s", previews, c.want)
			}
		})
	}
}

func TestADatabaseThatIsNotUTF8StoresAnyReasonAndAnyHold(t *testing.T) {
	t.Parallel()
	server := harness.New(t)
	address, err := url.Parse(server.DB.URL)
	expectNoError(t, err)
	name := address.Path[1:] + "_latin1"
	server.DB.Exec(`CREATE DATABASE ` + name + ` TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'`)
	t.Cleanup(func() {
		_, err := server.DB.Pool.Exec(context.Background(), `DROP DATABASE `+name+` WITH (FORCE)`)
		expectNoError(t, err)
	})
	address.Path = "/" + name
	env := withLog(harness.On(t, postgres.Connect(t, address.String()), server.Brokers))
	env.DB.Exec(`ALTER TABLE l ADD s text`)

	topic := env.Topic(1)
	topic.Send(`{"n":"日本"}`, `{"日本":1}`, `{"s":"日本"}`, `{"n":1,"s":"é"}`)
	env.Drain(intoL)
	env.DB.Expect(fateCountsSQL, "1|0|3|3")
	expectWords(t, retryLetters(env, 1, intoL, "--all"), "failed again 3")
	expectWords(t, printedBy(env, 0, intoL, "dead-letters", "show", "1"), `u65e5`, `{"n":"日本"}`)
	expectWords(t, printedBy(env, 0, intoL, "dead-letters", "discard", "--containing", "日本", "--execute"), "2 invalid_value, 1 unknown_field")

	topic.Send(`{"n":2}`)
	pipeline, err := etl.New(env.DB.Pool, etl.Config{
		Group: env.Group, Kafka: etl.Kafka{Brokers: strings.Split(env.Brokers, ","), Topics: env.Topics},
		Tables:    []etl.Table{{Name: "l"}},
		Transform: func(context.Context, *etl.Message) error { return errors.New("no rate for 円 \x00\xff") },
	})
	expectNoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := pipeline.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	defer running.Wait()
	defer stop()
	expectWords(t, awaitHold(env, "setup"), `no rate for \u5186 \0\ufffd`)
}
