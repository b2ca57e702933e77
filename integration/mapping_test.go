package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// recordOf reads `key => value`, or a value alone. NULL is a Kafka null.
func recordOf(line string) broker.Record {
	bytesOf := func(text string) []byte {
		if text == "NULL" {
			return nil
		}
		return []byte(text)
	}
	key, value, hasKey := strings.Cut(line, " => ")
	if !hasKey {
		return broker.Record{Value: bytesOf(line)}
	}
	return broker.Record{Key: bytesOf(key), Value: bytesOf(value)}
}

func recordsOf(lines ...string) []broker.Record {
	records := make([]broker.Record, len(lines))
	for i, line := range lines {
		records[i] = recordOf(line)
	}
	return records
}

// A mappingCase is records of one partition, and what they make of some tables.
type mappingCase struct {
	ddl, config string
	records     []broker.Record
	// want has the rows of each query.
	want map[string][]string
	// rejected has a part of each dead letter's reason, by its offset.
	rejected map[int]string
}

// run runs the case with the records in one batch, and each in a batch of its own.
func (c mappingCase) run(t *testing.T) {
	for name, batch := range map[string]string{"batched": "", "alone": "\nbatch: {max_records: 1}"} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			env.DB.Exec(c.ddl)
			env.Topic(1).Produce(c.records...)
			env.Drain(c.config + batch)
			for query, rows := range c.want {
				env.DB.Expect(query, rows...)
			}
			env.DB.Expect(`SELECT "offset", rejected FROM kafka_offsets`, fmt.Sprintf("%d|%d", len(c.records), len(c.rejected)))
			for offset, part := range c.rejected {
				reason := env.DB.Text(`SELECT reason FROM kafka_dead_letters WHERE "offset" = $1`, offset)
				if !strings.Contains(reason, part) {
					t.Errorf("the reason for offset %d is %q, without %q", offset, reason, part)
				}
			}
		})
	}
}

func TestTombstoneKeysAreExact(t *testing.T) {
	mappingCase{
		ddl:    `CREATE TABLE t (id bigint PRIMARY KEY, doc jsonb)`,
		config: `tables: [{name: t, mode: upsert}]`,
		records: recordsOf(
			`{"id":9007199254740992,"doc":{"n":9007199254740993}}`,
			`{"id":9007199254740993}`,
			`9007199254740993 => NULL`),
		want: map[string][]string{`TABLE t`: {`9007199254740992|{"n": 9007199254740993}`}},
	}.run(t)
}

func TestTombstoneKeysAreNotCut(t *testing.T) {
	for _, keyType := range []string{"varchar(3)", "code"} {
		t.Run(keyType, mappingCase{
			ddl: `CREATE DOMAIN code AS varchar(3);
				CREATE TABLE t (id ` + keyType + ` PRIMARY KEY, v text);
				INSERT INTO t VALUES ('abc', 'kept')`,
			config:   `tables: [{name: t, mode: upsert}]`,
			records:  recordsOf(`{"id":"abcd","v":"new"}`, `abcz => NULL`),
			want:     map[string][]string{`TABLE t`: {"abc|kept"}},
			rejected: map[int]string{0: "varchar(3)", 1: "varchar(3)"},
		}.run)
	}
}

func TestUnusedKeyIsNeverDecoded(t *testing.T) {
	mappingCase{
		ddl:     `CREATE TABLE t (id bigint PRIMARY KEY); CREATE TABLE l (id bigint)`,
		config:  `tables: [{name: t, mode: upsert}, {name: l}]`,
		records: recordsOf("\xff\x00 => {\"id\":1}"),
		want:    map[string][]string{`SELECT * FROM t, l`: {"1|1"}},
	}.run(t)
}

func TestOnlyATombstoneDeletes(t *testing.T) {
	mappingCase{
		ddl:      `CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)`,
		config:   `tables: [{name: t, mode: upsert}]`,
		records:  recordsOf(`1 => NULL`, `NULL => NULL`, `2 => `, `3 => null`),
		want:     map[string][]string{`TABLE t ORDER BY id`: {"2", "3"}},
		rejected: map[int]string{2: "zero bytes", 3: "not an object"},
	}.run(t)
}

