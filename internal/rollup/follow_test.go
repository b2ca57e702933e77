package rollup_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// randomOrder returns a write of some of an order's fields or, if deletes is set, now and then a tombstone.
func randomOrder(random *rand.Rand, deletes bool) string {
	id := random.IntN(30)
	if deletes && random.IntN(5) == 0 {
		return fmt.Sprint("-", id)
	}
	text := fmt.Sprintf(`{"id":%d,"version":%d`, id, random.IntN(50))
	for _, field := range [][2]string{
		{"country", fmt.Sprintf(`"c%d"`, random.IntN(4))}, {"amount", fmt.Sprint(random.IntN(12)-2, ".25")},
		{"buyer", fmt.Sprint(random.IntN(5))}, {"at", fmt.Sprintf(`"2026-01-01T%02d:30:00Z"`, random.IntN(3))},
	} {
		switch random.IntN(8) {
		case 0:
		case 1:
			text += `,"` + field[0] + `":null`
		default:
			text += `,"` + field[0] + `":` + field[1]
		}
	}
	return text + "}"
}

const trigger = `CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; END $$; CREATE TRIGGER f %s FOR EACH ROW EXECUTE FUNCTION f();`

func TestEveryModeIsFollowed(t *testing.T) {
	t.Parallel()
	const seeded = `INSERT INTO orders SELECT n, 'c' || n % 3, n, n % 4 FROM generate_series(0, 29, 2) n;`
	const partitioned = `CREATE TABLE orders (id int PRIMARY KEY, country text, amount numeric(10,2), buyer int, at timestamptz, version int)
		PARTITION BY HASH (id);
		CREATE TABLE even PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE odd PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1);`
	for name, c := range map[string]struct {
		schema   string
		specs    []table.Spec
		recounts bool
	}{
		"insert":            {schema: strings.Replace(ordersTable, " PRIMARY KEY", "", 1), specs: []table.Spec{{}}},
		"rejected repeats":  {specs: []table.Spec{{}}},
		"ignored repeats":   {specs: []table.Spec{{OnConflict: table.Ignore}}},
		"skipped repeats":   {specs: []table.Spec{{OnConflict: table.SkipRecord}}},
		"upsert":            {specs: []table.Spec{upsert}},
		"defaults":          {specs: []table.Spec{{Mode: table.Upsert, Absent: table.UseDefault}}},
		"versions":          {specs: []table.Spec{{Mode: table.Upsert, Version: "version"}}},
		"soft deletes":      {specs: []table.Spec{{Mode: table.Upsert, OnDelete: table.OnDelete{Set: sql{"country": `"gone"`}}}}},
		"update":            {specs: []table.Spec{{Mode: table.Update}}},
		"update, if there":  {specs: []table.Spec{{Mode: table.Update, OnMissing: table.Skip, Version: "version"}}},
		"aggregate":         {specs: []table.Spec{{Mode: table.Aggregate, Aggregate: map[string]table.Function{"amount": table.Sum, "country": table.Last}}}},
		"insert and update": {specs: []table.Spec{{OnConflict: table.Ignore}, {Mode: table.Update, OnMissing: table.Skip}}},
		"a CHECK":           {schema: ordersTable + `ALTER TABLE orders ADD CHECK (amount >= 0);`, specs: []table.Spec{upsert}},
		"partitions":        {schema: partitioned, specs: []table.Spec{upsert}},
		"a trigger that changes or skips its row": {
			schema: ordersTable + fmt.Sprintf(trigger, `NEW.amount = NEW.amount / 2; RETURN CASE WHEN NEW.buyer <> 1 THEN NEW END`, `BEFORE INSERT OR UPDATE ON orders`),
			specs:  []table.Spec{upsert},
		},
		"a trigger that writes elsewhere": {
			schema: ordersTable + `CREATE TABLE audit (id int);` + fmt.Sprintf(trigger, `INSERT INTO audit VALUES (NEW.id); RETURN NULL`, `AFTER INSERT OR UPDATE ON orders`),
			specs:  []table.Spec{upsert},
		},
		"a trigger that writes other rows": {
			schema: ordersTable + fmt.Sprintf(trigger, `UPDATE orders SET amount = amount + 1 WHERE id = OLD.id + 1; RETURN NULL`, `AFTER DELETE ON orders`),
			specs:  []table.Spec{upsert}, recounts: true,
		},
		"a trigger that waits for the commit": {
			schema: ordersTable + strings.Replace(fmt.Sprintf(trigger, `UPDATE orders SET amount = 1 WHERE id = OLD.id + 1; RETURN NULL`,
				`AFTER DELETE ON orders INITIALLY DEFERRED`), "CREATE TRIGGER", "CREATE CONSTRAINT TRIGGER", 1),
			specs: []table.Spec{upsert}, recounts: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i := range c.specs {
				c.specs[i].Name = "orders"
			}
			if c.schema == "" {
				c.schema = ordersTable
			}
			hourly := table.Rollup{
				Name: "hourly", Of: "orders", Create: true, Where: "orders.buyer <> 2",
				GroupBy: sql{"country": "upper(country)", "hour": "date_trunc('hour', at)"},
				Columns: sql{"latest": "max(version)", "cheap": "count(*) FILTER (WHERE amount < 3)", "mean": "AVG (version)"},
			}
			r := newRig(t, c.schema+seeded, c.specs...).declare(revenue(), hourly)
			random := rand.New(rand.NewPCG(1, 2))
			for range 15 {
				batch := make([]string, 1+random.IntN(1+random.IntN(40)))
				for i := range batch {
					batch[i] = randomOrder(random, c.specs[0].Mode.Idempotent())
				}
				r.write(batch...)
			}
			r.db.Expect(`SELECT applied > 10 FROM kafka_offsets`, "t")
			r.expectRecounts(c.recounts)
		})
	}
}

