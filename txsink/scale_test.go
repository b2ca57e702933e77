package txsink_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

// countStatements notes each statement on t in the table statements, with the text that was sent.
const countStatements = `
	CREATE TABLE statements (text text);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO statements VALUES (current_query()); RETURN NULL; END $$;
	CREATE TRIGGER note BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH STATEMENT EXECUTE FUNCTION note();`

// countScans notes in the table scans how t has been read, after each statement on it.
const countScans = `
	CREATE TABLE scans (sequential bigint, indexed bigint);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO scans SELECT seq_scan, idx_scan FROM pg_stat_xact_user_tables WHERE relname = 't'; RETURN NULL; END $$;
	CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH STATEMENT EXECUTE FUNCTION note();`

// watchScans returns a bench on a table t of so many rows, whose scans are counted.
func watchScans(t *testing.T, rows int, mode table.Mode) (*postgres.DB, *bench) {
	t.Helper()
	db := postgres.New(t)
	// Autovacuum would change the statistics, and with them the plans, at a moment of its own.
	db.Exec(fmt.Sprintf(`CREATE TABLE t (id int, a text, b text) WITH (autovacuum_enabled = false);
		INSERT INTO t SELECT generate_series(1, %d); ALTER TABLE t ADD PRIMARY KEY (id); ANALYZE t;`, rows) + countScans)
	// New sessions, whose counts do not have the index's build in them.
	return db, newBench(t, postgres.Connect(t, db.URL), one(table.Spec{Mode: mode})...)
}

func generate(count int, record func(n int) string) []message {
	records := make([]string, count)
	for n := range records {
		records[n] = record(n)
	}
	return parse(records...)
}

func atMost(t *testing.T, what string, got, limit int64) {
	t.Helper()
	if got < 1 || got > limit {
		t.Errorf("%d %s, want from 1 to %d", got, what, limit)
	}
}

func TestAlternatingWritesAndDeletesTakeFewStatements(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(tableAB + `INSERT INTO t VALUES (1, 'old', 'old');` + countStatements)
	cycle := []string{`1 => NULL`, `{"id":1,"a":"new"}`, `{"id":2}`, `2 => NULL`}
	newBench(t, db, one(table.Spec{Mode: table.Upsert})...).write(generate(40000, func(n int) string { return cycle[n%4] })...)
	db.Expect(allOfT, "1|new|NULL")
	atMost(t, "statements", db.Int(`SELECT count(*) FROM statements`), 6)
}

func TestARollUpWritesEachKeyOnce(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (k int PRIMARY KEY, n bigint, total numeric(14,2));` + countStatements)
	spec := table.Spec{Mode: table.Aggregate, Aggregate: map[string]table.Function{"n": table.Count, "total": table.Sum}}
	newBench(t, db, one(spec)...).write(generate(30000, func(n int) string { return fmt.Sprintf(`{"k":%d,"total":0.01}`, n%3) })...)
	// A second version of a row would not be among the page's first three.
	db.Expect(`SELECT k, n, total, ctid FROM t ORDER BY k`, "0|10000|100.00|(0,1)", "1|10000|100.00|(0,2)", "2|10000|100.00|(0,3)")
}

func TestAFewBadRecordsAmongManyTakeFewTransactions(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	for mode, limit := range map[table.Mode]int64{table.Insert: 40, table.Upsert: 110} {
		db.Exec(`DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0))`)
		b := newBench(t, db, one(table.Spec{Mode: mode})...)
		report := b.write(generate(50000, func(n int) string { return fmt.Sprintf(`{"id":%d,"n":%d}`, n, (n+1)%9973) })...)
		// No savepoints: rows have the ids of whole transactions only.
		atMost(t, "transaction ids", db.Int(`SELECT count(DISTINCT xmin::text) FROM t`), int64(report.Commits))
		atMost(t, string(mode)+" transactions", int64(report.Commits+report.Failures), limit)
		db.Expect(`SELECT count(*) FROM t`, "49995")
		if got := strings.Join(b.letters(), " "); got != "9972|check_violation 19945|check_violation 29918|check_violation 39891|check_violation 49864|check_violation" {
			t.Errorf("%s: the dead letters are %s", mode, got)
		}
	}
}

func TestBatchesOfAnySizeShareAFewStatementTexts(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (id int PRIMARY KEY, a int, b int DEFAULT 1, c int, d int DEFAULT 2);` + countStatements)
	b := newBench(t, db, one(table.Spec{Mode: table.Upsert})...)
	b.write(values(`{"id":0,"a":1,"b":1,"c":1,"d":1}`)...)
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		b.write(generate(1+random.IntN(30), func(int) string {
			if random.IntN(10) == 0 {
				return fmt.Sprint(random.IntN(1000), " => NULL")
			}
			record := fmt.Sprint(`{"id":`, random.IntN(1000))
			for _, field := range []string{`,"a":1`, `,"b":2`, `,"c":3`, `,"d":4`} {
				record += pick(random, field, "")
			}
			return record + "}"
		})...)
	}
	// Complete rows, sparse rows with and without need of a default, and deletes, each for one row and for many.
	atMost(t, "statement texts", db.Int(`SELECT count(DISTINCT text) FROM statements`), 8)
}

