package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/pgbouncer"
)

// withoutKafka returns an environment with some tables, and a topic that no broker has.
func withoutKafka(t *testing.T, schema string) *harness.Env {
	t.Parallel()
	env := harness.New(t)
	env.Topics = []string{"events"}
	env.DB.Exec(schema)
	return env
}

// tested runs a file of tests, which must end with code and leave the database as it was.
func tested(t *testing.T, env *harness.Env, code int, config, tests string) string {
	t.Helper()
	const everything = `
		SELECT c.oid::regclass::text, c.relfilenode, c.relnatts,
			query_to_xml(format('TABLE %s', c.oid::regclass), true, true, '')::text
		FROM pg_class c WHERE relkind IN ('r', 'S') AND relnamespace::regnamespace::text !~ '^(pg_catalog|information_schema)$' ORDER BY 1`
	before := env.DB.Rows(everything)
	env.WriteFile("my_test.yaml", tests)
	process := env.Command(config, "test", "my_test.yaml")
	exit := process.Wait()
	printed := process.Stdout() + process.Log()
	if exit != code {
		t.Fatalf("it exited with %d, want %d:\n%s", exit, code, printed)
	}
	if after := env.DB.Rows(everything); !slices.Equal(before, after) {
		t.Errorf("the database was\n%s\nand is\n%s", before, after)
	}
	return printed
}

const (
	countTables = `CREATE TABLE prices (sku text, price numeric(6, 2));
		CREATE TABLE events (id int PRIMARY KEY, sku text, arrival serial); CREATE TABLE sales (sku text PRIMARY KEY, n bigint)`
	intoCounts = `tables: [{name: events, on_conflict: skip_record}, {name: sales, mode: aggregate, aggregate: {n: count}}]`
)

func manualsTest(t *testing.T) string {
	return regexp.MustCompile("(?s)```yaml lockstep_test.yaml\n(.*?)```").FindStringSubmatch(shipped(t, "docs/testing.md"))[1]
}

func TestTheManualsTestPassesBesideLiveRows(t *testing.T) {
	env := withoutKafka(t, countTables)
	expectWords(t, tested(t, env, 0, intoCounts, manualsTest(t)), "ok    a repeated event counts once", "1 test passed")

	env.Topics = nil
	env.Topic(1).Send(`{"id":1,"sku":"tea"}`, `{"id":2,"sku":"tea"}`, `{`)
	env.Drain(intoCounts)
	env.DatabaseURL = pgbouncer.New(t, env.DB.URL)
	env.DB.Exec(`INSERT INTO prices VALUES ('pot', 20)`)
	tested(t, env, 0, intoCounts, manualsTest(t)+`
  - name: the next test begins anew, and sees the other tables
    records: [{value: {id: 1, sku: pot}}]
    expect:
      - {query: 'SELECT arrival, price FROM events, prices', rows: [[1, 20]]}
      - {query: 'SELECT count(*) FROM kafka_dead_letters;', rows: [[0]]}`)
	expectWords(t, printedBy(env, 0, intoCounts, "test"), "2 tests passed")
}

func TestAFailedTestShowsItsLineAndTheDifference(t *testing.T) {
	env := withoutKafka(t, countTables)
	printed := tested(t, env, 1, intoCounts, `tests:
  - name: wrong
    records:
      - value: {id: 1, sku: tea}
      - value: {id: 2, sku: green tea}
      - value: {id: x, sku: pot}
    expect:
      - query: SELECT sku, n, n > 1 FROM sales
        rows: [[tea, 1, false], [green tea, 2, true]]
      - query: SELECT id FROM events ORDER BY id
        rows: [[2], [1]]
      - query: SELECT nothing
        rows: []
      - {query: SELECT 1.5, rows: [[1.50]]}
      - {query: SELECT 1, rows: [[1.4]]}
      - {query: SELECT '', rows: [[null]]}
    hold: setup
  - name: right`)
	expectWords(t, squeezed(printed), "FAIL wrong", "ok right", "1 of 2 tests failed",
		`my_test.yaml:9:9: tests[0].expect[0].rows: want 2, got 2; - is missing, + is not expected - ["green tea", 2, true] + ["green tea", 1, false]`,
		"my_test.yaml:11:9: tests[0].expect[1].rows: the rows come in another order [1] [2]",
		`my_test.yaml:12:16: tests[0].expect[2].query: ERROR: column "nothing" does not exist`,
		"- [1.4] + [1]", `- [null] + [""]`, "tests[0].hold: no partition is held",
		"tests[0].dead_letters: want [], got [invalid_value] records[2] is invalid_value:")
	if strings.Contains(printed, "expect[3]") {
		t.Errorf("1.5 is not taken for 1.50:\n%s", printed)
	}
}

