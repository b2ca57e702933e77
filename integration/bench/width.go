package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// widthWorkloads each push one thing to an extreme, to show whether Lockstep has
// a cliff there. Each has a ceiling of its own. With no JVM to warm up, a third of
// the records is enough.
func widthWorkloads(keys int64) []workload {
	all := []workload{
		partitionsWorkload("1-partition", 1), partitionsWorkload("256-partitions", 256),
		tinyWorkload(), articleWorkload("10KB", 10_000, 50), articleWorkload("1MB", 1_000_000, 5000),
		narrowWorkload(), wideWorkload(), deepWorkload(), manyTablesWorkload(), hotKeysWorkload(keys),
		beforeTriggerWorkload(), afterTriggerWorkload(), foreignKeyWorkload(), distantWorkload(), libraryWorkload(),
	}
	for i, w := range all {
		all[i].divisor = 3 * max(w.divisor, 1)
	}
	return all
}

// partitionsWorkload is append over another number of partitions.
func partitionsWorkload(name string, partitions int) workload {
	w := appendWorkload()
	plain := w.record
	w.name, w.partitions = name, partitions
	w.record = func(n int64, value []byte) broker.Record {
		r := plain(n, value)
		r.Partition = int32(n % int64(partitions))
		return r
	}
	return w
}

// manyTablesWorkload is append, with each order routed to one of 40 tables.
func manyTablesWorkload() workload {
	const tables = 40
	var schema strings.Builder
	for i := range tables {
		fmt.Fprintf(&schema, "CREATE TABLE orders_%d (%s, PRIMARY KEY (id));", i, orders.Columns)
	}
	rows := inserts(func(n int64, row rowFunc) {
		o := orders.New(n)
		row("orders_"+integer(o.UserID%tables), o.Cells()...)
	})
	return workload{
		name: "40-tables", schema: schema.String(),
		config: fmt.Sprintf(`tables: [{name_from: '"orders_" + string(value.user_id %% %d)', allow: 'orders_\d+'}]`, tables),
		record: appendWorkload().record, expected: rows.expected, ceiling: rows.copyCeiling,
	}
}

// hotKeysWorkload is upsert, with nine writes in ten going to a hundred ids.
func hotKeysWorkload(keys int64) workload {
	s := changes{keys: keys, hotPercent: 90}
	return workload{
		name: "hot-keys", schema: orders.Table, config: upsertConfig, record: s.record, expected: s.expected,
		ceiling: s.upsertCeiling,
	}
}

// triggerWorkload is append into a table with a row trigger, after which the
// tables hold the stored rows.
func triggerWorkload(when, body string, stored inserts) workload {
	w := appendWorkload()
	w.name, w.expected = when+"-trigger", stored.expected
	w.schema += fmt.Sprintf(`;
		CREATE FUNCTION on_order() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN NEW; END $$;
		CREATE TRIGGER on_order %s INSERT ON orders FOR EACH ROW EXECUTE FUNCTION on_order()`, body, when)
	return w
}

// beforeTriggerWorkload changes a column of each new row.
func beforeTriggerWorkload() workload {
	w := triggerWorkload("before", `NEW.country := lower(NEW.country)`, loweredOrderRows)
	w.divisor = 2
	return w
}

func loweredOrderRows(n int64, row rowFunc) {
	o := orders.New(n)
	o.Country = strings.ToLower(o.Country)
	row("orders", o.Cells()...)
}

// afterTriggerWorkload notes each new row in a second table.
func afterTriggerWorkload() workload {
	w := triggerWorkload("after", `INSERT INTO audit VALUES (NEW.id, NEW.status)`, func(n int64, row rowFunc) {
		orderRows(n, row)
		row("audit", integer(n), orders.New(n).Status)
	})
	w.schema += `; CREATE TABLE audit (order_id bigint, status text)`
	w.divisor = 5
	return w
}

// foreignKeyWorkload is transform, with each item referring to its order.
func foreignKeyWorkload() workload {
	w := transformWorkload()
	w.name, w.divisor = "foreign-key", 6
	w.schema += `; ALTER TABLE order_items ADD FOREIGN KEY (order_id) REFERENCES orders`
	return w
}

// distantWorkload is append with PostgreSQL 5 ms away.
func distantWorkload() workload {
	w := appendWorkload()
	w.name, w.delay = "5ms-away", 5*time.Millisecond
	return w
}

// libraryWorkload is append through a program with a typed handler, whose hook stores a row for each record.
func libraryWorkload() workload {
	rows := inserts(func(n int64, row rowFunc) {
		loweredOrderRows(n, row)
		row("receipts", integer(n%orders.Partitions), integer(n/orders.Partitions))
	})
	return workload{
		name: "library", schema: orders.Table + `; CREATE TABLE receipts (partition int, "offset" bigint)`,
		hook: "receipts", record: appendWorkload().record, expected: rows.expected, ceiling: rows.copyCeiling,
	}
}

// typedWorkload is append through a program with a typed handler, whose hook queues a job in each transaction.
func typedWorkload() workload {
	expected := func(count int64) contents {
		want := inserts(loweredOrderRows).expected(count)
		want.expectRow(`(SELECT sum((args->'orders')::bigint), sum((args->'ids')::bigint) FROM jobs)`, integer(count), integer(count*(count-1)/2))
		return want
	}
	return workload{
		name: "typed", schema: orders.Table + `; CREATE TABLE jobs (id bigserial PRIMARY KEY, args jsonb)`,
		hook: "job", record: appendWorkload().record, expected: expected,
	}
}
