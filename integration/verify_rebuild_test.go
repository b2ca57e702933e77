package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
	"github.com/lockstep/lockstep/internal/replay"
)

func TestALateAggregateIsFilledExactlyThroughKills(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DatabaseURL = pgbouncer.New(t, env.DB.URL)
	env.DB.Exec(`
		CREATE TABLE log (id int, account int, amount numeric, seq int);
		CREATE TABLE totals (account int PRIMARY KEY, amount numeric, n bigint);
		CREATE VIEW grand AS SELECT coalesce(sum(n), 0) AS n FROM totals`)
	const early = "batch: {interval: 10ms}\ntables:\n  - {name: log}\n"
	const late = early + "  - {name: totals, mode: aggregate, aggregate: {n: count, amount: sum}}"
	load := &transfers{random: rand.New(rand.NewPCG(1, 0)), topic: env.Topic(3)}
	load.send(5000)
	env.Drain(early)
	missed := env.DB.Int(`SELECT count(*) FROM log`)
	service := env.Run(late)
	service.AwaitLog("claimed")

	// The reader waits for no lock at all, and sees the totals without all of the early records or with all.
	reading, stopReading := context.WithCancel(t.Context())
	defer stopReading()
	var reader errgroup.Group
	reader.Go(func() error {
		for reading.Err() == nil {
			const look = `SET LOCAL lock_timeout = 1; SELECT (SELECT count(*) FROM log) - n, pg_sleep(0.01) FROM grand`
			conn, err := env.DB.Pool.Acquire(t.Context())
			if err != nil {
				return err
			}
			results, err := conn.Conn().PgConn().Exec(t.Context(), look).ReadAll()
			conn.Release()
			if err != nil {
				return err
			}
			if lacking := string(results[1].Rows[0][0]); lacking != "0" && lacking != fmt.Sprint(missed) {
				return fmt.Errorf("the totals lacked %s records, and not %d or none", lacking, missed)
			}
		}
		return nil
	})
	await := func(query, want string) {
		harness.Await(t, func() error {
			load.send(20)
			return mentionsEach(env.DB.Text(query), want)
		})
	}
	rebuild := func() *harness.Process { return env.Command(late, "rebuild", "--table", "totals", "--execute") }
	restart := func() {
		service.Kill()
		service = env.Run(late)
	}

	// Killed while it replays.
	command := rebuild()
	await(`SELECT count(*) > 0 FROM pg_class WHERE relname = 'totals' AND relpersistence = 'u'`, "t")
	command.Kill()
	service.Kill()
	env.DB.Await(`SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = database
		WHERE (datname, locktype) = (current_database(), 'advisory')`, "0")
	service = env.Run(late)
	const spaces = `SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'lockstep%'`
	await(spaces, "0") // The service cleans up.

	// Killed with the group paused and rows written, where a trigger keeps it.
	env.DB.Exec(`
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
		CREATE TRIGGER stall AFTER UPDATE ON totals WHEN (current_setting('application_name') = 'lockstep rebuild') EXECUTE FUNCTION stall()`)
	stall, err := env.DB.Pool.Begin(t.Context())
	expectNoError(t, err)
	_, err = stall.Exec(t.Context(), `SELECT pg_advisory_xact_lock(7)`)
	expectNoError(t, err)
	command = rebuild()
	await(`SELECT count(*) > 0 FROM pg_stat_activity
		WHERE (datname, application_name, wait_event) = (current_database(), 'lockstep rebuild', 'advisory')`, "t")
	command.Kill()
	restart()
	expectNoError(t, stall.Rollback(t.Context()))
	env.DB.Expect(`SELECT (SELECT count(*) FROM log) - n FROM grand`, fmt.Sprint(missed))

	// The service is killed under the one that succeeds.
	command = rebuild()
	command.AwaitLog("comparing")
	restart()
	if load.during(command) != 0 {
		t.Fatal(command.Stdout())
	}
	load.send(100)
	awaitEnds(env, load.topic)
	stopReading()
	expectNoError(t, reader.Wait())
	env.DB.Expect(`SELECT account, amount, n FROM totals ORDER BY 1`, env.DB.Rows(`SELECT account, sum(amount), count(*) FROM log GROUP BY 1 ORDER BY 1`)...)
	if notes := fmt.Sprint(verified(t, env, 0, late)["totals"].Notes); mentionsEach(notes, "gap") == nil {
		t.Errorf("the gap is still there: %s", notes)
	}
	env.DB.Expect(spaces, "0")
}