func TestDeletesAreFollowedThroughForeignKeys(t *testing.T) {
	t.Parallel()
	const schema = `
		CREATE TABLE shops (id int PRIMARY KEY);
		CREATE TABLE buyers (id int PRIMARY KEY, shop int REFERENCES shops ON DELETE CASCADE);
		CREATE TABLE orders (id int PRIMARY KEY, country text, amount numeric(10,2), buyer int DEFAULT 0, shop int, parent int, %s);
		INSERT INTO shops SELECT generate_series(0, 3);
		INSERT INTO buyers SELECT n, n %% 4 FROM generate_series(0, 7) n;
		INSERT INTO orders SELECT n, 'c' || n %% 3, n, n %% 8, n %% 4, nullif(n / 2, 0) FROM generate_series(1, 40) n`
	const toBuyers = `FOREIGN KEY (buyer) REFERENCES buyers ON DELETE `
	for name, c := range map[string]struct {
		keys              string
		replica, recounts bool
		left              string
	}{
		"cascade":     {keys: toBuyers + `CASCADE`, left: "10|10"},
		"two paths":   {keys: toBuyers + `CASCADE, FOREIGN KEY (shop) REFERENCES shops ON DELETE CASCADE`, left: "10|10"},
		"set null":    {keys: toBuyers + `SET NULL`, left: "40|10"},
		"as replica":  {keys: toBuyers + `CASCADE`, replica: true, left: "40|40"},
		"set default": {keys: toBuyers + `SET DEFAULT`, recounts: true, left: "40|40"},
		"a cycle":     {keys: toBuyers + `CASCADE, FOREIGN KEY (parent) REFERENCES orders ON DELETE CASCADE`, recounts: true, left: "0|0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, fmt.Sprintf(schema, c.keys), table.Spec{Name: "shops", Mode: table.Upsert}).declare(revenue())
			r.Sink.Replica = c.replica
			r.write("-3")
			r.write("-1", "-2", "-9")
			r.db.Expect(`SELECT count(*), count(buyer) FROM orders`, c.left)
			r.expectRecounts(c.recounts)
		})
	}
}

func TestAHooksWritesAreCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, ordersTable, upsert).declare(revenue())
	r.Sink.Hook = func(ctx context.Context, tx txsink.Tx, _ []record.Record) error {
		_, err := tx.Exec(ctx, `UPDATE orders SET amount = amount + 1`)
		return err
	}
	r.write(`{"id":1,"country":"a","amount":1}`)
	r.db.Expect(`SELECT total FROM revenue`, "2.00")
}

func TestColumnsOfAnyTypeAreFollowed(t *testing.T) {
	t.Parallel()
	r := newRig(t, `
		CREATE TYPE mood AS ENUM ('sad', 'glad');
		CREATE DOMAIN price AS int CHECK (VALUE > -9);
		CREATE COLLATION "Backwards" FROM "C";
		CREATE TABLE "Odd" (id int PRIMARY KEY, sign mood, tags text[], doc jsonb, r price, took interval, ratio float8, "N" numeric,
			twice int GENERATED ALWAYS AS (r * 2) STORED, k0 varchar(9000) COLLATE "Backwards", big bigint)`,
		table.Spec{Name: `"Odd"`, Mode: table.Upsert})
	r.declare(table.Rollup{
		Name: `"By Mood"`, Of: `"Odd"`, Create: true, GroupBy: sql{`"Mood"`: "sign", "tags": "tags", "kind": "doc -> 'kind' /* ) */"},
		Columns: sql{
			"a": "sum(r)", "b": "avg(took)", "c": "sum(ratio)", "d": `sum("N")`, "e": "max(twice)", "f": "min(k0)", "g": "count(DISTINCT k0)",
			"h": "max(sign)", "i": "avg(big)", "j": "sum(big)", "k": "avg(ratio)", "l": `avg("N" / 3)`,
		},
	})
	long := rand.New(rand.NewPCG(1, 2)).Perm(1500)
	r.write(`{"id":1,"sign":"sad","tags":["a",null],"doc":{"kind":null},"r":1,"took":"1 day","ratio":1e15,"N":"NaN","k0":"`+fmt.Sprint(long)+`"}`,
		`{"id":2,"sign":"sad","tags":["a",null],"doc":{"kind":null},"r":2,"took":"01:00:00","ratio":0.25,"N":2,"k0":"b","big":-9223372036854775808}`,
		`{"id":3,"sign":"sad","tags":[],"doc":{}}`, `{"id":4}`)
	r.write(`{"id":1,"N":"Infinity","ratio":0.5}`, `{"id":2,"big":7}`)
	r.write(`{"id":1,"N":0.00001}`)
	r.write("-1", "-3")
	r.expectRecounts(false)
}

