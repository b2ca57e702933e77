package main

import (
	"fmt"

	"github.com/lockstep/lockstep/integration/harness/orders"
)

const rollupConfig = upsertConfig + `
rollups:
  - name: totals
    of: orders
    create: true
    group_by: {country: country, status: status}
    columns: {n: count(*), amount: sum(amount), mean: avg(amount)}`

// wrongTotals has no rows if totals equals its GROUP BY over orders, which is checked against the generator.
const wrongTotals = `(WITH kept AS (SELECT country, status, n, amount, mean FROM totals WHERE n > 0),
	counted AS (SELECT country, status, count(*), sum(amount), avg(amount) FROM orders GROUP BY 1, 2)
	(TABLE kept EXCEPT ALL TABLE counted) UNION ALL (TABLE counted EXCEPT ALL TABLE kept))`

// rollupWorkload is upsert, and a count, a sum and an average over 200 groups.
func rollupWorkload(keys int64) workload {
	s := changes{keys: keys}
	expected := func(count int64) contents {
		want := s.expected(count)
		want.expectTable(wrongTotals)
		return want
	}
	return workload{name: "rollup", schema: orders.Table, config: rollupConfig, record: s.record, expected: expected}
}

// largeRollupWorkload has the records of rollup, and a table that begins with nine times as many other rows.
func largeRollupWorkload(keys int64) workload {
	w := rollupWorkload(keys)
	others, ofRecords := 9*keys, w.expected
	old := orders.New(0)
	w.name, w.schema = "rollup-10x", fmt.Sprintf(`%s;
		INSERT INTO orders SELECT n, user_id, status, country, amount, qty, paid, created_at, note
		FROM json_populate_record(NULL::orders, '%s'), generate_series(%d, -1) n; ANALYZE orders`, orders.Table, old.AppendJSON(nil, orders.All), -others)
	w.expected = func(count int64) contents {
		want, cells := ofRecords(count), old.Cells()
		for n := range others {
			cells[0] = integer(-1 - n)
			want.expectRow("orders", cells...)
		}
		return want
	}
	return w
}

// triggerRollupWorkload keeps the totals of rollup by a row trigger. It is a tenth of the size, which favours it.
func triggerRollupWorkload(keys int64) workload {
	w := rollupWorkload(max(keys/10, 1))
	w.name, w.config, w.divisor = "rollup-trigger", upsertConfig, 10
	w.schema += `;
		CREATE TABLE totals (country text, status text, n bigint, amount numeric,
			mean numeric GENERATED ALWAYS AS (amount / nullif(n, 0)) STORED, PRIMARY KEY (country, status));
		CREATE FUNCTION roll_up() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
			IF TG_OP <> 'INSERT' THEN
				UPDATE totals SET n = n - 1, amount = amount - OLD.amount WHERE (country, status) = (OLD.country, OLD.status);
			END IF;
			IF TG_OP <> 'DELETE' THEN
				INSERT INTO totals AS t VALUES (NEW.country, NEW.status, 1, NEW.amount)
				ON CONFLICT (country, status) DO UPDATE SET n = t.n + 1, amount = t.amount + excluded.amount;
			END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER roll_up AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION roll_up()`
	return w
}
