package txsink_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

// A scenario is random tables, entries that write them, and records. All values
// are small integers, so that keys collide and constraints bite.
type scenario struct {
	tables  []*randomTable
	entries []*randomEntry
	records []randomRecord
}

// A randomTable has the columns k (its key), a, b, u (maybe unique), r (maybe a
// foreign key) and ver.
type randomTable struct {
	name, ddl string
	serial    bool
	// masksFailures is set if a bad record can be overwritten in its batch.
	masksFailures bool
}

// A failed insert that is overwritten takes its successor's place in a sequence.
func (t *randomTable) ranksKeepOrder() bool { return !t.masksFailures }

// A randomEntry reads its row from the record's field of its own name.
type randomEntry struct {
	field string
	table *randomTable
	spec  table.Spec
}

// A randomRecord is a tombstone, or a row for each of some entries.
type randomRecord struct {
	tombstone int
	rows      map[*randomEntry]randomRow
}

// A randomRow has each given column's SQL literal, which is also its JSON.
type randomRow map[string]string

var valueColumns = []string{"a", "b", "u", "r", "ver"}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newScenario(random *rand.Rand) *scenario {
	s := &scenario{}
	// Plain scenarios are where rows merge, so they must be common.
	hazard := pick(random, 0, 0.1, 0.2, 0.4)
	for n := range pick(random, 1, 1, 2, 2, 3) {
		s.tables = append(s.tables, newRandomTable(random, n, hazard))
	}
	for _, t := range s.tables {
		for n := range pick(random, 1, 1, 1, 2) {
			entry := newRandomEntry(random, fmt.Sprint("e", len(s.entries)), t)
			if n > 0 && random.IntN(2) == 0 {
				entry.spec = s.entries[len(s.entries)-1].spec
			}
			s.entries = append(s.entries, entry)
			t.masksFailures = t.masksFailures || entry.spec.Mode.Idempotent() && strings.Contains(t.ddl, "/* can fail */")
		}
	}
	if random.IntN(3) == 0 {
		random.Shuffle(len(s.entries), func(i, j int) { s.entries[i], s.entries[j] = s.entries[j], s.entries[i] })
	}

	keys, sparseness, badness := pick(random, 3, 8, 40), pick(random, 0, 0, 0.2, 0.6), pick(random, 0, 0.03, 0.1)
	together := pick(random, 0.1, 0.5, 1)
	for range 50 {
		record := randomRecord{rows: map[*randomEntry]randomRow{}}
		if random.IntN(8) == 0 {
			record.tombstone = 1 + random.IntN(keys)
			s.records = append(s.records, record)
			continue
		}
		chosen := pick(random, s.entries...)
		for _, entry := range s.entries {
			if entry == chosen || random.Float64() < together {
				record.rows[entry] = newRandomRow(random, keys, sparseness, badness)
			}
		}
		s.records = append(s.records, record)
	}
	return s
}

func newRandomRow(random *rand.Rand, keys int, sparseness, badness float64) randomRow {
	row := randomRow{"k": strconv.Itoa(1 + random.IntN(keys))}
	for _, column := range valueColumns {
		switch luck := random.Float64(); {
		case random.Float64() < sparseness:
		case luck < badness:
			row[column] = strconv.Itoa(-1 - random.IntN(9))
		case luck < 2*badness, column == "r" && luck > 0.6:
			row[column] = "null"
		case column == "u":
			row[column] = strconv.Itoa(1 + random.IntN(4*keys))
		default:
			row[column] = strconv.Itoa(1 + random.IntN(keys))
		}
	}
	return row
}

func newRandomTable(random *rand.Rand, n int, hazard float64) *randomTable {
	t := &randomTable{name: fmt.Sprint("t", n), serial: random.Float64() < hazard+0.1}
	maybe := func(chance float64, choices ...string) string {
		if random.Float64() < chance {
			return pick(random, choices...)
		}
		return ""
	}
	fails := func(constraint string) string {
		if constraint == "" {
			return ""
		}
		return constraint + " /* can fail */"
	}
	parent := fmt.Sprint("t", random.IntN(n+1))
	if n > 0 && random.IntN(3) > 0 {
		parent = fmt.Sprint("t", random.IntN(n))
	}
	reference := maybe(hazard*float64(2*n+1), " REFERENCES "+parent)
	if reference != "" {
		reference += pick(random, "", "", " ON DELETE CASCADE", " ON DELETE SET NULL", " DEFERRABLE INITIALLY DEFERRED")
	}
	t.ddl = fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY, a int%s%s, b %s%s%s, u int%s, r int%s, ver int%s%s);",
		t.name, pick(random, "int", "bigint", "int", "bigint", "int", "numeric"),
		maybe(0.4, " DEFAULT 7"), fails(maybe(hazard, " CHECK (a >= 0)", " CHECK (a <> b)", " CHECK (a < 12)")),
		pick(random, "int", "numeric(9,2)"), maybe(0.3, " DEFAULT 2"), fails(maybe(hazard+0.1, " NOT NULL")),
		fails(maybe(hazard, " UNIQUE", " UNIQUE", " UNIQUE DEFERRABLE", " UNIQUE DEFERRABLE INITIALLY DEFERRED")), fails(reference), maybe(0.2, " DEFAULT 3"),
		map[bool]string{true: pick(random, ", seq serial", ", seq int GENERATED ALWAYS AS IDENTITY")}[t.serial])
	if when := maybe(hazard, "BEFORE INSERT", "BEFORE UPDATE", "BEFORE UPDATE OF a", "AFTER INSERT OR UPDATE OR DELETE", "BEFORE INSERT OR UPDATE OR DELETE"); when != "" {
		t.ddl += fmt.Sprintf("CREATE TRIGGER watch %s ON %s FOR EACH ROW EXECUTE FUNCTION watch();", when, t.name)
	}
	return t
}

