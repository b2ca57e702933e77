package rollup_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/txsink/table"
)

const someOrders = `INSERT INTO orders VALUES (1, 'a', 1, 1), (2, 'a', 2, 2), (3, 'b', 4, 1), (4, NULL, 8, 1);`

func counting(groupBy sql) table.Rollup {
	return table.Rollup{Name: "revenue", Of: "orders", Create: true, GroupBy: groupBy, Columns: sql{"n": "count(*)"}}
}

func TestWhatCannotWorkIsRefusedAtItsSetting(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable+`
		ALTER TABLE orders ADD doc json, ADD price money;
		CREATE VIEW shown AS TABLE orders;
		CREATE FUNCTION rate() RETURNS int STABLE LANGUAGE sql AS 'SELECT 1';
		CREATE TABLE loose (country text, n int);
		CREATE TABLE dated (country text PRIMARY KEY, n date);
		CREATE TABLE strict (country text PRIMARY KEY, n int, note text NOT NULL)`, upsert)
	key := func(text string) table.Rollup { return counting(sql{"k": text}) }
	with := func(change func(*table.Rollup)) table.Rollup {
		spec := counting(sql{"country": "country"})
		change(&spec)
		return spec
	}
	column := func(text string) table.Rollup { return with(func(s *table.Rollup) { s.Columns["n"] = text }) }
	into := func(name string) table.Rollup { return with(func(s *table.Rollup) { s.Name, s.Create = name, false }) }
	for _, c := range []struct {
		spec table.Rollup
		want string
	}{
		{key("contry"), `group_by.k: column "contry" does not exist; Perhaps you meant`},
		{key("doc"), "group_by.k: rows cannot be grouped by a value of type json"},
		{key("(id, country)"), "group_by.k: rows cannot be grouped by a value of type record"},
		{key("now() - at"), "group_by.k: now() may give another value"},
		{key("at < current_date"), "group_by.k: current_date may give another value"},
		{key("at < 'today'"), "group_by.k: 'today' may give another value"},
		{key("age(at)"), "group_by.k: age() may give another value"},
		{key("random() < 0.5"), "group_by.k: random() may give another value"},
		{key("(SELECT 1)"), "group_by.k: SELECT may give another value"},
		{key("to_jsonb(orders)"), "group_by.k: orders is no column"},
		{key("generate_series(1, id)"), "group_by.k: set-returning functions are not allowed"},
		{key("max(id)"), "group_by.k: aggregate functions are not allowed"},
		{key("id) OR (true"), "group_by.k: must be one SQL expression"},
		{key("id; DROP TABLE orders"), "group_by.k: must be one SQL expression"},
		{key("date_trunc('hour'"), "group_by.k: must be one whole SQL expression"},
		{counting(nil), "group_by: is required"},
		{counting(sql{"N": "id"}), "columns.n: names a column for the second time"},
		{column("stddev(amount)"), "columns.n: must be one call of count"},
		{column("sum(amount) / count(*)"), "columns.n: must be one call of count"},
		{column("sum(DISTINCT amount)"), "columns.n: must be one call of count"},
		{column("sum(country)"), "columns.n: function sum(text) does not exist"},
		{column("sum(price)"), "columns.n: sum needs a number or an interval, not money"},
		{column("sum(amount * rate())"), "columns.n: rate() may give another value"},
		{column("count(DISTINCT doc)"), "columns.n: rows cannot be grouped"},
		{with(func(s *table.Rollup) { s.Where = "amount" }), "where: argument of AND must be type boolean"},
		{with(func(s *table.Rollup) { s.Of = "shown" }), "of: public.shown must be a logged table"},
		{into("missing"), "name: there is no table missing"},
		{into("orders"), "columns.n: public.orders has no such column"},
		{into("loose"), "run: CREATE UNIQUE INDEX ON public.loose (country)"},
		{into("dated"), `columns.n: column "n" is of type date`},
		{into("strict"), "columns: column note of public.strict needs a value"},
	} {
		if err := r.newKeeper().Declare(t.Context(), []table.Rollup{c.spec}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %s", c.spec, err, c.want)
		}
	}
	r.db.Expect(`SELECT rollups, to_regclass('revenue') FROM lockstep_groups`, "[]|NULL")
	r.declare(key("country = 'today' OR age(at, '2026-01-01') > '1 day'"))
}

