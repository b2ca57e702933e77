package txsink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

const screenedTable = `CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT positive CHECK (n > 0), s text NOT NULL)`

var skipRepeats = table.Spec{Mode: table.Insert, OnConflict: table.SkipRecord}

// flawed returns records from one id on, of which so many in 100 come from flaw.
func flawed(from, count, percent int, flaw func(id int) string) []message {
	return generate(count, func(n int) string {
		if n%100 >= 100-percent {
			return flaw(from + n)
		}
		return fmt.Sprintf(`{"id":%d,"n":1,"s":"x"}`, from+n)
	})
}

func withID(format string) func(int) string {
	return func(id int) string { return fmt.Sprintf(format, id) }
}

// repeat has by turns the id of a record just before, and of one at the very start.
func repeat(id int) string {
	return fmt.Sprintf(`{"id":%d,"n":2,"s":"x"}`, []int{id - 50, id % 50}[id%2])
}

func TestBadAndRepeatedRecordsAreFoundInBulk(t *testing.T) {
	t.Parallel()
	upsert, failsCheck := table.Spec{Mode: table.Upsert}, withID(`{"id":%d,"n":0,"s":"x"}`)
	const check, null = `check_violation|new row for relation "t" violates check constraint "positive"`,
		`not_null_violation|null value in column "s" of relation "t" violates not-null constraint`
	for name, c := range map[string]struct {
		spec    table.Spec
		percent int
		flaw    func(int) string
		counts  string
		letters []string
	}{
		"a CHECK":           {table.Spec{}, 5, failsCheck, "19000|0|1000", []string{check}},
		"a CHECK in upsert": {upsert, 5, failsCheck, "19000|0|1000", []string{check}},
		"absent":            {table.Spec{}, 30, withID(`{"id":%d,"n":1}`), "14000|0|6000", []string{null}},
		"null in upsert":    {upsert, 30, withID(`{"id":%d,"n":1,"s":null}`), "14000|0|6000", []string{null}},
		"repeats":           {skipRepeats, 3, repeat, "19400|600|0", nil},
	} {
		t.Run(name, func(t *testing.T) {
			db := postgres.New(t)
			db.Exec(screenedTable)
			b := newBench(t, db, one(c.spec)...)
			for n, failures := range []int{1, 0} {
				if report := b.write(flawed(n*10000, 10000, c.percent, c.flaw)...); report.Commits != 1 || report.Failures != failures {
					t.Errorf("batch %d took %d commits and %d failures, want 1 and %d", n, report.Commits, report.Failures, failures)
				}
			}
			db.Expect(`SELECT applied, skipped, rejected FROM kafka_offsets`, c.counts)
			db.Expect(`SELECT count(*), max(n) FROM t`, strings.Split(c.counts, "|")[0]+"|1")
			db.Expect(`SELECT DISTINCT code, reason FROM kafka_dead_letters`, c.letters...)
		})
	}
}

func TestScreeningBlamesOnlyWhatWouldFailAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ddl           string
		spec          table.Spec
		records, rows []string
		letters       []string
	}{
		"a trigger mends the row": {
			`CREATE TABLE t (id int CHECK (id > 0), n int NOT NULL);
			CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.n = 7; RETURN new; END $$;
			CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`,
			table.Spec{}, []string{`{"id":0}`, `{"id":1}`}, []string{"1|7"}, []string{"0|check_violation"},
		},
		"a default meets the CHECK": {
			`CREATE TABLE t (id int CHECK (id > 0), n int DEFAULT 7 CHECK (n IS NOT NULL))`,
			table.Spec{}, []string{`{"id":0}`, `{"id":1}`}, []string{"1|7"}, []string{"0|check_violation"},
		},
		"the column's collation counts": {
			`CREATE TABLE t (id int CHECK (id > 0), s text COLLATE "C" CHECK (s < 'a'))`,
			table.Spec{}, []string{`{"id":0}`, `{"id":1,"s":"Z"}`, `{"id":2,"s":"b"}`}, []string{"1|Z"}, []string{"0|check_violation", "2|check_violation"},
		},
		"a CHECK reads earlier rows": {
			`CREATE TABLE t (id int); CREATE FUNCTION follows(int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
				RETURN $1 = 1 OR EXISTS (SELECT FROM t WHERE id = $1 - 1); END $$;
			ALTER TABLE t ADD CHECK (follows(id))`,
			table.Spec{}, []string{`{"id":5}`, `{"id":1}`, `{"id":2}`}, []string{"1", "2"}, []string{"0|check_violation"},
		},
		"a CHECK raises an error": {
			`CREATE TABLE t (id int CHECK (10 / id > 1))`,
			table.Spec{}, []string{`{"id":20}`, `{"id":0}`, `{"id":1}`}, []string{"1"}, []string{"0|check_violation", "1|invalid_value"},
		},
		"a stale version is not written": {
			`CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0)); INSERT INTO t VALUES (1, 5)`,
			table.Spec{Mode: table.Upsert, Version: "v"}, []string{`{"id":2,"v":0}`, `{"id":1,"v":0}`}, []string{"1|5"}, []string{"0|check_violation"},
		},
		"the original of a repeat fails": {
			`CREATE TABLE p (n int PRIMARY KEY); INSERT INTO p VALUES (1); CREATE TABLE t (id int PRIMARY KEY, n int REFERENCES p)`,
			skipRepeats, []string{`{"id":1,"n":9}`, `{"id":1,"n":1}`, `{"id":1}`}, []string{"1|1"}, []string{"0|foreign_key_violation"},
		},
		"null keys differ": {
			`CREATE TABLE t (a int, b int, UNIQUE (b, a)); INSERT INTO t VALUES (1, 2)`,
			skipRepeats, []string{`{"a":1,"b":2}`, `{"a":2,"b":1}`, `{"a":3}`, `{"a":3}`}, []string{"1|2", "2|1", "3|NULL", "3|NULL"}, nil,
		},
		"an heir's keys are its own": {
			`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (t); INSERT INTO t VALUES (1); INSERT INTO heir VALUES (2)`,
			skipRepeats, []string{`{"id":1}`, `{"id":2}`}, []string{"1", "2", "2"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := postgres.New(t)
			db.Exec(c.ddl)
			b := newBench(t, db, one(c.spec)...)
			b.write(values(c.records...)...)
			db.Expect(`TABLE t ORDER BY 1`, c.rows...)
			if got := b.letters(); !slices.Equal(got, c.letters) {
				t.Errorf("the dead letters are %v, want %v", got, c.letters)
			}
		})
	}
}

func BenchmarkFlawedBatches(b *testing.B) {
	failsCheck := withID(`{"id":%d,"n":0,"s":"x"}`)
	for _, c := range []struct {
		name    string
		percent int
		flaw    func(int) string
	}{{"clean", 0, nil}, {"check", 5, failsCheck}, {"null", 30, withID(`{"id":%d,"n":1}`)}, {"repeats", 3, repeat}} {
		b.Run(c.name, func(b *testing.B) {
			const size = 20000
			db := postgres.New(b)
			db.Exec(screenedTable)
			spec := table.Spec{}
			if c.name == "repeats" {
				spec = skipRepeats
			}
			rig := newBench(b, db, one(spec)...)
			for from := 0; b.Loop(); from += size {
				b.StopTimer()
				var records []record.Record
				for _, m := range flawed(from, size, c.percent, c.flaw) {
					records = append(records, record.Record{Value: []byte(m.value)})
				}
				b.StartTimer()
				rig.Commit(rig.Stage(records...))
			}
		})
	}
}