func TestJSONKeyHoldsUntilItsFormatIsSet(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('a')`)
	env.Topic(1).Produce(recordOf(`{"id":"a"} => NULL`))
	const tables = `tables: [{name: t, mode: upsert}]`
	env.Run(tables, "--until", "latest").ExpectExit(3).AwaitLog("format.key")
	env.Drain("format: {key: json}\n" + tables)
	env.DB.Expect(`TABLE t`)
}

func TestFormsOfUnknownFields(t *testing.T) {
	for form, c := range map[string]mappingCase{
		"reject":       {want: map[string][]string{`TABLE t`: {"1|NULL"}}, rejected: map[int]string{1: `"userName"`}},
		"ignore":       {want: map[string][]string{`TABLE t ORDER BY id`: {"1|NULL", "2|NULL"}}},
		"{into: rest}": {want: map[string][]string{`TABLE t ORDER BY id`: {"1|NULL", `2|{"n": 1.50, "userName": "x"}`}}},
		"add_column":   {want: map[string][]string{`SELECT id, user_name, n, pg_typeof(n) FROM t ORDER BY id`: {"1|NULL|NULL|numeric", "2|x|1.50|numeric"}}},
	} {
		c.ddl = `CREATE TABLE t (id bigint, rest jsonb)`
		c.config = "errors: {store: record}\ntables: [{name: t, exclude: [secret], unknown_fields: " + form + "}]"
		c.records = recordsOf(`{"id":1,"secret":1}`, `{"id":2,"userName":"x","n":1.50}`)
		t.Run(form, c.run)
	}
}

func TestAddColumnKeepsToItsLimits(t *testing.T) {
	long := strings.Repeat("a", 63)
	var wide strings.Builder
	for i := range 1700 {
		fmt.Fprintf(&wide, `,"f%d":1`, i)
	}
	mappingCase{
		ddl:    `CREATE TABLE t (id bigint)`,
		config: `tables: [{name: t, unknown_fields: add_column}]`,
		records: recordsOf(
			`{"id":1,"`+long+`x":1,"`+long+`y":2}`,
			`{"id":2`+wide.String()+`}`,
			`{"id":"three","fresh":1}`,
			`{"id":4}`),
		want:     map[string][]string{`SELECT to_jsonb(t) FROM t`: {`{"id": 4}`}},
		rejected: map[int]string{0: "63 bytes", 1: "100 new fields", 2: "column id"},
	}.run(t)
}

func TestColumnAddedOutsideIsFilledAtOnce(t *testing.T) {
	for _, form := range []string{"reject", "ignore", "{into: rest}"} {
		t.Run(form, func(t *testing.T) {
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (id bigint, rest jsonb)`)
			topic := env.Topic(1)
			env.Run(`tables: [{name: t, unknown_fields: ` + form + `}]`)
			topic.Send(`{"id":1}`)
			env.DB.Await(`TABLE t`, "1|NULL")
			env.DB.Exec(`ALTER TABLE t ADD COLUMN w text`)
			topic.Send(`{"id":2,"w":"x"}`)
			env.DB.Await(`TABLE t ORDER BY id`, "1|NULL|NULL", "2|NULL|x")
		})
	}
}

func TestMixedEventsAreRouted(t *testing.T) {
	mappingCase{
		ddl: `CREATE TABLE orders (id bigint PRIMARY KEY);
			CREATE TABLE lines (order_id bigint REFERENCES orders ON DELETE CASCADE, line int, qty int CHECK (qty > 0), PRIMARY KEY (order_id, line));
			CREATE TABLE other (body jsonb)`,
		config: `
errors: {on_unmatched: reject}
tables:
  - {name: orders, mode: upsert, where: value.type == "order"}
  - {name: lines, mode: upsert, where: value.type == "order", each: value.items, columns: {order_id: value.id, line: index}, on_delete: ignore}
  - {name: other, otherwise: true, where: has(value.type), columns: {body: value}}`,
		records: recordsOf(
			`1 => {"type":"order","id":1,"items":[{"qty":1},{"qty":2}]}`,
			`2 => {"type":"order","id":2,"items":[{"qty":1},{"qty":0}]}`,
			`3 => {"type":"order","id":3,"items":[{"qty":3}]}`,
			`{"type":"ping"}`,
			`{"id":5}`,
			`3 => NULL`),
		want: map[string][]string{
			`TABLE orders`:              {"1"},
			`TABLE lines ORDER BY line`: {"1|0|1", "1|1|2"},
			`TABLE other`:               {`{"type": "ping"}`},
		},
		rejected: map[int]string{1: "lines_qty_check", 4: "on_unmatched"},
	}.run(t)
}

