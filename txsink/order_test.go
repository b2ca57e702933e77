package txsink_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

// descending returns enough records to be sorted, with ids from 10,000 down to 1.
func descending() []message {
	return generate(10000, func(n int) string { return fmt.Sprintf(`{"id":%d,"n":%d}`, 10000-n, n) })
}

func TestLongInsertsAreSortedOnlyWhereThatCannotShow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ schema, firstStored string }{
		"plain":    {`CREATE TABLE t (id int PRIMARY KEY, n int)`, "1"},
		"no key":   {`CREATE TABLE t (id int, n int)`, "10000"},
		"serial":   {`CREATE TABLE t (id int PRIMARY KEY, n int, seq serial)`, "10000"},
		"identity": {`CREATE TABLE t (id int PRIMARY KEY, n int, seq int GENERATED ALWAYS AS IDENTITY)`, "10000"},
		"trigger": {`CREATE TABLE t (id int PRIMARY KEY, n int);
			CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
			CREATE TRIGGER pass BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass()`, "10000"},
	} {
		t.Run(name, func(t *testing.T) {
			db := postgres.New(t)
			db.Exec(c.schema)
			newBench(t, db, one(table.Spec{})...).write(descending()...)
			db.Expect(`SELECT id FROM t ORDER BY ctid LIMIT 1`, c.firstStored)
			db.Expect(`SELECT count(*) FROM t WHERE id + n = 10000`, "10000")
		})
	}
}

func TestTheEarlierOfTwoLongInsertsWins(t *testing.T) {
	t.Parallel()
	for action, letters := range map[table.Action][]string{table.Reject: {"10000|unique_violation"}, table.Ignore: nil, table.SkipRecord: nil} {
		db := postgres.New(t)
		db.Exec(`CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE)`)
		b := newBench(t, db, one(table.Spec{OnConflict: action})...)
		// The last record has the lowest id, and the n of an earlier one.
		b.write(append(descending(), values(`{"id":0,"n":7}`)...)...)
		db.Expect(`SELECT id FROM t WHERE n = 7`, "9993")
		db.Expect(`SELECT count(*) FROM t`, "10000")
		if got := b.letters(); !slices.Equal(got, letters) {
			t.Errorf("%s: the dead letters are %v, want %v", action, got, letters)
		}
	}
}
