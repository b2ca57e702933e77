//go:build long

package cdc

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// shopKeys is small, so that rows meet often.
const shopKeys = 12

// A shopTable has the columns id and n, and its own. In SQL, # stands for any key, and #table for one that the table has.
type shopTable struct{ name, columns, values, rest string }

var shopTables = []shopTable{
	{name: "countries"},
	{name: "customers", columns: `country int REFERENCES countries ON DELETE SET NULL ON UPDATE CASCADE, email text UNIQUE, "createdAt" timestamptz`,
		values: `#countries, 'mail' || # || #, now()`},
	{name: "addresses", columns: "customer int NOT NULL REFERENCES customers ON DELETE CASCADE ON UPDATE CASCADE", values: "#customers"},
	{name: "categories", columns: "parent int REFERENCES categories ON DELETE SET NULL", values: "#categories"},
	{name: "suppliers", columns: "country int REFERENCES countries", values: "#countries"},
	{name: "products", columns: "category int REFERENCES categories ON DELETE SET NULL, sku int UNIQUE DEFERRABLE, manual text",
		values: "#categories, # * 100 + #, (SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 150))"},
	{name: "prices", columns: "product int REFERENCES products ON DELETE CASCADE, amount numeric(10, 2)",
		values: "#products, random() * 100"},
	{name: "warehouses"},
	{name: "stock", columns: "product int REFERENCES products ON DELETE CASCADE, warehouse int REFERENCES warehouses ON DELETE CASCADE",
		values: "#products, #warehouses"},
	{name: "orders", columns: "customer int REFERENCES customers ON DELETE CASCADE ON UPDATE CASCADE", values: "#customers"},
	{name: "order_lines", columns: `"order" int REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, product int REFERENCES products ON DELETE SET NULL`,
		values: "#orders, #products"},
	{name: "payments", columns: `"order" int REFERENCES orders ON DELETE CASCADE, details jsonb`,
		values: "#orders, jsonb_build_object('k', #)"},
	{name: "refunds", columns: "payment int REFERENCES payments ON DELETE CASCADE", values: "#payments"},
	{name: "shipments", columns: `"order" int REFERENCES orders ON DELETE SET NULL`, values: "#orders"},
	{name: "reviews", columns: "product int REFERENCES products ON DELETE CASCADE, stars int, weight real, title text, old text",
		values: "#products, #, random(), 'title' || #, 'old'"},
	{name: `"Coupons"`},
	{name: "carts"},
	{name: "staff"},
	{name: "visits", rest: " PARTITION BY RANGE (id)"},
	{name: "audit"},
	{name: "hr.departments", columns: "head int", values: "#hr.staff"},
	{name: "hr.staff", columns: "department int REFERENCES hr.departments ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED",
		values: "#hr.departments"},
}

const shopRest = `
	ALTER TABLE hr.departments ADD FOREIGN KEY (head) REFERENCES hr.staff ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED;
	ALTER TABLE audit DROP CONSTRAINT audit_pkey, REPLICA IDENTITY FULL;
	CREATE TABLE visits_p1 PARTITION OF visits FOR VALUES FROM (MINVALUE) TO (6);
	CREATE TABLE visits_p2 PARTITION OF visits DEFAULT`

// Each change of reviews comes with what a new row then takes. The reader's query passes over the columns that they touch.
var shopChanges = []struct{ ddl, values string }{
	{"ADD tier text NOT NULL DEFAULT 'basic'", "#products, #, random(), 'title' || #, 'old', 'tier' || #"},
	{"ALTER stars TYPE bigint, ALTER n TYPE bigint", "#products, # + 5000000000, random(), 'title' || #, 'old'"},
	{"ALTER weight TYPE float8", "#products, #, random(), 'title' || #, 'old'"},
	{"DROP old", "#products, #, random(), 'title' || #"},
	{"RENAME title TO headline", "#products, #, random(), 'title' || #"},
}

// A shop is a source, and the states that it has had.
type shop struct {
	*source
	tables  []shopTable
	random  *rand.Rand
	history []string
}