func TestAFileOfTestsHasItsFaultsShownByLine(t *testing.T) {
	env := withoutKafka(t, countTables)
	expectWords(t, printedBy(env, exitSetup, intoCounts, "test"), "no *_test.yaml")
	expectWords(t, printedBy(env, exitSetup, intoCounts, "test", "lost.yaml"), "lost.yaml: cannot be read")
	expectWords(t, tested(t, env, exitSetup, intoCounts, "tests: []"), "my_test.yaml:1:1: tests: is required")
	expectWords(t, tested(t, env, exitSetup, intoCounts, `tests:
  - name: mistyped
    record: []
    records: [{value: 1, timestamp: noon}]
    expect: [{query: SELECT 1, rows: [1]}]`),
		"my_test.yaml:3:5: tests[0].record: unknown setting", "my_test.yaml:4:37: tests[0].records[0].timestamp: must be a time",
		"my_test.yaml:5:39: tests[0].expect[0].rows[0]: must be a list")
	expectWords(t, tested(t, env, exitSetup, intoCounts, `tests:
  - records:
      - {topic: evnts, key: 1}
    expect: [{query: SELECT 1}]`),
		"my_test.yaml:2:5: tests[0].name: is required", "my_test.yaml:3:17: tests[0].records[0].topic", "did you mean",
		"records[0].value: is required", "expect[0].rows: is required")
	expectWords(t, tested(t, env, exitSetup, `tables: [{name: sails}]`, "tests: [{name: any}]"), "no table sails")
}

func TestNoSQLOfATestCanCommit(t *testing.T) {
	env := withoutKafka(t, countTables+`; INSERT INTO sales VALUES ('tea', 9)`)
	expectWords(t, tested(t, env, 1, intoCounts, `tests:
  - {name: a, setup: "INSERT INTO prices VALUES ('a'); COMMIT"}
  - {name: b, setup: "ROLLBACK; DELETE FROM sales"}
  - {name: c, setup: "DO $$ BEGIN COMMIT; END $$"}
  - {name: d, expect: [{query: COMMIT, rows: []}, {query: "SELECT 1; COMMIT", rows: []}]}`), "4 of 4 tests failed")
}

func TestATestsRecordsHaveAllTheirParts(t *testing.T) {
	env := withoutKafka(t, `CREATE TABLE seen (topic text, part int, at bigint, sent timestamptz, trace text, k text, body jsonb, tags text[])`)
	env.Topics = []string{"events", "others"}
	tested(t, env, 0, `
format: {key: text}
tables:
  - name: seen
    fields: none
    columns: {topic: topic, part: partition, at: offset, sent: timestamp, trace: headers.trace, k: key, body: value, tags: value.tags}`, `
tests:
  - name: parts
    records:
      - {topic: events, value: '{"as": "it is ${HOME}"}', timestamp: 2026-01-31T13:00:00+01:00}
      - {topic: others, partition: 3, key: 007, headers: {trace: a}, value: {n: 12345678901234567890.10, s: "1", z: 007, tags: [a, b c]}}
      - {topic: events, value: !!binary eyJhIjp0cnVlfQ==}
    expect:
      - query: SELECT topic, part, at, trace, k, body, tags FROM seen
        rows:
          - [events, 0, 1, null, null, {a: true}, null]
          - [events, 0, 0, null, null, {as: "it is ${HOME}"}, null]
          - [others, 3, 0, a, 007, {tags: [a, b c], s: "1", z: "007", n: 12345678901234567890.1}, [a, b c]]
      - query: SELECT min(sent) FROM seen
        rows: [[2026-01-31 12:00]]`)
}