func TestAFewRowsOfALargeTableAreFoundByIndex(t *testing.T) {
	t.Parallel()
	db, b := watchScans(t, 1000000, table.Upsert)
	b.write(generate(30, func(n int) string {
		return fmt.Sprintf([]string{`{"id":%d,"a":"x","b":"x"}`, `{"id":%d,"a":"x"}`, `%d => NULL`}[n%3], 1+n*30000)
	})...)
	db.Expect(`SELECT max(sequential), max(indexed) > 0 FROM scans`, "0|t")
	db.Expect(`SELECT count(*), count(a), count(b) FROM t`, "999990|20|10")

	b.write(generate(70000, func(n int) string { return fmt.Sprint(900001+n, " => NULL") })...)
	db.Expect(`SELECT count(*) FROM t`, "929990")
}

func TestWideRowsPassTheLimitOnParameters(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	var columns, fields string
	for n := range 99 {
		columns, fields = columns+fmt.Sprintf(", c%d int", n), fields+fmt.Sprintf(`,"c%d":%d`, n, n)
	}
	db.Exec(`CREATE TABLE t (id int PRIMARY KEY` + columns + `)`)
	newBench(t, db, one(table.Spec{Mode: table.Upsert})...).write(generate(700, func(n int) string { return fmt.Sprintf(`{"id":%d%s}`, n, fields) })...)
	db.Expect(`SELECT count(*), sum(c98) FROM t`, "700|68600")
}

func TestManyRowsOfATableAreFoundByIndex(t *testing.T) {
	t.Parallel()
	db, b := watchScans(t, 100000, table.Update)
	// Enough parts for Postgres to settle on a generic plan.
	b.write(generate(90000, func(n int) string {
		return fmt.Sprintf([]string{`{"id":%d,"a":"x"}`, `{"id":%d,"a":"y"}`, `%d => NULL`}[n%3], 1+n)
	})...)
	db.Expect(`SELECT max(sequential), max(indexed) > 0 FROM scans`, "0|t")
	db.Expect(`SELECT count(*), count(a) FROM t`, "70000|60000")
}

func TestSparseRowsTellAbsentFromNull(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text DEFAULT 'default');
		INSERT INTO t SELECT generate_series(0, 19999), 'old', 'old', 'old';` + countStatements)
	kinds := []string{`"a":"new","b":"new","c":"new"`, `"a":"new","c":"new"`, `"b":null,"c":"new"`, `"b":"new"`}
	newBench(t, db, one(table.Spec{Mode: table.Upsert})...).write(generate(40000, func(n int) string { return fmt.Sprintf(`{"id":%d,%s}`, n, kinds[n%4]) })...)
	db.Expect(`SELECT id < 20000, id % 4, a, b, c, count(*) FROM t GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2`,
		"f|0|new|new|new|5000", "f|1|new|NULL|new|5000", "f|2|NULL|NULL|new|5000", "f|3|NULL|new|default|5000",
		"t|0|new|new|new|5000", "t|1|new|old|new|5000", "t|2|old|NULL|new|5000", "t|3|old|new|old|5000")
	db.Expect(`SELECT count(DISTINCT text) FROM statements WHERE text LIKE '%coalesce(excluded.%'`, "1")
}
