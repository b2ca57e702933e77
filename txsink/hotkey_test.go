package txsink_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

var balances = table.Spec{Mode: table.Aggregate, Aggregate: map[string]table.Function{"balance": table.Sum}}

func TestAHotKeyTakesFewStatementsUnderConstraints(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(`CREATE TABLE accounts (k int PRIMARY KEY); INSERT INTO accounts VALUES (0), (1)`)
	for _, ddl := range []string{
		`(k int PRIMARY KEY REFERENCES accounts, balance numeric(14,2))`,
		`(k int PRIMARY KEY, balance numeric(14,2), owner int DEFAULT 1 REFERENCES accounts)`,
		`(k int PRIMARY KEY, balance numeric(14,2), credit int DEFAULT 5, CHECK (balance >= -credit))`,
		`(k int PRIMARY KEY REFERENCES accounts, balance numeric(14,2) CHECK (balance >= -5)) PARTITION BY LIST (k);
			CREATE TABLE rest PARTITION OF t DEFAULT`,
	} {
		db.Exec(`DROP TABLE IF EXISTS t, statements; DROP FUNCTION IF EXISTS note; CREATE TABLE t ` + ddl + ";" + countStatements)
		report := newBench(t, db, one(balances)...).write(generate(20000, func(n int) string {
			return fmt.Sprintf(`{"k":%d,"balance":%s}`, n%2, []string{"-1", "1.01"}[n/2%2])
		})...)
		db.Expect(`SELECT k, balance FROM t ORDER BY k`, "0|50.00", "1|50.00")
		atMost(t, "statements on "+ddl, db.Int(`SELECT count(*) FROM statements`), 2)
		atMost(t, "transactions on "+ddl, int64(report.Commits+report.Failures), 1)
	}
}

func TestAMergeHidesNoTotalFromAConstraint(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(`CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1)`)
	spec := table.Spec{Mode: table.Aggregate, Aggregate: map[string]table.Function{"balance": table.Sum, "owner": table.Last}}
	const deposit = `{"k":1,"balance":20}`
	for name, c := range map[string]struct {
		records       []string
		letter, table string
	}{
		"an overdraft":     {[]string{`{"k":1,"balance":-6}`, `{"k":1,"balance":-6}`, deposit}, "1|check_violation", "1|24"},
		"a stored credit":  {[]string{`{"k":1,"balance":-11,"credit":9}`, deposit}, "0|check_violation", "1|30"},
		"a new row":        {[]string{`{"k":2,"balance":-3}`, `{"k":2,"balance":-3}`, `{"k":2,"balance":9}`}, "1|check_violation", "2|6"},
		"a missing parent": {[]string{`{"k":1,"balance":1,"owner":7}`, `{"k":1,"balance":2,"owner":1}`}, "0|foreign_key_violation", "1|12"},
	} {
		db.Exec(`DROP TABLE IF EXISTS t;
			CREATE TABLE t (k int PRIMARY KEY, balance int, credit int DEFAULT 5, owner int REFERENCES owners, CHECK (balance >= -credit));
			INSERT INTO t VALUES (1, 10, 0, 1)`)
		b := newBench(t, db, one(spec)...)
		b.write(values(c.records...)...)
		if got := b.letters(); !slices.Equal(got, []string{c.letter}) {
			t.Errorf("%s: the dead letters are %v, want %s", name, got, c.letter)
		}
		db.Expect(`SELECT k, balance FROM t ORDER BY k DESC LIMIT 1`, c.table)
	}
}

func TestAnOverdraftWithinOneRecordIsPostgresOwnRefusal(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (k int PRIMARY KEY, balance int CHECK (balance >= 0))`)
	spec := balances
	spec.Each = "value"
	b := newBench(t, db, one(spec)...)
	b.write(values(`[{"k":1,"balance":1}]`, `[{"k":1,"balance":-2},{"k":1,"balance":5}]`)...)
	db.Expect(`SELECT "offset", code FROM kafka_dead_letters`, "1|check_violation")
	db.Expect(`TABLE t`, "1|1")
}