func TestATestMeetsDeferredConstraintsAndNewColumnsAsARunDoes(t *testing.T) {
	env := withoutKafka(t, `CREATE TABLE parents (id int PRIMARY KEY);
		CREATE TABLE children (parent int REFERENCES parents DEFERRABLE INITIALLY DEFERRED); INSERT INTO parents VALUES (2)`)
	const config = `
tables:
  - {name: children, unknown_fields: add_column, exclude: [id]}
  - {name: parents, where: has(value.id), unknown_fields: ignore}`
	const tests = `
tests:
  - name: a child may come before its parent, within a record
    records:
      - value: {parent: 1, id: 1}
      - value: {parent: 2}
      - value: {parent: 3, id: 3, colour: red}
    expect: [{query: 'SELECT parent, colour FROM children', rows: [[1, null], [3, red]]}]
    dead_letters: [foreign_key_violation]`
	tested(t, env, 0, config, tests)
	expectWords(t, tested(t, env, 1, config+"\nerrors: {on_bad_record: hold}", tests),
		"my_test.yaml:6:9: tests[0].records[1]: holds its partition for bad_record", "children_parent_fkey")
}

func TestATestNeedsNoRightToTruncate(t *testing.T) {
	env := withoutKafka(t, countTables+`; INSERT INTO sales VALUES ('tea', 9)`)
	role := asStranger(t, env)
	env.DB.Exec(`ALTER TABLE events DROP arrival; GRANT SELECT, INSERT, UPDATE ON events, sales, prices TO ` + role)
	expectWords(t, tested(t, env, 1, intoCounts, manualsTest(t)), "permission denied for table sales", "a role that may delete")
	env.DB.Exec(`GRANT DELETE ON sales TO ` + role)
	tested(t, env, 0, intoCounts, manualsTest(t))
}

func TestATestKeepsRollups(t *testing.T) {
	env := withoutKafka(t, `CREATE TABLE orders (id int PRIMARY KEY, country text, amount numeric)`)
	const config = `
format: {key: json}
tables: [{name: orders, mode: upsert}]
rollups:
  - {name: revenue, of: orders, create: true, group_by: {country: country}, columns: {total: sum(amount), buyers: count(distinct id)}}`
	const tests = `
tests:
  - name: an update and a delete retract
    setup: INSERT INTO orders VALUES (1, 'fr', 10), (2, 'de', 1)
    records:
      - {key: {id: 3}, value: {id: 3, country: fr, amount: 5}}
      - {key: {id: 1}, value: {id: 1, country: it, amount: 7}}
      - {key: {id: 4}, value: {id: 4, amount: much}}
      - {key: {id: 2}, value: null}
    expect: [{query: 'SELECT country, total, buyers FROM revenue', rows: [[fr, 5, 1], [it, 7, 1]]}]
    dead_letters: [invalid_value]`
	tested(t, env, 0, config, tests)

	env.Topics = nil
	env.Topic(1).Send(`{"id":9,"country":"fr","amount":100}`)
	env.Drain(config)
	if printed := tested(t, env, 0, config, tests); squeezed(printed) != "ok an update and a delete retract 1 test passed." {
		t.Errorf("it printed more than its verdicts:\n%s", printed)
	}
}

func TestATableThatCreateMadeFollowsATestsRecordsToo(t *testing.T) {
	env := withoutKafka(t, `SELECT`)
	const config = "format: {value: connect-json}\ntables: [{name: made, create: true}]"
	const tests = `
tests:
  - name: a new field becomes a column
    records:
      - value: {schema: {type: struct, fields: [{field: id, type: int32}]}, payload: {id: 1}}
      - value: {schema: {type: struct, fields: [{field: id, type: int32}, {field: n, type: int32, optional: true}]}, payload: {id: 2, n: 7}}
    expect: [{query: TABLE made, rows: [[1, null], [2, 7]]}]`
	tested(t, env, 0, config, tests)

	env.Topics = nil
	env.Topic(1).Send(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":9}}`)
	env.Drain(config)
	tested(t, env, 0, config, tests)
}