func TestUnmatchedRecordsMoveTheOffset(t *testing.T) {
	mappingCase{
		ddl:     `CREATE TABLE t (id bigint)`,
		config:  `tables: [{name: t, where: value.id > 5}]`,
		records: recordsOf(`{"id":1}`, `NULL => NULL`, `1 => NULL`),
		want:    map[string][]string{`TABLE t`: nil, `SELECT applied, skipped FROM kafka_offsets`: {"0|3"}},
	}.run(t)
}

func TestNameFromKeepsToItsSchema(t *testing.T) {
	env := harness.New(t)
	env.DB.Exec(`CREATE SCHEMA a; CREATE SCHEMA b;
		CREATE TABLE a.t (id bigint, other int); CREATE TABLE b.t (v text, id bigint);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = a, public', current_database()); END $$`)
	topic := broker.NewNamedTopic(t, env.Brokers, broker.UniqueName("srv")+".public.t", 1)
	env.Topics = []string{topic.Name}
	topic.Send(`{"id":1,"v":"x"}`, `{"id":2,"schema":"a"}`)
	env.Drain(`tables: [{name_from: 'coalesce(value.schema, "b") + "." + topic.split(".")[2]', allow: 'b\.\w+'}]`)
	env.DB.Expect(`TABLE b.t`, "x|1")
	env.DB.Expect(`TABLE a.t`)
	env.DB.Expect(`SELECT "offset" FROM public.kafka_dead_letters`, "1")
}

func TestMappingPage(t *testing.T) { runPage(t, "mapping.md") }
func TestModesPage(t *testing.T)   { runPage(t, "modes.md") }

// runPage runs each example of a page: its configuration, its records, and SQL that
// makes the tables and then queries them.
func runPage(t *testing.T, name string) {
	t.Parallel()
	page := shipped(t, "docs/"+name)
	const block = "([^`]*)\n```\n"
	examples := regexp.MustCompile("```yaml\n"+block+"```text\n"+block+"```sql\n"+block).FindAllStringSubmatch(page, -1)
	if fences := strings.Count(page, "```"); len(examples) == 0 || fences != 6*len(examples) {
		t.Fatalf("%d examples do not account for %d fences", len(examples), fences)
	}
	for i, example := range examples {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			ddl, queries, _ := strings.Cut(example[3], "\n\n")
			env := harness.New(t)
			env.DB.Exec(ddl)
			env.Topic(1).Produce(recordsOf(strings.Split(example[2], "\n")...)...)
			env.Drain(example[1])
			for _, check := range strings.Split("\n"+queries, "\nSELECT")[1:] {
				lines := strings.Split(check, "\n-- ")
				env.DB.Expect("SELECT"+lines[0], lines[1:]...)
			}
		})
	}
}

func TestARecordIsARepeatOnlyIfAllOfItsRowsAre(t *testing.T) {
	t.Parallel()
	mappingCase{
		ddl:    `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE l (items int)`,
		config: `tables: [{name: t, each: value, on_conflict: skip_record}, {name: l, fields: none, columns: {items: size(value)}}]`,
		records: recordsOf(
			`[{"id":1},{"id":2}]`, `[{"id":2},{"id":3}]`, `[{"id":2},{"id":1}]`, `[{"id":4},{"id":4}]`, `[{"id":1}]`, `[{"id":5}]`),
		want: map[string][]string{
			`TABLE t ORDER BY id`: {"1", "2", "5"}, `TABLE l ORDER BY items`: {"1", "2"}, `SELECT skipped FROM kafka_offsets`: {"2"},
		},
		rejected: map[int]string{1: "on_conflict: ignore", 3: "on_conflict: ignore"},
	}.run(t)
}
