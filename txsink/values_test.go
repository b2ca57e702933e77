package txsink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

const refused = "rejected"

// TestValuesInEveryMode takes awkward values alone and batched through each way of writing.
func TestValuesInEveryMode(t *testing.T) {
	t.Parallel()
	// Each column type has JSON values, and the text that each must be stored as, which is empty for NULL.
	columns := []struct {
		sqlType string
		pairs   []string
	}{
		{"text", []string{`"a\u0000b"`, refused, `"ok"`, "ok"}},
		{"jsonb", []string{
			`"\udc00"`, refused, `"\u0000"`, refused, `"\\u0000x"`, `"\\u0000x"`, `"\ud83d\ude00"`, `"😀"`,
			`{"n":9007199254740993}`, `{"n": 9007199254740993}`, `1e999999`, refused,
		}},
		{"bigint", []string{`9007199254740992`, "9007199254740992", `9007199254740993`, "9007199254740993", `18446744073709551615`, refused}},
		{"numeric", []string{`123456789012345678901234`, "123456789012345678901234", `1e999999`, refused}},
		{"int", []string{`1.5`, refused, `1.0`, "1", `1e3`, "1000", `"7"`, "7"}},
		{"uuid", []string{`"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"`, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
		{"inet", []string{`"10.0.0.1/8"`, "10.0.0.1/8", `"10.0.0"`, refused}},
		{"other.citext[]", []string{`["Ab"]`, "{Ab}"}},
		{"other.mood", []string{`"up"`, "up", `"sideways"`, refused}},
		{"other.mood[]", []string{`["up"]`, "{up}", `["sideways"]`, refused}},
		{"text[]", []string{`["x",null,"NULL","a,\"b\\"]`, `{x,NULL,"NULL","a,\"b\\"}`, `[]`, "{}", `null`, "", `[["p"],["q"]]`, "{{p},{q}}"}},
		{"bytea", []string{`"\\x00ff"`, `\x00ff`}},
		{"varchar(3)", []string{`"abcd"`, refused, `"abc"`, "abc"}},
		{"other.code", []string{`"abcd"`, refused, `"abc"`, "abc"}},
		{"tsvector", []string{`"'open"`, refused, `"b a"`, "'a' 'b'"}},
	}
	var definitions, names, records, want, letters []string
	input, last := map[string]string{"id": "int"}, map[string]table.Function{}
	for n, column := range columns {
		name := fmt.Sprint("c", n)
		definitions, names = append(definitions, name+" "+column.sqlType), append(names, name)
		input[name], last[name] = column.sqlType, table.Last
		for pair := range slices.Chunk(column.pairs, 2) {
			if pair[1] == refused {
				letters = append(letters, fmt.Sprint(len(records)))
			} else {
				want = append(want, fmt.Sprint(len(records), "|", pair[1]))
			}
			records = append(records, fmt.Sprintf(`{"id":%d,%q:%s}`, len(records), name, pair[0]))
		}
	}
	list := strings.Join(names, ", ")

	db := postgres.New(t)
	db.Exec(`CREATE SCHEMA other; CREATE EXTENSION citext SCHEMA other; CREATE TYPE other.mood AS ENUM ('up'); CREATE DOMAIN other.code AS varchar(3);
		CREATE TABLE t (id int PRIMARY KEY, touched bool DEFAULT true, ` + strings.Join(definitions, ", ") + `)`)
	for _, spec := range []table.Spec{
		{Mode: table.Insert},
		{Mode: table.Upsert},
		{Mode: table.Update, Columns: map[string]string{"touched": "true"}},
		{Mode: table.Aggregate, Aggregate: last},
		{Mode: table.SQL, Input: input, SQL: "INSERT INTO t (id, " + list + ") SELECT id, " + list + " FROM batch"},
	} {
		for _, size := range []int{1, len(records)} {
			db.Exec(`TRUNCATE t`)
			if spec.Mode == table.Update {
				db.Exec(`INSERT INTO t SELECT generate_series(0, 99), false`)
			}
			b := newBench(t, db, one(spec)...)
			for batch := range slices.Chunk(values(records...), size) {
				b.write(batch...)
			}
			if got := db.Rows(`SELECT id, concat(` + list + `) FROM t WHERE touched ORDER BY id`); !slices.Equal(got, want) {
				t.Errorf("%s in batches of %d: got %q, want %q", spec.Mode, size, got, want)
			}
			if got := db.Rows(`SELECT "offset" FROM kafka_dead_letters WHERE consumer_group = $1 ORDER BY 1`, b.Sink.Store.Group); !slices.Equal(got, letters) {
				t.Errorf("%s in batches of %d: rejected %q, want %q", spec.Mode, size, got, letters)
			}
		}
	}
}