func TestRebuildFillsANewColumnAndRewritesNothingElse(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE log (id serial, k int, mine text); CREATE TABLE latest (k int PRIMARY KEY, mine text)`)
	const config = `tables: [{name: log, unknown_fields: ignore}, {name: latest, mode: upsert, unknown_fields: ignore}]`
	env.Topic(1).Send(`{"k":1,"v":1}`, `{"k":2}`, `{"k":1,"v":3}`)
	env.Drain(config)
	for _, table := range []string{"log", "latest"} {
		env.DB.Exec(`UPDATE ` + table + ` SET mine = 'kept'; ALTER TABLE ` + table + ` ADD v int`)
		untouched := env.DB.Text(`SELECT xmin FROM ` + table + ` WHERE k = 2`)
		expectWords(t, printedBy(env, 0, config, "rebuild", "--table", table), "insert 0 rows", "Nothing was changed")
		env.DB.Expect(`SELECT count(v) FROM `+table, "0")
		expectWords(t, rebuilt(env, config, table), "Done.")
		env.DB.Expect(`SELECT xmin FROM `+table+` WHERE k = 2`, untouched)
	}
	env.DB.Expect(`SELECT * FROM log ORDER BY id`, "1|1|kept|1", "2|2|kept|NULL", "3|1|kept|3")
	env.DB.Expect(`SELECT * FROM latest ORDER BY k`, "1|kept|3", "2|kept|NULL")
}

func TestRebuildMendsAWrongMappingAndDeletesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	const wrong = `tables: [{name: l, columns: {n: value.n * 100}}]`
	service := startIdle(env, topic, intoL)
	service.Term()
	topic.Produce(numbered(0, 2, 5)...)
	env.Drain(wrong)
	expectWords(t, printedBy(env, 1, intoL, "rebuild", "--table", "l", "--execute"), "would double it")
	expectWords(t, rebuilt(env, intoL, "l", "--delete-extra"), "another mapping", "insert 4 rows, update 0 and delete 4", "Done.")
	awaitOnce(env, 5)

	env.DB.Exec(`UPDATE l SET n = 77 WHERE n = 1`)
	expectWords(t, rebuilt(env, intoL, "l"), "extra (n): (77)", "stay as they are: 1", "--delete-extra")
	env.DB.Expect(`SELECT count(*) FROM l WHERE n IN (1, 77)`, "2")
	expectWords(t, printedBy(env, exitSetup, intoL, "verify", "--table", "other"), "no entry of tables writes public.other")
}

func TestRebuildMakesAVanishedTableAgain(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	const config = `{format: {value: connect-json}, tables: [{name_from: '"t_" + value.kind', allow: 't_.*', create: true}]}`
	const schema = `{"schema":{"type":"struct","fields":[{"field":"kind","type":"string"},{"field":"n","type":"int32"}]},"payload":`
	env.Topic(1).Send(schema+`{"kind":"a","n":1}}`, schema+`{"kind":"b","n":2}}`, schema+`{"kind":"a","n":3}}`)
	env.Drain(config)
	env.DB.Exec(`DROP TABLE t_a`)
	tables := verified(t, env, exitDiffers, config)
	expectCounts(t, tables["t_a"], replay.Differs, [4]int64{2, 0, 0, 0})
	expectCounts(t, tables["t_b"], replay.Equal, [4]int64{})
	expectWords(t, rebuilt(env, config, "t_a"), "create the table")
	env.DB.Expect(`SELECT n, relpersistence FROM t_a, pg_class c WHERE c.oid = t_a.tableoid ORDER BY n`, "1|p", "3|p")
	verified(t, env, 0, config)
}