func newShop(t *testing.T) *shop {
	s := &shop{source: newSource(t), tables: slices.Clone(shopTables), random: rand.New(rand.NewPCG(*seed, 1))}
	s.Exec(`CREATE SCHEMA hr; CREATE TABLE clock (id int PRIMARY KEY, n int); INSERT INTO clock VALUES (1, 0)`)
	s.topic("public.clock", 1)
	for _, table := range s.tables {
		s.Exec(fmt.Sprintf(`CREATE TABLE %s (%s)%s`, table.name, join("id int PRIMARY KEY, n int", table.columns), table.rest))
		topic := strings.Trim(table.name, `"`)
		if !strings.Contains(topic, ".") {
			topic = "public." + topic
		}
		s.topic(topic, 3)
	}
	s.Exec(shopRest)
	for range shopKeys {
		s.commit(len(s.tables), func(i int) string { return s.insert(s.tables[i]) })
	}
	s.Exec(`UPDATE hr.departments SET head = (SELECT max(id) FROM hr.staff WHERE department = departments.id)`)
	s.history = []string{s.Text(s.stateQuery())}
	return s
}

func join(first, rest string) string { return strings.TrimSuffix(first+", "+rest, ", ") }

// stateQuery digests every table in one statement.
func (s *shop) stateQuery() string {
	parts := []string{`(SELECT n::text FROM clock)`}
	for _, table := range s.tables {
		parts = append(parts, fmt.Sprintf(`(SELECT md5(string_agg(r, '' ORDER BY r COLLATE "C"))
			FROM (SELECT (to_jsonb(t) - '{tier,weight,old,title,headline}'::text[])::text FROM %s t) rows(r))`, table.name))
	}
	return "SELECT md5(ARRAY[" + strings.Join(parts, ", ") + "]::text)"
}

var anyKey = regexp.MustCompile(`#[\w.]*`)

func (s *shop) withKeys(sql string) string {
	return anyKey.ReplaceAllStringFunc(sql, func(match string) string {
		key := s.random.IntN(shopKeys)
		if match == "#" {
			return fmt.Sprint(key)
		}
		return fmt.Sprintf("(SELECT id FROM %s ORDER BY abs(id - %d), id LIMIT 1)", match[1:], key)
	})
}

func (s *shop) insert(t shopTable) string {
	return fmt.Sprintf("INSERT INTO %s VALUES (%s)", t.name, join("#, # % 3", t.values))
}

func (s *shop) change(int) string {
	t := s.tables[s.random.IntN(len(s.tables))]
	switch roll := s.random.IntN(100); {
	case roll < 45:
		return s.insert(t)
	case roll < 65:
		return "UPDATE " + t.name + " SET n = n + 1 WHERE id BETWEEN # AND #"
	case roll < 77:
		return "UPDATE " + t.name + " SET id = # WHERE id = #"
	case roll < 88:
		return "DELETE FROM " + t.name + " WHERE id = #"
	case roll < 91:
		return "UPDATE customers SET email = NULL WHERE id = #; UPDATE customers SET email = 'mail' || # WHERE id = #customers"
	case roll < 94:
		return "UPDATE products SET sku = (SELECT min(sku) + max(sku) FROM products) - sku"
	case roll < 99:
		return "UPDATE hr.departments SET head = #hr.staff WHERE id = #; UPDATE audit SET n = 0 WHERE ctid = (SELECT min(ctid) FROM audit)"
	}
	return "TRUNCATE carts"
}

// commit runs a transaction of some statements, without those that a constraint refuses.
func (s *shop) commit(count int, statement func(i int) string) {
	ctx, state := s.t.Context(), ""
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		script := fmt.Sprintf("PERFORM setseed(%f); UPDATE clock SET n = n + 1;", s.random.Float64())
		for i := range count {
			script += "BEGIN " + s.withKeys(statement(i)) + "; EXCEPTION WHEN integrity_constraint_violation THEN NULL; END;"
		}
		if _, err := tx.Exec(ctx, "DO $$ BEGIN "+script+" END $$"); err != nil {
			return err
		}
		return tx.QueryRow(ctx, s.stateQuery()).Scan(&state)
	})
	// A deferred foreign key refuses the whole transaction.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "23503" {
		must(s.t, err)
		s.history = append(s.history, state)
	}
}

