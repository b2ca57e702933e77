package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// workload is a stream of records, the tables that it feeds, and what they hold
// afterwards.
type workload struct {
	name   string
	schema string
	config string // the YAML beyond the connections

	partitions int           // if not the orders' own number
	delay      time.Duration // added to each round trip to PostgreSQL
	hook       string        // if set, the program in embedded runs with this hook, in place of the command
	divisor    int64         // shortens the warm-up and the backlog, if the records are heavy

	// transactional spreads the records over the topics of a connector that reports its transactions.
	transactional bool

	// record returns record n, counted from 0, appending its value to a buffer.
	record func(n int64, value []byte) broker.Record
	// expected works out the tables after the first count records.
	expected func(count int64) contents
	// ceiling returns the statements that write a share of the records, with no Lockstep.
	ceiling func(columnTypes, share) script

	readingBound bool // PostgreSQL has next to nothing to do, so there is a limit and no ceiling

	backlogFactor int64 // lengthens a workload that is too quick to time
}

func standardWorkloads(keys int64) []workload {
	return []workload{
		appendWorkload(), mixedWorkload(), upsertWorkload(keys), wideUpsertWorkload(keys), aggregateWorkload(), sparseWorkload(keys),
		dirtyWorkload(), transformWorkload(), avroWorkload(), protobufWorkload(), debeziumWorkload(keys), connectWorkload(keys),
		transactionsWorkload(keys), typedWorkload(), rollupWorkload(keys), largeRollupWorkload(keys), triggerRollupWorkload(keys),
	}
}

func namesOf(workloads []workload) (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// inserts passes each row that record n becomes to a function, parents first.
type inserts func(n int64, row rowFunc)

// rowFunc takes a row's cells as PostgreSQL prints them.
type rowFunc func(table string, cells ...string)

func (rows inserts) expected(count int64) contents {
	want := contents{}
	for _, part := range onEachCore(func(core, cores int64) contents {
		part := contents{}
		expect := part.expectRow
		for n := core; n < count; n += cores {
			rows(n, expect)
		}
		return part
	}) {
		for table, d := range part {
			want.expectTable(table).add(*d)
		}
	}
	return want
}

// onEachCore does the shares of some work side by side.
func onEachCore[T any](share func(core, cores int64) T) []T {
	shares := make([]T, runtime.NumCPU())
	var group sync.WaitGroup
	for core := range shares {
		group.Go(func() { shares[core] = share(int64(core), int64(len(shares))) })
	}
	group.Wait()
	return shares
}

// chooseWorkloads reads a list of names, in which "standard" and "width" stand for those sets.
func chooseWorkloads(list string, keys int64) (chosen []workload, err error) {
	sets := map[string][]workload{"standard": standardWorkloads(keys), "width": widthWorkloads(keys)}
	all := slices.Concat(sets["standard"], sets["width"])
	for _, name := range splitList(list) {
		switch i := slices.Index(namesOf(all), name); {
		case sets[name] != nil:
			chosen = append(chosen, sets[name]...)
		case i >= 0:
			chosen = append(chosen, all[i])
		default:
			return nil, fmt.Errorf("-workloads: there is no %q; choose from standard, width, %s", name, strings.Join(namesOf(all), ", "))
		}
	}
	return chosen, nil
}

// keyed returns a record with an order's partition, and its id as the key.
func keyed(o orders.Order, value []byte) broker.Record {
	return broker.Record{Partition: o.Partition(), Key: strconv.AppendInt(nil, o.ID, 10), Value: value}
}

// appendWorkload inserts ascending ids.
func appendWorkload() workload {
	return workload{
		name:   "append",
		schema: orders.Table,
		config: `tables: [{name: orders}]`,
		record: func(n int64, value []byte) broker.Record {
			o := orders.New(n)
			return keyed(o, o.AppendJSON(value, orders.All))
		},
		expected: expectedOrders,
		ceiling:  inserts(orderRows).copyCeiling,
	}
}

// expectedOrders is worked out once for all the workloads that end with these rows.
var expectedOrders = remembered(inserts(orderRows).expected)

func orderRows(n int64, row rowFunc) { row("orders", orders.New(n).Cells()...) }

// dirtyWorkload is append with one bad record in 1,000: by turns, one that does
// not parse and one that fails a CHECK.
func dirtyWorkload() workload {
	// Within each thousand the bad one moves, so that every partition has some.
	bad := func(n int64) bool { return n%1000 == n/2000%1000 }
	return workload{
		name:   "dirty",
		schema: orders.Table + `; ALTER TABLE orders ADD CHECK (qty > 0)`,
		config: `tables: [{name: orders}]`,
		record: func(n int64, value []byte) broker.Record {
			o := orders.New(n)
			if bad(n) {
				o.Qty = 0
			}
			value = o.AppendJSON(value, orders.All)
			if bad(n) && n/1000%2 == 0 {
				value = value[:len(value)/4]
			}
			return keyed(o, value)
		},
		expected: inserts(func(n int64, row rowFunc) {
			if bad(n) {
				row(deadLetters, integer(n))
			} else {
				orderRows(n, row)
			}
		}).expected,
	}
}

// aggregateWorkload counts and sums orders by country and status.
func aggregateWorkload() workload {
	return workload{
		name:   "aggregate",
		schema: `CREATE TABLE totals (country text, status text, n bigint, amount numeric(18,2), PRIMARY KEY (country, status))`,
		config: `tables: [{name: totals, mode: aggregate, aggregate: {n: count, amount: sum}, unknown_fields: ignore}]`,
		record: appendWorkload().record,
		expected: func(count int64) contents {
			want := contents{}
			totalRows(count, want.expectRow)
			return want
		},
		ceiling: func(types columnTypes, s share) script {
			if s.core > 0 {
				return script{}
			}
			batch := &copyBatch{types: types, data: map[string][]byte{}}
			totalRows(s.produced, batch.add)
			return script{timed: []statement{batch.send}}
		},
		readingBound:  true,
		backlogFactor: 3,
	}
}

func totalRows(count int64, row rowFunc) {
	type group struct{ country, status string }
	type total struct{ n, cents int64 }
	totals := map[group]total{}
	for n := range count {
		o := orders.New(n)
		g := group{o.Country, o.Status}
		totals[g] = total{totals[g].n + 1, totals[g].cents + o.Cents}
	}
	for g, t := range totals {
		row("totals", g.country, g.status, integer(t.n), money(t.cents))
	}
}

func integer(n int64) string { return strconv.FormatInt(n, 10) }

func money(cents int64) string { return string(orders.AppendCents(nil, cents)) }