func newRandomEntry(random *rand.Rand, field string, t *randomTable) *randomEntry {
	spec := table.Spec{Mode: pick(random, table.Insert, table.Upsert, table.Upsert, table.Upsert, table.Update, table.Aggregate)}
	switch spec.Mode {
	case table.Insert:
		spec.OnConflict = pick(random, table.Reject, table.Ignore, table.SkipRecord)
		if strings.Contains(t.ddl, "UNIQUE DEFERRABLE") {
			spec.OnConflict = table.Reject // Postgres cannot pass over a conflict that it finds later.
		}
	case table.Aggregate:
		spec.OnMissing = pick(random, table.InsertRow, table.InsertRow, table.Skip, table.Reject)
		spec.Aggregate = map[string]table.Function{"a": table.Sum, "b": pick(random, table.Sum, table.Min, table.Max, table.Last), "ver": pick(random, table.Max, table.Last)}
	default:
		spec.Absent, spec.Version = pick(random, table.Keep, table.Keep, table.UseDefault), pick(random, "", "", "ver")
		spec.OnDelete = pick(random, table.OnDelete{Action: table.DeleteRow}, table.OnDelete{Action: table.DeleteRow},
			table.OnDelete{Action: table.Ignore}, table.OnDelete{Set: map[string]string{"a": "11"}})
		if spec.Mode == table.Update {
			spec.OnMissing = pick(random, table.Reject, table.Skip)
		}
	}
	return &randomEntry{field: field, table: t, spec: spec}
}

// The trigger sees the table, so notes whether later rows are there already.
const scenarioSetup = `
	DROP TABLE IF EXISTS t0, t1, t2, audit;
	CREATE TABLE audit (seq serial, what text);
	CREATE OR REPLACE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
	DECLARE seen text;
	BEGIN
		EXECUTE format('SELECT concat(count(*), ''/'', sum(b)) FROM %I', TG_TABLE_NAME) INTO seen;
		INSERT INTO audit (what) VALUES (concat_ws(' ', TG_TABLE_NAME, TG_OP, OLD.k, OLD.a, NEW.k, NEW.a, seen));
		IF NEW.ver < -5 THEN RAISE 'too old'; END IF;
		RETURN coalesce(NEW, OLD);
	END $$;`

func (s *scenario) create(db *postgres.DB) {
	sql := scenarioSetup
	for _, t := range s.tables {
		sql += t.ddl + fmt.Sprintf("INSERT INTO %s (k, a, b, u) VALUES (1, 1, 3, 1), (2, 2, 3, 2);", t.name)
	}
	db.Exec(sql)
}

func (s *scenario) specs() (specs []table.Spec) {
	for _, entry := range s.entries {
		spec := entry.spec
		spec.Name, spec.From, spec.Where = entry.table.name, "value."+entry.field, "has(value."+entry.field+")"
		specs = append(specs, spec)
	}
	return specs
}

func (s *scenario) messages() (messages []message) {
	for _, record := range s.records {
		if record.tombstone > 0 {
			messages = append(messages, message{key: strconv.Itoa(record.tombstone)})
			continue
		}
		var members []string
		for _, entry := range s.entries {
			if row := record.rows[entry]; row != nil {
				fields := []string{`"k":` + row["k"]}
				for _, column := range valueColumns {
					if literal, given := row[column]; given {
						fields = append(fields, fmt.Sprintf("%q:%s", column, literal))
					}
				}
				members = append(members, fmt.Sprintf("%q:{%s}", entry.field, strings.Join(fields, ",")))
			}
		}
		messages = append(messages, message{value: "{" + strings.Join(members, ",") + "}"})
	}
	return messages
}

// isOverwritten reports whether a record feeds one row, in a mode that
// overwrites, and a later record writes or deletes that row.
func (s *scenario) isOverwritten(offset string) bool {
	n, _ := strconv.Atoi(offset)
	for entry, row := range s.records[n].rows {
		return len(s.records[n].rows) == 1 && entry.spec.Mode.Idempotent() && slices.ContainsFunc(s.records[n+1:], func(later randomRecord) bool {
			for other, theirs := range later.rows {
				if other.table == entry.table && theirs["k"] == row["k"] {
					return true
				}
			}
			return strconv.Itoa(later.tombstone) == row["k"]
		})
	}
	return false
}

// mayAlsoBeSkipped reports whether a record has several rows for one table under
// skip_record. If one is bad and another a duplicate, either fate is right.
func (s *scenario) mayAlsoBeSkipped(offset string) bool {
	n, _ := strconv.Atoi(offset)
	seen := map[*randomTable]bool{}
	for entry := range s.records[n].rows {
		if entry.spec.OnConflict == table.SkipRecord {
			if seen[entry.table] {
				return true
			}
			seen[entry.table] = true
		}
	}
	return false
}

func (s *scenario) String() string {
	var text strings.Builder
	for _, t := range s.tables {
		fmt.Fprintln(&text, t.ddl)
	}
	for _, e := range s.entries {
		fmt.Fprintln(&text, e.field, e.table.name, e.spec.Mode, e.spec.OnConflict, e.spec.OnMissing, e.spec.Absent, e.spec.Version, e.spec.OnDelete, e.spec.Aggregate)
	}
	for offset, m := range s.messages() {
		fmt.Fprintln(&text, offset, m.key, m.value)
	}
	return text.String()
}