func TestAChangedDefinitionIsFilledAgainAndBindsARunningWriter(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable+someOrders, upsert)
	r.write(`{"id":5,"country":"a","amount":1}`)
	spec := revenue()
	r.declare(spec).write(`{"id":1,"country":"c"}`)
	r.db.Exec(`ALTER TABLE revenue ADD note text; UPDATE revenue SET note = 'mine'; CREATE VIEW shown AS SELECT country, total FROM revenue`)

	spec.Where, spec.Columns = "id <> 3", sql{"total": "sum(amount * 2)", "largest": "max(id)", "added": "min(buyer)"}
	r.declare(spec).write(`{"id":2,"amount":3}`)
	r.db.Expect(`SELECT note, count(*) FROM revenue GROUP BY 1`, "mine|3")

	spec.GroupBy = sql{"country": "country", "buyer": "buyer"}
	r.declare(spec).write(`{"id":6,"country":"a","buyer":7}`)
	r.db.Exec(`DROP VIEW shown`)
	spec.GroupBy = sql{"buyer": "buyer::text"}
	r.declare(spec).write("-4")
	r.db.Expect(`SELECT attname FROM pg_attribute WHERE attrelid = 'revenue'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY 1`,
		"added", "buyer", "largest", "note", "total")

	r.declare().write("-1", "-2")
	r.db.Expect(`SELECT count(*) FROM pg_class WHERE relname ~ '^lockstep_rollup_'`, "0")
	r.declare(spec)
}

func TestAReplacedTableIsFilledAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable+someOrders, upsert).declare(revenue())
	r.write("-1")
	r.db.Exec(`DROP TABLE revenue`)
	r.write("-2")
	r.db.Exec(`DROP TABLE orders;` + ordersTable + `INSERT INTO orders VALUES (7, 'z', 1)`)
	r.Catalog.Forget()
	r.Map(nil, upsert)
	r.write(`{"id":8}`)
}

func TestATableOfTheUsersOwnIsKeptInPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable+someOrders+`
		UPDATE orders SET at = timestamptz '2026-01-01Z' + id * interval '9 hours';
		CREATE TABLE revenue (day date PRIMARY KEY, n smallint CHECK (n < 4), mean numeric(5,1), twice int GENERATED ALWAYS AS (2 * n) STORED);
		INSERT INTO revenue VALUES ('2020-01-01', 1, 1), ('2026-01-01', 2, 1.5), ('2026-01-02', 1, 1)`, upsert)
	untouched := r.db.Text(`SELECT xmin FROM revenue WHERE day = '2026-01-01'`)
	spec := table.Rollup{Name: "revenue", Of: "orders", GroupBy: sql{"day": "at"}, Columns: sql{"n": "count(*)", "mean": "avg(amount)"}}
	r.must(r.newKeeper().Declare(t.Context(), []table.Rollup{spec}))
	r.Commit(r.batch(`{"id":5,"amount":1,"at":"2026-01-02T23:00:00Z"}`, `{"id":1,"buyer":3}`))
	r.db.Expect(`SELECT *, xmin = '`+untouched+`' FROM revenue ORDER BY 1`, "2026-01-01|2|1.5|4|t", "2026-01-02|3|4.3|6|f")

	for _, refused := range []string{`{"id":6,"at":"2026-01-02T01:00:00Z"}`, `{"id":6}`} {
		for _, outcome := range r.Writer.Commit(t.Context(), r.batch(refused), func() error { return nil }).Outcomes {
			if cause, held := errors.AsType[*hold.Error](outcome.Err); !held || !strings.Contains(cause.Error(), "roll-up revenue") {
				t.Errorf("%s: got %v, want a hold that names the roll-up", refused, outcome.Err)
			}
		}
	}
	r.db.Expect(`SELECT count(*) FROM orders`, "5")
}

func TestARowThatFailsAnExpressionIsABadRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable, upsert).declare(counting(sql{"k": "12 / buyer"}))
	r.write(`{"id":1,"buyer":1}`, `{"id":2,"buyer":0}`, `{"id":3,"buyer":2}`)
	r.db.Expect(`SELECT "offset", code FROM kafka_dead_letters`, "1|invalid_value")
}

func TestPrunedRowsStayCountedAndAPrunedGroupComesBackWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable+someOrders, upsert).declare(revenue())
	r.db.Exec(`DELETE FROM orders WHERE id = 1; DELETE FROM revenue`)
	r.must(r.newKeeper().Declare(t.Context(), r.rollups))
	r.Commit(r.batch(`{"id":5,"country":"a","amount":10}`))
	r.db.Expect(`SELECT country, orders, total, smallest FROM revenue`, "a|3|13.00|1.00")
}
