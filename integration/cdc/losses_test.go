//go:build long

package cdc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A loss is a row of the manual's tables of what Debezium does not carry.
type loss struct{ sqlType, value, mirrored, remedy string }

var lossRow = regexp.MustCompile("(?m)^\\| `([^`]+)`[^|]* \\| `([^`]+)` \\| `?([^`|]+)`? \\| (?:`([^`]+)` )?\\|$")

func losses(t *testing.T) (all []loss) {
	for _, cell := range lossRow.FindAllStringSubmatch(manual(t), -1) {
		all = append(all, loss{cell[1], cell[2], cell[3], cell[4]})
	}
	if len(all) == 0 {
		t.Fatal("the manual lists no losses")
	}
	return all
}

func TestLossesAreAsTheManualSays(t *testing.T) {
	all := losses(t)
	_, mirrored := carry(t, all, false)
	for i, l := range all {
		start, isStart := strings.CutSuffix(l.mirrored, "…")
		if got := mirrored[i]; got != l.mirrored && !(isStart && strings.HasPrefix(got, start)) {
			t.Errorf("%s %s became %.80s, want %s", l.sqlType, l.value, got, l.mirrored)
		}
	}
}

func TestRemediesOfTheManualWork(t *testing.T) {
	curable := slices.DeleteFunc(losses(t), func(l loss) bool { return l.remedy == "" })
	original, mirrored := carry(t, curable, true)
	for i, l := range curable {
		if mirrored[i] != original[i] {
			t.Errorf("under %s, %s %s became %.80s", l.remedy, l.sqlType, l.value, mirrored[i])
		}
	}
}

// carry mirrors each value in a table of its own, and returns its text on both sides.
func carry(t *testing.T, all []loss, remedied bool) (original, mirrored []string) {
	src := newSource(t)
	var settings []string
	for i, l := range all {
		src.add(fmt.Sprint("t", i), "id int PRIMARY KEY, n int, v "+l.sqlType, 1)
		if remedied && strings.Contains(l.remedy, "=") {
			settings = append(settings, l.remedy)
		} else if remedied {
			src.Exec(fmt.Sprintf(`ALTER TABLE t%d %s`, i, l.remedy))
		}
	}
	src.capture(strings.Join(settings, "\n"))
	env := src.target(t)
	for i, l := range all {
		env.DB.Exec(fmt.Sprintf(`CREATE TABLE t%d (id int PRIMARY KEY, n int, v %s)`, i, l.sqlType))
		src.Exec(fmt.Sprintf(`INSERT INTO t%d VALUES (1, 0, %s); UPDATE t%[1]d SET n = 1`, i, l.value))
	}
	src.flush()
	env.Drain(manualMirror(t) + "errors: {on_bad_record: dead_letter}")
	for i := range all {
		original = append(original, src.Text(fmt.Sprint(`SELECT v FROM t`, i)))
		mirrored = append(mirrored, env.DB.Text(fmt.Sprintf(`SELECT v::text FROM t%d WHERE n = 1
			UNION SELECT 'rejected' FROM kafka_dead_letters WHERE topic = $1`, i), src.topics[i].Name))
	}
	return original, mirrored
}

func TestGeometriesAndTimesAsStrings(t *testing.T) {
	const columns = `id int PRIMARY KEY, shape geometry, place geography, day date, at timestamp, at3 timestamp(3), zoned timestamptz`
	src := newSource(t)
	src.Exec(`CREATE EXTENSION postgis`)
	src.add("t", columns, 1)
	insert := func(first int) {
		src.Exec(`INSERT INTO t SELECT $1 + row_number() OVER (), shape::geometry, 'POINT(1 2)', at, at, at, at FROM (VALUES
			('POINT(1 2)', timestamp 'infinity'), ('SRID=3857;LINESTRING Z(0 0 1,1 1 2)', '-infinity'),
			('POLYGON EMPTY', '0044-03-15 12:00 BC'), (NULL, '12345-01-01')) v(shape, at)`, first)
	}
	insert(0)
	src.capture("time.precision.mode=isostring\ntable.exclude.list=public.spatial_ref_sys")
	insert(10)
	src.flush()
	env := src.target(t)
	env.DB.Exec(`CREATE EXTENSION postgis; CREATE TABLE t (` + columns + `)`)
	env.Drain(manualMirror(t))
	env.DB.Expect(`TABLE t ORDER BY id`, src.Rows(`TABLE t ORDER BY id`)...)
}
