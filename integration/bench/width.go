package main

import (
	"strings"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// widthWorkloads each push one thing to an extreme, to show that Lockstep has no
// cliff there.
func widthWorkloads() []workload {
	return []workload{
		partitionsWorkload("1-partition", 1), partitionsWorkload("256-partitions", 256), distantWorkload(), libraryWorkload(),
	}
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

// distantWorkload is append with PostgreSQL 5 ms away.
func distantWorkload() workload {
	w := appendWorkload()
	w.name, w.delay = "5ms-away", 5*time.Millisecond
	return w
}

// libraryWorkload is append through a program with a Go transform and a hook.
func libraryWorkload() workload {
	return workload{
		name:    "library",
		schema:  orders.Table + `; CREATE TABLE receipts (partition int, "offset" bigint)`,
		program: "integration/bench/embedded",
		record:  appendWorkload().record,
		expected: func(count int64) contents {
			want := contents{}
			for n := range count {
				o := orders.New(n)
				o.Country = strings.ToLower(o.Country)
				want.expectRow("orders", o.Cells()...)
				want.expectRow("receipts", integer(n%orders.Partitions), integer(n/orders.Partitions))
			}
			return want
		},
	}
}
