package types_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the random values")
	samples = flag.Int("samples", 60, "how many values of each type are inserted; other modes write fewer")
)

// sessions have the settings by which Postgres reads times.
var sessions = map[string]map[string]string{
	"UTC":         {"timezone": "UTC"},
	"Los Angeles": {"timezone": "America/Los_Angeles", "datestyle": "SQL, DMY", "intervalstyle": "sql_standard"},
	"Kolkata":     {"timezone": "Asia/Kolkata", "datestyle": "German", "intervalstyle": "iso_8601"},
}

// holdsTimes matches the types that are worth trying in every session.
var holdsTimes = regexp.MustCompile(`time|date|interval|stamps|visit|^ts.*range`)

// reference inserts each literal that Postgres takes into want.
const reference = `
CREATE FUNCTION fill_want(literals text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1 .. cardinality(literals) LOOP
		BEGIN
			EXECUTE format('INSERT INTO want VALUES (%s, %L)', i - 1, literals[i]);
		EXCEPTION WHEN data_exception OR check_violation OR syntax_error THEN
		END;
	END LOOP;
END $$`

// A path is one way for a value to reach the column v of got.
type path struct {
	name string
	spec table.Spec
	// seeded selects the ids that have a row beforehand.
	seeded string
	// sparse leaves another column out of every other row.
	sparse bool
}

func paths(column string) []path {
	return []path{
		{name: "insert", seeded: "false"},
		{name: "upsert", spec: table.Spec{Mode: table.Upsert}, seeded: "id % 2 = 0"},
		{name: "sparse upsert", spec: table.Spec{Mode: table.Upsert}, seeded: "id % 3 = 0", sparse: true},
		{name: "update", spec: table.Spec{Mode: table.Update}, seeded: "true"},
		{name: "aggregate", spec: table.Spec{Mode: table.Aggregate, Aggregate: map[string]table.Function{"v": table.Last, "n": table.Sum}}, seeded: "id % 2 = 0"},
		{name: "sql", seeded: "false", spec: table.Spec{
			Mode: table.SQL, Input: map[string]string{"id": "int", "v": column}, SQL: "INSERT INTO got (id, v) SELECT id, v FROM batch",
		}},
	}
}

func TestStoredValuesAreThoseOfAnInsertInUTC(t *testing.T) {
	for i, name := range slices.Sorted(maps.Keys(sessions)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := postgres.New(t)
			db.Exec(customTypes + reference)
			rig := newRig(t, db, sessions[name])
			for j, column := range slices.Sorted(maps.Keys(columns)) {
				random := rand.New(rand.NewPCG(*seed, uint64(i<<16|j)))
				if i == 0 || holdsTimes.MatchString(column) {
					t.Run(column, func(t *testing.T) { checkColumn(t, postgres.Connect(t, db.URL), rig, column, random) })
				}
			}
		})
	}
}

func checkColumn(t *testing.T, db *postgres.DB, rig *rig, column string, random *rand.Rand) {
	values, literals := make([]record.Value, *samples), make([]string, *samples)
	for i := range values {
		s := columns[column](random)
		values[i], literals[i] = s.value, s.literal
	}
	db.Exec(fmt.Sprintf(`DROP TABLE IF EXISTS want, got; CREATE TABLE want (id int, v %s); CREATE TABLE got (id int PRIMARY KEY, v %[1]s, n int DEFAULT 1)`, column))
	db.Exec(`SELECT fill_want($1)`, literals)
	want := stored(db, "want")
	if len(want) < len(values)/8 {
		t.Fatalf("Postgres takes only %d of %d values, which shows too little", len(want), len(values))
	}

	for _, p := range paths(column) {
		count := len(values)
		if p.spec.Mode != "" {
			count /= 5
		}
		db.Exec(fmt.Sprintf(`DELETE FROM got; INSERT INTO got (id) SELECT id FROM generate_series(0, %d) id WHERE %s`, count-1, p.seeded))
		p.write(t, rig, values[:count])
		got := stored(db, "got")
		for id, value := range values[:count] {
			if key := fmt.Sprint(id); got[key] != want[key] {
				t.Errorf("%s of %s: stored %q; of %q Postgres makes %q", p.name, valuetext.AppendJSON(nil, value), got[key], literals[id], want[key])
			}
		}
		if t.Failed() {
			return
		}
	}
	checkOrder(t, db, rig.target, values)
}

// checkOrder holds what the type says of two cells against how Postgres ranks
// their values in want.
func checkOrder(t *testing.T, db *postgres.DB, target *relation.Target, values []record.Value) {
	v := target.Table.Column("v")
	typ := target.Table.Columns[v].Type
	if typ.Equality() == "" && !typ.Summable() {
		return
	}
	var last relation.Cell
	var lastID int
	for _, row := range db.Rows(`SELECT id, coalesce(v = lag(v) OVER (ORDER BY v, id), false)::text
		FROM (SELECT id, v::` + typ.SQL + ` FROM want) w ORDER BY v, id`) {
		var id int
		var equal bool
		_, err := fmt.Sscanf(row, "%d|%t", &id, &equal)
		must(t, err)
		cell, err := target.Codecs[v].Append(nil, &values[id])
		must(t, err)
		if last != nil {
			order, ordered := typ.Compare(last, cell)
			if ordered && (order > 0 || equal != (order == 0)) || typ.Equality() != "" && equal != bytes.Equal(last, cell) {
				t.Errorf("%+v sorts up to %+v (equal: %t), but their cells are %x and %x, in order %d", values[lastID], values[id], equal, last, cell, order)
			}
		}
		last, lastID = cell, id
	}
}

// write sends the first values alone, and the rest as one batch.
func (p path) write(t *testing.T, rig *rig, values []record.Value) {
	const alone = 2
	p.spec.Name = "got"
	rig.bind(t, p.spec)
	objects := make([]record.Value, len(values))
	for id, value := range values {
		objects[id] = record.ObjectValue(record.IntValue(int64(id)).Named("id"), value.Named("v"))
		if !p.sparse || id%2 == 0 {
			objects[id].Items = append(objects[id].Items, record.IntValue(2).Named("n"))
		}
	}
	for _, object := range objects[:alone] {
		rig.write(t, object)
	}
	rig.write(t, objects[alone:]...)
}

// stored returns the text of each v by its id, in brackets so that none is empty.
func stored(db *postgres.DB, name string) map[string]string {
	texts := map[string]string{}
	for _, row := range db.Rows(`SELECT id, v FROM ` + name + ` WHERE num_nonnulls(v) = 1`) {
		id, text, _ := strings.Cut(row, "|")
		texts[id] = "<" + text + ">"
	}
	return texts
}
