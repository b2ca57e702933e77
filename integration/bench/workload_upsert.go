package main

import (
	"math/rand/v2"
	"strconv"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

const upsertConfig = `tables: [{name: orders, mode: upsert}]`

// changes is a stream of writes and deletes, to ids drawn evenly from keys.
type changes struct {
	keys          int64
	sparse        bool // each field but the id is absent half the time
	deletePercent uint64
	tombstones    bool   // the record after a delete is its tombstone
	hotPercent    uint64 // of the changes go to only hotKeys of the ids
	// transactional sends the even changes to the even ids, which are in one table, and the odd ones to another.
	transactional bool
}

const hotKeys = 100

// change writes some fields of order n to the row id, or deletes that row.
type change struct {
	n, id     int64
	fields    orders.Fields
	deleted   bool
	tombstone bool // it repeats the delete before it
}

func (s changes) at(n int64) change {
	if !s.tombstones {
		return s.draw(n, s.deletePercent)
	}
	// Only the first of each two may delete, which leaves the second for its tombstone.
	first := s.draw(n-n%2, 2*s.deletePercent)
	switch {
	case n == first.n:
		return first
	case first.deleted:
		return change{n: n, id: first.id, deleted: true, tombstone: true}
	default:
		return s.draw(n, 0)
	}
}

func (s changes) draw(n int64, deletePercent uint64) change {
	var dice rand.PCG
	dice.Seed(uint64(n), 1)
	c := change{n: n, id: int64(dice.Uint64() % uint64(s.keys)), fields: orders.All, deleted: dice.Uint64()%100 < deletePercent}
	if s.transactional {
		c.id = c.id&^1 | n&1
	}
	if s.sparse {
		c.fields = orders.Fields(dice.Uint64())
	}
	if dice.Uint64()%100 < s.hotPercent {
		c.id = c.id % hotKeys * (s.keys/hotKeys + 1) % s.keys // spread over the range, and the partitions
	}
	return c
}

func (c change) order() orders.Order {
	o := orders.New(c.n)
	o.ID = c.id
	return o
}

// record returns change n as plain JSON, or as a tombstone.
func (s changes) record(n int64, value []byte) broker.Record {
	c := s.at(n)
	o := c.order()
	if c.deleted {
		return keyed(o, nil)
	}
	return keyed(o, o.AppendJSON(value, c.fields))
}

// expected replays the changes backwards: a cell comes from the last change that
// has its field, unless a delete came after that.
func (s changes) expected(count int64) contents {
	want := contents{}
	want.expectTable("orders")
	settled := make([]orders.Fields, s.keys)
	unfinished := map[int64][]string{} // the rows that an earlier change may add to
	for n := count - 1; n >= 0; n-- {
		c := s.at(n)
		if c.deleted || settled[c.id] == orders.All {
			settled[c.id] = orders.All
			continue
		}
		cells, later := c.order().Cells(), unfinished[c.id]
		for i := range cells[1:] {
			switch field := orders.Fields(1) << i; {
			case settled[c.id]&field != 0:
				cells[1+i] = later[1+i]
			case c.fields&field == 0:
				cells[1+i] = null
			}
		}
		settled[c.id] |= c.fields
		if settled[c.id] == orders.All {
			delete(unfinished, c.id)
			want.expectRow("orders", cells...)
		} else {
			unfinished[c.id] = cells
		}
	}
	for _, cells := range unfinished {
		want.expectRow("orders", cells...)
	}
	return want
}

// upsertWorkload overwrites whole rows.
func upsertWorkload(keys int64) workload {
	s := changes{keys: keys}
	return workload{
		name: "upsert", schema: orders.Table, config: upsertConfig, record: s.record, expected: s.expected,
		ceiling: s.upsertCeiling,
	}
}

// wideUpsertWorkload draws from 20 times as many ids, so that merging gains little.
func wideUpsertWorkload(keys int64) workload {
	s := changes{keys: 20 * keys}
	return workload{name: "upsert-wide", schema: orders.Table, config: upsertConfig, record: s.record, expected: s.expected, ceiling: s.upsertCeiling}
}

// sparseWorkload is upsert with absent fields, and 5% tombstones.
func sparseWorkload(keys int64) workload {
	s := changes{keys: keys, sparse: true, deletePercent: 5}
	return workload{
		name: "sparse", schema: orders.Table, config: upsertConfig, record: s.record, expected: s.expected,
		ceiling: s.upsertCeiling,
	}
}

// debeziumWorkload is upsert in Debezium's JSON envelope, with no schemas, and
// 10% deletes.
func debeziumWorkload(keys int64) workload {
	s := changes{keys: keys, deletePercent: 10}
	return workload{
		name: "debezium", schema: orders.Table, config: "format: {envelope: debezium}\n" + upsertConfig,
		record: s.debeziumRecord, expected: s.expected, ceiling: s.upsertCeiling,
	}
}

func (s changes) debeziumRecord(n int64, b []byte) broker.Record {
	c := s.at(n)
	o := c.order()
	if c.deleted {
		b = append(o.AppendJSON(append(b, `{"before":`...), 0), `,"after":null,"op":"d"`...)
	} else {
		b = append(o.AppendJSON(append(b, `{"before":null,"after":`...), orders.All), `,"op":"u"`...)
	}
	millis := o.CreatedAt.UnixMilli()
	b = append(b, `,"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","snapshot":"false",`...)
	r := broker.Record{Partition: o.Partition(), Key: o.AppendJSON(nil, 0)}
	if s.transactional {
		r.Partition, b = r.Partition/2, appendPlaceInTransaction(b, n)
	} else {
		b = strconv.AppendInt(append(b, `"db":"shop","schema":"public","table":"orders","txId":`...), 1000+n, 10)
		b = strconv.AppendInt(append(b, `,"lsn":`...), lsnOf(n), 10)
		b = append(strconv.AppendInt(append(b, `,"ts_ms":`...), millis, 10), `},"transaction":null`...)
	}
	r.Value = append(strconv.AppendInt(append(b, `,"ts_ms":`...), millis+50, 10), '}')
	return r
}

func lsnOf(change int64) int64 { return 24_000_000 + change*256 }
