package mapping_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

const (
	ordersTable = "orders(id int8 key, user_id int8, status text, country text, amount numeric, qty int4, paid bool, created_at timestamptz, note text)"
	order       = `{"id":1,"user_id":734021,"status":"paid","country":"BD","amount":512.07,"qty":3,"paid":true,` +
		`"created_at":"2026-01-01T00:00:00.001Z","note":"ring twice gift wrap please call before noon"}`
	shuffledOrder = `{"note":"ring twice gift wrap please call before noon","id":1,"userId":734021,"status":"paid","country":"BD",` +
		`"amount":512.07,"qty":3,"paid":true,"createdAt":"2026-01-01T00:00:00.001Z"}`
	nestedOrder = `{"id":1,"status":"paid","qty":3,"amount":512.07,"items":[{"sku":"a","qty":1},{"sku":"b","qty":2},{"sku":"c","qty":3}]}`
)

type workload struct {
	name, config string
	records      []input
	tables       []string
}

func workloads() []workload {
	orders := []string{ordersTable}
	return []workload{
		{"insert", `tables: [{name: orders}]`, []input{value(order)}, orders},
		{"upsert", `tables: [{name: orders, mode: upsert}]`, []input{value(order)}, orders},
		{"shuffled", `tables: [{name: orders}]`, []input{value(order), value(shuffledOrder)}, orders},
		{"null-field", `tables: [{name: orders, unknown_fields: add_column}]`, []input{value(`{"id":1,"later":null}`)}, orders},
		{"sparse", `tables: [{name: orders, mode: upsert}]`, []input{value(`{"id":1,"qty":3,"paid":true}`), value(`{"id":1,"status":"paid"}`)}, orders},
		{"update", `tables: [{name: orders, mode: update}]`, []input{value(order)}, orders},
		{"tombstone", `tables: [{name: orders, mode: upsert}]`, []input{tombstone("1")}, orders},
		{"aggregate", `tables: [{name: totals, mode: aggregate, aggregate: {n: count, amount: sum}}]`,
			[]input{value(order)}, []string{"totals(country text key, status text key, n int8, amount numeric)"}},
		{"each", `
tables:
  - {name: orders, where: value.status != "test", columns: {amount: value.amount * value.qty}}
  - {name: lines, each: value.items, columns: {order_id: value.id, line: index}}`,
			[]input{value(nestedOrder)}, []string{ordersTable, "lines(order_id int8, line int4, sku text, qty int4)"}},
		{"debezium", debezium + `tables: [{name_from: topic, allow: orders}]`, []input{change("u", "null", order).topic("orders")}, orders},
		{"debezium-full", debezium + `tables: [{name: orders}]`, []input{change("u", order, order)}, orders},
		{"debezium-delete", debezium + `tables: [{name: orders}]`, []input{change("d", `{"id":1,"user_id":null,"status":""}`, "null")}, orders},
	}
}

// fixedTables answers as quickly as the real Tables must.
type fixedTables struct {
	mapping.Tables
	targets [2]*relation.Target
}

func (f *fixedTables) Target(ctx context.Context, entry int, name sqlname.Name) (_ *relation.Target, err error) {
	if f.targets[entry] == nil {
		f.targets[entry], err = f.Tables.Target(ctx, entry, name)
	}
	return f.targets[entry], err
}

func (f *fixedTables) Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (_ *relation.Target, err error) {
	f.targets[entry], err = f.Tables.Follow(ctx, entry, name, change)
	return f.targets[entry], err
}

// next returns a function that maps the workload's next record.
func (w workload) next(t testing.TB) func() {
	r := newRig(t, w.config, w.tables...)
	ctx, tables, i := t.Context(), &fixedTables{Tables: r.catalog}, 0
	return func() {
		if i++; i == len(w.records) {
			i = 0
		}
		if rows, err := r.mapper.Map(ctx, &w.records[i].Record, tables); err != nil || len(rows) == 0 {
			t.Fatalf("%d rows, %#v", len(rows), err)
		}
	}
}

func BenchmarkMap(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			next := w.next(b)
			b.ReportAllocs()
			for b.Loop() {
				next()
			}
		})
	}
}

func TestMapDoesNotAllocate(t *testing.T) {
	for _, w := range workloads() {
		if allocations := testing.AllocsPerRun(1000, w.next(t)); allocations != 0 {
			t.Errorf("%s: %v allocations a record", w.name, allocations)
		}
	}
}

func TestEndlessNamesTakeBoundedMemory(t *testing.T) {
	r := newRig(t, `tables: [{name: t, unknown_fields: ignore}]`, keyed)
	heapAfter := func(first int) int64 {
		for i := range 2000 {
			r.expect(value(`{`+manyFields(fmt.Sprintf("field%dx", first+i), 50)+`}`), "t:")
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(0)
	if grown := heapAfter(2000) - before; grown > 512<<10 {
		t.Errorf("100,000 new names kept %d bytes", grown)
	}
	runtime.KeepAlive(r)
}
