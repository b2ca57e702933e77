package plan_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

const batchRecords = 20_000

type workload struct {
	name string
	spec table.Spec
	// keys is how many ids the records draw from. With 0 each has its own.
	keys int64
	// sparse leaves each field but the id absent half the time.
	sparse bool
	// columns, if set, are the only ones that the table has.
	columns []string
}

// BenchmarkPlan takes batches from rows to the bytes that Postgres is sent. An
// op is one batch.
func BenchmarkPlan(b *testing.B) {
	sums := map[string]table.Function{"qty": table.Sum, "amount": table.Sum}
	for _, w := range []workload{
		{name: "insert"},
		{name: "upsert", spec: table.Spec{Mode: table.Upsert}, keys: 1_000_000},
		{name: "upsert-hot", spec: table.Spec{Mode: table.Upsert}, keys: 100},
		{name: "upsert-sparse", spec: table.Spec{Mode: table.Upsert}, keys: 1_000_000, sparse: true},
		{name: "update", spec: table.Spec{Mode: table.Update}, keys: 1_000_000},
		{name: "aggregate", spec: table.Spec{Mode: table.Aggregate, Aggregate: sums}, keys: 200, columns: []string{"id", "status", "amount", "qty"}},
		{name: "sql", spec: table.Spec{Mode: table.SQL, SQL: `INSERT INTO orders SELECT * FROM batch`, Input: map[string]string{"id": "bigint"}}},
	} {
		b.Run(w.name, w.run)
	}
}

func (w workload) run(b *testing.B) {
	target := w.bind(b)
	rows := w.rows(b, target)
	planner := plan.New("lockstep_moved_rows")
	var encoder plan.Encoder
	var steps []*plan.Step
	b.ReportAllocs()
	for b.Loop() {
		planner.Begin([]*relation.Target{target}, plan.AtOnce)
		for i := range rows {
			planner.Add(i, rows[i:i+1])
		}
		steps = planner.Steps()
		for _, step := range steps {
			if step.Copy == "" {
				encoder.Params(step)
			} else if err := step.LendRows(discard); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(rows)), "ns/record")
	b.ReportMetric(float64(len(steps)), "statements")
}

type orderColumn struct {
	name, typeName string
	value          record.Value
}

func (w workload) chosen() []orderColumn {
	return slices.DeleteFunc(slices.Clone(orderColumns), func(c orderColumn) bool { return w.columns != nil && !slices.Contains(w.columns, c.name) })
}

// orderColumns are a table of orders, each column with a value for it.
var orderColumns = []orderColumn{
	{"id", "int8", record.Value{}},
	{"user_id", "int8", record.IntValue(734021)},
	{"status", "text", record.StringValue("paid")},
	{"country", "text", record.StringValue("BD")},
	{"amount", "numeric", record.NumberValue("512.07")},
	{"qty", "int4", record.IntValue(3)},
	{"paid", "bool", record.BoolValue(true)},
	{"created_at", "timestamptz", record.StringValue("2026-01-01T00:00:00.001Z")},
	{"note", "text", record.StringValue("ring twice gift wrap please call before noon")},
}

func (w workload) bind(b testing.TB) *relation.Target {
	orders := &relation.Table{
		OID: 1, Name: sqlname.Name{Schema: "public", Table: "orders"},
		Uniques: []relation.Unique{{Columns: []int{0}, Primary: true, Plain: true}},
	}
	for i, c := range w.chosen() {
		orders.Columns = append(orders.Columns, relation.Column{Name: c.name, NotNull: i == 0, Type: baseType(c.typeName)})
	}
	w.spec.Name = "orders"
	if err := w.spec.Resolve(table.Insert); err != nil {
		b.Fatal(err)
	}
	target, err := relation.Bind(&w.spec, orders)
	if err != nil {
		b.Fatal(err)
	}
	return target
}

func (w workload) rows(b testing.TB, target *relation.Target) []relation.Row {
	dice := rand.New(rand.NewPCG(0, 0))
	rows, columns := make([]relation.Row, batchRecords), w.chosen()
	for n := range rows {
		row := relation.Row{Target: target, Whole: true}
		for i, c := range columns {
			switch {
			case i == 0 && w.keys == 0:
				c.value = record.IntValue(int64(n%5000*4 + n/5000)) // As from four partitions.
			case i == 0:
				c.value = record.IntValue(dice.Int64N(w.keys))
			case w.sparse && dice.IntN(2) == 0:
				c.value, row.Whole = record.Value{}, false
			}
			var err error
			if row.Cells, err = target.Codecs[i].Append(row.Cells, &c.value); err != nil {
				b.Fatal(err)
			}
		}
		rows[n] = row
	}
	// A chunk's cells lie end to end.
	buffer := make([]byte, 0, 256*len(rows))
	for n := range rows {
		buffer = append(buffer, rows[n].Cells...)
		rows[n].Cells = buffer[len(buffer)-len(rows[n].Cells):]
	}
	return rows
}