func (s *shop) work(transactions int) []string {
	for range transactions {
		s.commit(1+s.random.IntN(12), s.change)
	}
	return s.history
}

func (s *shop) state() string { return s.history[len(s.history)-1] }

// expectEqual compares the source's columns of every table.
func (s *shop) expectEqual(m *mirror) {
	m.await(s.state())
	for _, table := range s.tables {
		columns := s.Text(`SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
			WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`, table.name)
		query := fmt.Sprintf(`SELECT %s FROM %s ORDER BY id, n`, columns, table.name)
		m.DB.Expect(query, s.Rows(query)...)
	}
}

func TestShopIsMirroredInWholeTransactions(t *testing.T) {
	s := newShop(t)
	s.capture(manualBlock(t, "properties"))
	s.flush()
	created, dumped, torn := newMirror(t, s.connector, true), newMirror(t, s.connector, true), newMirror(t, s.connector, false)
	must(t, daemon.Run(s.server.Command("pg_dump", "--schema-only", "--no-publications", "--file", s.server.DataDir+".sql", s.URL)))
	late := newMirror(t, s.connector, true)
	for _, m := range []*mirror{dumped, late} {
		must(t, daemon.Run(s.server.Command("psql", "--set", "ON_ERROR_STOP=1", "--file", s.server.DataDir+".sql", m.DB.URL)))
	}
	mirrors := []*mirror{created, dumped, torn}
	for _, m := range mirrors {
		m.restart()
	}
	for _, m := range mirrors {
		m.watch(s.stateQuery(), s.state())
	}
	torn.expectTorn(func() []string { return s.work(20) })

	for round := range 4 {
		s.work(40)
		if round == 0 || round == 2 {
			s.crash(func() { s.work(20) })
		}
		s.work(20)
		created.restart()
		dumped.restart()
	}
	s.expectEqual(dumped)
	dumped.expectWhole("tables from pg_dump", s.history)
	dumped.lockstep.Kill()
	// This one meets the snapshot, the transactions and their repeats all at once.
	late.Start("run", "--until", "latest").ExpectExit(0)
	late.DB.Expect(s.stateQuery(), s.state())
	if status := late.Start("status").ExpectExit(0).Stdout(); strings.Contains(status, "GAP") {
		t.Errorf("one snapshot is taken for a second:\n%s", status)
	}

	reviews := &s.tables[slices.IndexFunc(s.tables, func(t shopTable) bool { return t.name == "reviews" })]
	for i, change := range shopChanges {
		s.Exec("ALTER TABLE reviews " + change.ddl)
		reviews.values = change.values
		s.commit(8, func(int) string { return s.insert(*reviews) + "; DELETE FROM reviews WHERE id = #" })
		s.commit(1, func(int) string { return "UPDATE reviews SET n = n + 1 WHERE id = #reviews" })
		s.work(15)
		if i%2 == 1 {
			created.restart()
		}
	}
	created.followRename()
	s.crash(func() { s.work(20) })
	s.topic("public.wishes", 3)
	s.Exec(`CREATE TABLE wishes (id int PRIMARY KEY, n int); INSERT INTO wishes SELECT n, n FROM generate_series(1, 9) n`)
	s.work(20)
	s.expectEqual(created)
	created.DB.Expect(`SELECT count(*) FROM wishes`, "9")
	created.expectWhole("created tables", s.history)
	s.expectRepeats()
	if status := created.Start("status").ExpectExit(0).Stdout(); !strings.Contains(status, "public.reviews: the source has dropped old") {
		t.Errorf("the status does not tell of the dropped column:\n%s", status)
	}
	for _, m := range []*mirror{late, created} {
		if verify := m.Start("verify"); verify.Wait() != 0 {
			t.Errorf("the mirror is equal, and verify says:\n%s", verify.Stdout())
		}
	}
	t.Logf("records applied and skipped: %s", created.DB.Text(`SELECT sum(applied), sum(skipped) FROM kafka_offsets`))
}
