package rollup_test

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/onepartition"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

func TestMain(m *testing.M) { postgres.Main(m) }

type sql = map[string]string

const ordersTable = `CREATE TABLE orders (id int PRIMARY KEY, country text, amount numeric(10,2), buyer int, at timestamptz, version int);`

var upsert = table.Spec{Name: "orders", Mode: table.Upsert}

// revenue has every function.
func revenue() table.Rollup {
	return table.Rollup{Name: "revenue", Of: "orders", Create: true, GroupBy: sql{"country": "country"}, Columns: sql{
		"orders": "count(*)", "priced": "count(amount)", "total": "sum(amount)", "mean": "avg(amount)",
		"smallest": "min(amount)", "largest": "max(amount)", "buyers": "count(distinct buyer)",
	}}
}

// A rig is a group of one partition, with roll-ups.
type rig struct {
	*onepartition.Rig
	t       *testing.T
	db      *postgres.DB
	log     strings.Builder
	rollups []table.Rollup
}

func newRig(t *testing.T, schema string, specs ...table.Spec) *rig {
	t.Helper()
	db := postgres.New(t)
	db.Exec(schema)
	return newRigIn(t, db, specs...)
}

func newRigIn(t *testing.T, db *postgres.DB, specs ...table.Spec) *rig {
	t.Helper()
	r := &rig{Rig: onepartition.New(t, db.Pool), t: t, db: db}
	r.must(r.Sink.Store.SetPipeline(t.Context(), offsetstore.Pipeline{Targets: []string{}}, map[string]offsetstore.Origin{}))
	r.Sink.Rollups = r.newKeeper()
	r.Writer = r.Sink.NewWriter()
	r.Map(nil, specs...)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) newKeeper() *rollup.Keeper {
	return rollup.NewKeeper(r.Sink.Store, slog.New(slog.NewTextHandler(&r.log, nil)))
}

// declare starts another instance, as it were, and so leaves the writer to find out.
func (r *rig) declare(rollups ...table.Rollup) *rig {
	r.t.Helper()
	r.must(r.newKeeper().Declare(r.t.Context(), rollups))
	r.rollups = rollups
	r.expectEqual()
	return r
}

// batch makes a record of each JSON object, and a tombstone of each text that begins with a minus and goes on with the key.
func (r *rig) batch(texts ...string) txsink.Batch {
	records := make([]record.Record, len(texts))
	for i, text := range texts {
		if key, deletes := strings.CutPrefix(text, "-"); deletes {
			records[i].Key = []byte(key)
		} else {
			records[i].Value = []byte(text)
		}
	}
	return r.Stage(records...)
}

// write commits a batch, after which each roll-up must be right.
func (r *rig) write(texts ...string) txsink.Report {
	r.t.Helper()
	report := r.Commit(r.batch(texts...))
	r.expectEqual()
	return report
}

func (r *rig) expectEqual() {
	r.t.Helper()
	for _, spec := range r.rollups {
		var names, values, keys []string
		for _, name := range slices.Sorted(maps.Keys(spec.GroupBy)) {
			names, values, keys = append(names, name), append(values, spec.GroupBy[name]), append(keys, fmt.Sprint(len(keys)+1))
		}
		for _, name := range slices.Sorted(maps.Keys(spec.Columns)) {
			names, values = append(names, name), append(values, spec.Columns[name])
		}
		query := "SELECT " + strings.Join(values, ", ") + " FROM " + spec.Of
		if spec.Where != "" {
			query += " WHERE " + spec.Where
		}
		order := strings.Join(keys, ", ")
		want := r.db.Rows(query + " GROUP BY " + order + " ORDER BY " + order)
		r.db.Expect("SELECT "+strings.Join(names, ", ")+" FROM "+spec.Name+" ORDER BY "+order, want...)
	}
}

// expectRecounts checks whether some transaction has had to read its whole table unforeseen.
func (r *rig) expectRecounts(want bool) {
	r.t.Helper()
	if got := strings.Contains(r.log.String(), "reads the whole table"); got != want {
		r.t.Errorf("recounted: %v, want %v; the log is:\n%s", got, want, &r.log)
	}
}