func TestGroupsAreInUTCAndTheTableIsNot(t *testing.T) {
	t.Parallel()
	db := postgres.New(t)
	db.Exec(ordersTable + `ALTER TABLE orders ADD zone text DEFAULT current_setting('TimeZone')`)
	config := db.Pool.Config()
	config.ConnConfig.RuntimeParams["timezone"] = "Asia/Kolkata"
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	r := newRigIn(t, db, upsert)
	r.Sink.Store.Pool = pool
	r.write(`{"id":1,"at":"2026-01-01T20:10:00Z"}`)
	r.declare(table.Rollup{
		Name: "daily", Of: "orders", Create: true, Where: "at >= '2026-01-01'", GroupBy: sql{"day": "at::date"}, Columns: sql{"n": "count(*)"},
	})
	r.write(`{"id":2,"at":"2026-01-01T23:00:00Z"}`, `{"id":3,"at":"2025-12-31T23:00:00Z"}`)
	db.Expect(`TABLE daily`, "2026-01-01|2")
	db.Expect(`SELECT DISTINCT zone FROM orders`, "Asia/Kolkata")
}

func TestARowThatAnotherWriterChangesMeanwhileIsTakenBackAsItBecame(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{
		"updated":  `UPDATE orders SET amount = 5 WHERE id = 1`,
		"deleted":  `DELETE FROM orders WHERE id = 1`,
		"inserted": `INSERT INTO orders VALUES (2, 'a', 5)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			total := table.Rollup{Name: "total", Of: "orders", Create: true, GroupBy: sql{"country": "country"}, Columns: sql{"n": "sum(amount)"}}
			r := newRig(t, ordersTable+`INSERT INTO orders VALUES (1, 'a', 1), (3, 'a', 1)`, upsert).declare(total)
			// It does what another worker's transaction would.
			other, err := r.db.Pool.Begin(t.Context())
			r.must(err)
			totals := r.db.Text(`SELECT relname FROM pg_class WHERE relname ~ '^lockstep_rollup_' AND relkind = 'r'`)
			_, err = other.Exec(t.Context(), statement+`; UPDATE `+totals+` SET (n, v0, n0) = (SELECT count(*), sum(amount), count(*) FROM orders)`)
			r.must(err)
			batch, done := r.batch(`{"id":1,"country":"a","amount":10}`, `{"id":2,"country":"a","amount":20}`), make(chan txsink.Report)
			go func() { done <- r.Writer.Commit(t.Context(), batch, func() error { return nil }) }()
			r.db.Await(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`, "1")
			r.must(other.Commit(t.Context()))
			<-done
			r.db.Expect(`TABLE total`, "a|31.00")
			r.expectRecounts(false)
		})
	}
}

func TestABatchReadsNoRowsButItsOwn(t *testing.T) {
	t.Parallel()
	spec := revenue()
	spec.GroupBy = sql{"country": "country", "pair": "id / 2"}
	r := newRig(t, ordersTable+`INSERT INTO orders SELECT n, CASE WHEN n % 4 < 2 THEN 'a' END, n % 2, n FROM generate_series(0, 9999) n`, upsert)
	r.declare(spec)
	// The counts are the connection's own, and only grow within a transaction.
	const counts = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relnamespace = 'public'::regnamespace`
	r.db.Exec(`CREATE TABLE reads (n bigint);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO reads ` + counts + `; RETURN NULL; END $$;
		CREATE TRIGGER first AFTER UPDATE ON kafka_offsets EXECUTE FUNCTION note();
		CREATE CONSTRAINT TRIGGER last AFTER UPDATE ON kafka_offsets INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
	// The largest of one group grows, and the smallest of another stays as it is.
	r.write(`{"id":1,"amount":7,"buyer":0}`, `{"id":2,"amount":0,"buyer":8}`, `{"id":10000,"amount":1,"buyer":1}`)
	r.db.Expect(`SELECT max(n) - min(n) BETWEEN 1 AND 200 FROM reads`, "t")
}
