package txsink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

// An example is records, and what they make of some tables.
type example struct {
	ddl   string
	specs []table.Spec
	// records are values, or `key => NULL` for a tombstone.
	records []string
	query   string
	want    []string
	// letters are the offset and the code of each dead letter.
	letters []string
}

func parse(records ...string) []message {
	messages := values(records...)
	for i, text := range records {
		if key, isTombstone := strings.CutSuffix(text, " => NULL"); isTombstone {
			messages[i] = message{key: key}
		}
	}
	return messages
}

// runIn writes the records each alone, and then in one batch.
func (e example) runIn(t *testing.T, db *postgres.DB) {
	t.Helper()
	for _, size := range []int{1, len(e.records)} {
		// A new pool, since the cached statements of the last are of other tables.
		db := postgres.Connect(t, db.URL)
		db.Exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public;` + e.ddl)
		b := newBench(t, db, slices.Clone(e.specs)...)
		for batch := range slices.Chunk(parse(e.records...), size) {
			b.write(batch...)
		}
		if got := db.Rows(e.query); !slices.Equal(got, e.want) {
			t.Errorf("in batches of %d: got %q, want %q", size, got, e.want)
		}
		if got := b.letters(); !slices.Equal(got, e.letters) {
			t.Errorf("in batches of %d: the dead letters are %q, want %q", size, db.Rows(`SELECT "offset", code, reason FROM kafka_dead_letters`), e.letters)
		}
		db.Pool.Close()
	}
}

func runExamples(t *testing.T, examples map[string]example) {
	db := postgres.New(t)
	for name, e := range examples {
		t.Run(name, func(t *testing.T) { e.runIn(t, db) })
	}
}

func one(spec table.Spec) []table.Spec {
	if spec.Name == "" {
		spec.Name = "t"
	}
	return []table.Spec{spec}
}

var (
	inserts = one(table.Spec{})
	upserts = one(table.Spec{Mode: table.Upsert})
)

const (
	tableAB = `CREATE TABLE t (id int PRIMARY KEY, a text, b text);`
	allOfT  = `TABLE t ORDER BY 1`
)

func TestAbsentIsNotNull(t *testing.T) {
	const defaults = `CREATE TABLE t (id serial, v text DEFAULT 'd', at timestamptz NOT NULL DEFAULT now())`
	twice := []string{`{"id":1,"a":"x"}`, `{"id":1,"b":"y"}`}
	runExamples(t, map[string]example{
		"defaults, in order": {
			ddl: defaults, specs: inserts, records: []string{`{}`, `{"v":null}`, `{"v":"x"}`},
			query: `SELECT id, v FROM t ORDER BY id`, want: []string{"1|d", "2|NULL", "3|x"},
		},
		"defaults, among runs long enough for COPY": {
			ddl: defaults, specs: inserts, records: slices.Concat(slices.Repeat([]string{`{"v":"x"}`}, 20), slices.Repeat([]string{`{}`, `{"v":null}`}, 10)),
			query: `SELECT string_agg(coalesce(v, '-'), '' ORDER BY id) FROM t`, want: []string{strings.Repeat("x", 20) + strings.Repeat("d-", 10)},
		},
		"a default of another type spoils no value": {
			ddl: `CREATE TABLE t (n bigint DEFAULT floor(random()))`, specs: inserts, records: []string{`{}`, `{"n":9007199254740993}`, `{}`},
			query: allOfT, want: []string{"0", "0", "9007199254740993"},
		},
		"a domain's default": {
			ddl: `CREATE DOMAIN d AS int DEFAULT 5; CREATE TABLE t (n d)`, specs: inserts, records: []string{`{"n":1}`, `{}`, `{"n":2}`},
			query: allOfT, want: []string{"1", "2", "5"},
		},
		"keep":    {ddl: tableAB, specs: upserts, records: twice, query: allOfT, want: []string{"1|x|y"}},
		"default": {ddl: tableAB, specs: one(table.Spec{Mode: table.Upsert, Absent: table.UseDefault}), records: twice, query: allOfT, want: []string{"1|NULL|y"}},
		"a stored row needs no NOT NULL column again": {
			ddl: `CREATE TABLE t (id int PRIMARY KEY, a text NOT NULL, b text)`, specs: upserts,
			records: []string{`{"id":2,"b":"y"}`, `{"id":1,"a":"x"}`, `{"id":1,"b":"y"}`, `{"id":2,"a":"x"}`},
			query:   allOfT, want: []string{"1|x|y", "2|x|NULL"}, letters: []string{"0|not_null_violation"},
		},
		"a serial is never drawn again": {
			ddl: `CREATE TABLE t (id int PRIMARY KEY, a text, n serial)`, specs: one(table.Spec{Mode: table.Upsert, Absent: table.UseDefault}),
			records: []string{`{"id":1,"a":"x"}`, `{"id":1}`, `{"id":2}`}, query: allOfT, want: []string{"1|NULL|1", "2|NULL|2"},
		},
	})
}

func TestOrderWithinABatch(t *testing.T) {
	runExamples(t, map[string]example{
		"a delete forgets the old row": {
			ddl: tableAB + `INSERT INTO t VALUES (1, 'old', 'old')`, specs: upserts,
			records: []string{`1 => NULL`, `{"id":1,"a":"new"}`, `{"id":2}`, `2 => NULL`}, query: allOfT, want: []string{"1|new|NULL"},
		},
		"values swap through a third": {
			ddl: `CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE); INSERT INTO t VALUES (1, 'a'), (2, 'b')`, specs: upserts,
			records: []string{`{"id":1,"v":"tmp"}`, `{"id":2,"v":"a"}`, `{"id":1,"v":"b"}`}, query: allOfT, want: []string{"1|b", "2|a"},
		},
		"every column is in the key": {
			ddl: `CREATE TABLE t (a int, b int, PRIMARY KEY (a, b))`, specs: upserts,
			records: []string{`{"a":1,"b":2}`, `{"a":1,"b":2}`}, query: allOfT, want: []string{"1|2"},
		},
		"an older version never wins": {
			ddl: `CREATE TABLE t (id int PRIMARY KEY, ver int, v text)`, specs: one(table.Spec{Mode: table.Upsert, Version: "ver"}),
			records: []string{`{"id":1,"ver":2,"v":"new"}`, `{"id":1,"ver":1,"v":"old"}`, `{"id":1,"ver":null,"v":"none"}`, `{"id":2,"ver":1,"v":"a"}`, `{"id":2,"ver":1,"v":"tie"}`},
			query:   allOfT, want: []string{"1|2|new", "2|1|tie"},
		},
		"a key's last record is bad": {
			ddl: `CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0))`, specs: upserts,
			records: []string{`{"id":1,"n":1}`, `{"id":1,"n":-1}`}, query: allOfT, want: []string{"1|1"}, letters: []string{"1|check_violation"},
		},
		"keys that only Postgres finds equal": {
			ddl: `CREATE SCHEMA IF NOT EXISTS aside; CREATE EXTENSION IF NOT EXISTS citext SCHEMA aside;
				CREATE TABLE t (id aside.citext, n numeric, a text, b text, PRIMARY KEY (id, n))`, specs: upserts,
			records: []string{`{"id":"Ab","n":1.0,"a":"x","b":"x"}`, `{"id":"aB","n":1.00,"a":"y","b":"y"}`, `{"id":"AB","n":1,"a":"z"}`}, query: allOfT, want: []string{"Ab|1.0|z|y"},
		},
		"a key that is a domain over an enum": {
			ddl:   `CREATE TYPE mood AS ENUM ('up'); CREATE DOMAIN d AS mood; CREATE TABLE t (id d PRIMARY KEY, a text); INSERT INTO t VALUES ('up')`,
			specs: one(table.Spec{Mode: table.Update}), records: []string{`{"id":"up","a":"x"}`}, query: allOfT, want: []string{"up|x"},
		},
	})
}

func TestTablesThatADBAOwns(t *testing.T) {
	const family = `CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent %s);`
	const members = `SELECT 'parent', id FROM parent UNION ALL SELECT 'child', id FROM child ORDER BY 1, 2`
	routed := func(names ...string) (specs []table.Spec) {
		for _, name := range names {
			specs = append(specs, table.Spec{Name: name, Mode: table.Upsert, From: "value." + name, Where: "has(value." + name + ")"})
		}
		return specs
	}
	runExamples(t, map[string]example{
		"parent, child, and both deleted": {
			ddl: fmt.Sprintf(family, ""), specs: routed("parent", "child"),
			records: []string{`{"parent":{"id":1}}`, `{"child":{"id":7,"parent":1}}`, `7 => NULL`, `1 => NULL`, `{"parent":{"id":2}}`}, query: members, want: []string{"parent|2"},
		},
		"a child before its parent": {
			ddl: fmt.Sprintf(family, ""), specs: routed("parent", "child"),
			records: []string{`{"parent":{"id":1}}`, `{"child":{"id":7,"parent":2}}`, `{"parent":{"id":2}}`},
			query:   members, want: []string{"parent|1", "parent|2"}, letters: []string{"1|foreign_key_violation"},
		},
		"a deferred key is met by each record": {
			ddl: fmt.Sprintf(family, "DEFERRABLE INITIALLY DEFERRED"), specs: routed("child", "parent"),
			records: []string{`{"child":{"id":7,"parent":1},"parent":{"id":1}}`, `{"child":{"id":8,"parent":2}}`, `{"parent":{"id":2}}`},
			query:   members, want: []string{"child|7", "parent|1", "parent|2"}, letters: []string{"1|foreign_key_violation"},
		},
		"a delete cascades though the key comes back": {
			ddl: fmt.Sprintf(family, "ON DELETE CASCADE") + `INSERT INTO parent VALUES (1); INSERT INTO child VALUES (7, 1)`, specs: routed("parent"),
			records: []string{`1 => NULL`, `{"parent":{"id":1}}`}, query: members, want: []string{"parent|1"},
		},
		"a trigger that routes rows elsewhere": {
			ddl: tableAB + `CREATE TABLE elsewhere (id int);
				CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO elsewhere VALUES (NEW.id); RETURN NULL; END $$;
				CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION route()`,
			specs: []table.Spec{{Name: "t"}, {Name: "t", Mode: table.Upsert}}, records: []string{`{"id":1}`, `{"id":1}`, `{"id":2}`},
			query: `SELECT id, count(*) FROM elsewhere GROUP BY 1 ORDER BY 1`, want: []string{"1|4", "2|2"},
		},
		"identity and generated columns": {
			ddl:   `CREATE TABLE t (k text PRIMARY KEY, id int GENERATED ALWAYS AS IDENTITY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED)`,
			specs: upserts, records: []string{`{"k":"a","id":50,"n":1,"twice":9}`, `{"k":"b","n":2}`, `{"k":"a","id":60,"n":3}`},
			query: allOfT, want: []string{"a|50|3|6", "b|1|2|4"},
		},
		"a view with a trigger": {
			ddl: `CREATE TABLE base (id int PRIMARY KEY, v text); CREATE VIEW t AS SELECT id, lower(v) AS v FROM base;
				CREATE FUNCTION put() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					DELETE FROM base WHERE id = OLD.id;
					INSERT INTO base SELECT NEW.id, upper(NEW.v) WHERE TG_OP <> 'DELETE';
					RETURN coalesce(NEW, OLD);
				END $$;
				CREATE TRIGGER put INSTEAD OF INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION put()`,
			specs: one(table.Spec{Mode: table.Upsert, Key: []string{"id"}}), records: []string{`{"id":1,"v":"a"}`, `{"id":2,"v":"b"}`, `{"id":1,"v":"c"}`, `2 => NULL`},
			query: `TABLE base`, want: []string{"1|C"},
		},
		"a plain view keeps its table's defaults": {
			ddl: `CREATE TABLE base (id int, v text DEFAULT 'd'); CREATE VIEW t AS TABLE base`, specs: inserts,
			records: []string{`{"id":1,"v":"a"}`, `{"id":2}`}, query: allOfT, want: []string{"1|a", "2|d"},
		},
		"a partitioned table": {
			ddl: `CREATE TABLE t (id int PRIMARY KEY, a text, b text) PARTITION BY RANGE (id);
				CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)`,
			specs: upserts, records: []string{`{"id":1,"a":"x","b":"x"}`, `{"id":11,"a":"x","b":"x"}`, `{"id":12}`, `{"id":11,"a":"y"}`, `1 => NULL`},
			query: allOfT, want: []string{"11|y|x", "12|NULL|NULL"},
		},
		"quoted names": {
			ddl:   `CREATE TABLE "My ""T""; --" ("Id" int PRIMARY KEY, "select" text, "a'b" text DEFAULT 'it''s')`,
			specs: one(table.Spec{Name: `"My ""T""; --"`, Mode: table.Upsert, Key: []string{`"Id"`}}), records: []string{`{"Id":1,"select":"x","a'b":"y"}`, `{"Id":2}`},
			query: `TABLE "My ""T""; --" ORDER BY 1`, want: []string{"1|x|y", "2|NULL|it's"},
		},
		"a plain unique index, a deferrable one, and a null key": {
			ddl:     `CREATE TABLE t (id int, a text); CREATE UNIQUE INDEX ON t (id); CREATE TABLE d (id int UNIQUE DEFERRABLE, a text)`,
			specs:   []table.Spec{{Name: "t", Mode: table.Upsert, Key: []string{"id"}}, {Name: "d", Mode: table.Upsert, Key: []string{"id"}}},
			records: []string{`{"id":1,"a":"x"}`, `{"id":1,"a":"y"}`, `{"id":null,"a":"z"}`},
			query:   `SELECT * FROM t, d`, want: []string{"1|y|1|y"}, letters: []string{"2|missing_key"},
		},
	})
}

func TestAggregatesAndStatements(t *testing.T) {
	balance := func(account, amount string) table.Spec {
		return table.Spec{
			Name: "balances", Mode: table.Aggregate, Fields: table.NoFields,
			Columns: map[string]string{"account": account, "balance": amount}, Aggregate: map[string]table.Function{"balance": table.Sum},
		}
	}
	script := func(sql string, perRecord bool) []table.Spec {
		return one(table.Spec{Mode: table.SQL, SQL: sql, PerRecord: perRecord, Input: map[string]string{"k": "text", "n": "numeric(5,1)"}})
	}
	amounts := []string{`{"k":"a","n":1}`, `{"k":"b","n":2.25}`, `{"k":"a","n":-1}`, `{"k":"a","n":4}`}
	runExamples(t, map[string]example{
		"every function": {
			ddl: `CREATE TABLE t (k text PRIMARY KEY, n bigint, total numeric, low int, high text, latest text, opened text)`,
			specs: one(table.Spec{Mode: table.Aggregate, Aggregate: map[string]table.Function{
				"n": table.Count, "total": table.Sum, "low": table.Min, "high": table.Max, "latest": table.Last,
			}}),
			records: []string{
				`{"k":"a","total":0.1,"low":5,"high":"m","latest":"1","opened":"1"}`,
				`{"k":"a","total":0.2,"low":3,"high":"z","latest":"2","opened":"2"}`,
				`{"k":"a","total":null,"low":4,"high":"a"}`,
			},
			query: allOfT, want: []string{"a|3|0.3|3|z|2|1"},
		},
		"a ledger": {
			ddl: `CREATE TABLE transfers (id int PRIMARY KEY, payer text, payee text, amount int);
				CREATE TABLE balances (account text PRIMARY KEY, balance int CHECK (balance >= 0)); INSERT INTO balances VALUES ('a', 10), ('b', 10)`,
			specs: []table.Spec{{Name: "transfers", OnConflict: table.SkipRecord}, balance("value.payer", "-value.amount"), balance("value.payee", "value.amount")},
			records: []string{
				`{"id":1,"payer":"a","payee":"b","amount":4}`, `{"id":1,"payer":"a","payee":"b","amount":4}`,
				`{"id":2,"payer":"a","payee":"b","amount":8}`, `{"id":3,"payer":"b","payee":"a","amount":5}`,
			},
			query: `SELECT string_agg(account || balance, ' ' ORDER BY account), (SELECT array_agg(id) FROM transfers), (SELECT skipped FROM kafka_offsets) FROM balances`,
			want:  []string{"a11 b9|{1,3}|1"}, letters: []string{"2|check_violation"},
		},
		"statements over batch": {
			ddl: `CREATE TABLE t (k text PRIMARY KEY, total numeric); CREATE TABLE seen (at text, n numeric CHECK (n > 0))`,
			specs: script(`-- totals; then the log
				WITH sums AS (SELECT k, sum(n) FROM batch GROUP BY k)
				INSERT INTO t SELECT * FROM sums ON CONFLICT (k) DO UPDATE SET total = t.total + excluded.total;
				INSERT INTO seen SELECT concat(topic, $x$;$x$, partition, ';', "offset"), n FROM batch /* ; /* ; */ */;`, false),
			records: amounts, query: `SELECT k, total FROM t UNION ALL SELECT at, n FROM seen ORDER BY 1`,
			want: []string{"a|5.0", "b|2.3", "t;0;0|1.0", "t;0;1|2.3", "t;0;3|4.0"}, letters: []string{"2|check_violation"},
		},
		"statements for each record": {
			ddl:     `CREATE TABLE t (id serial, running numeric)`,
			specs:   script(`INSERT INTO t (running) SELECT n + coalesce((SELECT running FROM t ORDER BY id DESC LIMIT 1), 0) FROM batch`, true),
			records: amounts, query: `SELECT running FROM t ORDER BY id`, want: []string{"1.0", "3.3", "2.3", "6.3"},
		},
		"update, of rows that are not there": {
			ddl: tableAB + `INSERT INTO t VALUES (1), (3)`, specs: one(table.Spec{Mode: table.Update}),
			records: []string{`{"id":3,"a":"z"}`, `{"id":2,"a":"y"}`, `{"id":1,"a":"x"}`}, query: allOfT, want: []string{"1|x|NULL", "3|z|NULL"}, letters: []string{"1|missing_row"},
		},
	})
}
