package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/list"
)

// A recipeTest is the part of a test file that the recipes use.
type recipeTest struct {
	Name, Setup string
	Records     []struct {
		Key, Value *string
		Timestamp  time.Time
	}
	Expect []struct {
		Query string
		Rows  [][]string
	}
	DeadLetters []string `yaml:"dead_letters"`
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	var file struct{ Tests []yaml.Node }
	if err := yaml.Unmarshal([]byte(shipped(t, "docs/recipes_test.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	sections := strings.Split(shipped(t, "docs/recipes.md"), "\n## ")[1:]
	if len(sections) != len(file.Tests) {
		t.Fatalf("%d recipes have %d tests", len(sections), len(file.Tests))
	}
	for i, section := range sections {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			var test recipeTest
			if err := file.Tests[i].Decode(&test); err != nil || test.Name != title {
				t.Fatalf("its test is %q: %v", test.Name, err)
			}
			blocks := list.Map(fencedExample.FindAllStringSubmatch(section, -1), func(match []string) string { return match[3] })
			env := harness.New(t)
			topic := env.Topic(1, "retention.ms=-1")
			env.DB.Exec(forInstalledPartman(t, env, blocks[0]))
			alone, err := yaml.Marshal(map[string][]yaml.Node{"tests": file.Tests[i : i+1]})
			if err != nil {
				t.Fatal(err)
			}
			env.Command(blocks[1], "test", env.WriteFile("recipe_test.yaml", string(alone))).ExpectExit(0)

			test.runAsOneBatch(env, topic, blocks[1])
			if len(blocks) > 2 {
				recipeJobs[title](env, topic, blocks[1], blocks[2])
			}
		})
	}
}

func forInstalledPartman(t *testing.T, env *harness.Env, ddl string) string {
	if !strings.Contains(ddl, "pg_partman") {
		return ddl
	}
	version := env.DB.Rows(`SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'`)
	if len(version) == 0 {
		t.Fatal("PostgreSQL lacks pg_partman: install the package postgresql-N-partman, where N is its version")
	}
	if strings.HasPrefix(version[0], "4.") {
		return ddl
	}
	return strings.Replace(ddl, ", p_type => 'native'", "", 1)
}

// runAsOneBatch checks through Kafka what `lockstep test` checks record by record.
func (test recipeTest) runAsOneBatch(env *harness.Env, topic *broker.Topic, config string) {
	bytesOf := func(text *string) []byte {
		if text == nil {
			return nil
		}
		return []byte(*text)
	}
	var records []broker.Record
	for _, r := range test.Records {
		records = append(records, broker.Record{Key: bytesOf(r.Key), Value: bytesOf(r.Value), Timestamp: r.Timestamp})
	}
	env.DB.Exec(test.Setup)
	topic.Produce(records...)
	env.Drain(config)
	for _, expect := range test.Expect {
		env.DB.Expect(expect.Query, list.Map(expect.Rows, func(row []string) string { return strings.Join(row, "|") })...)
	}
	env.DB.Expect(`SELECT code FROM kafka_dead_letters ORDER BY "offset"`, test.DeadLetters...)
}

// recipeJobs checks the statement that a recipe runs beside Lockstep.
var recipeJobs = map[string]func(env *harness.Env, topic *broker.Topic, config, job string){
	"Dropping repeats": func(env *harness.Env, topic *broker.Topic, config, job string) {
		env.DB.Exec(`UPDATE seen SET at = at - interval '8 days' WHERE id = 'a'`)
		env.DB.Exec(job)
		topic.Send(`{"id":"a","amount":1}`, `{"id":"b","amount":1}`)
		env.Drain(config)
		env.DB.Expect(`TABLE payments ORDER BY 1, 2`, "a|1", "a|5", "b|7")
	},
	"Daily partitions and retention": func(env *harness.Env, topic *broker.Topic, config, job string) {
		old := time.Now().AddDate(0, 0, -40)
		env.DB.Exec(`SELECT create_partition_time('public.events', ARRAY[date_trunc('day', $1::timestamptz)])`, old)
		service := env.Run(config)
		topic.Produce(broker.Record{Value: []byte(`{"id":2}`), Timestamp: old})
		topic.Send(`{"id":3}`)
		env.DB.Await(`SELECT count(*), count(DISTINCT tableoid) FROM events`, "3|3")
		env.DB.Exec(job)
		topic.Send(`{"id":4}`)
		env.DB.Await(`SELECT id FROM events ORDER BY id`, "1", "3", "4")
		service.Term()
	},
	"An outbox": func(env *harness.Env, _ *broker.Topic, _, job string) {
		taken := fmt.Sprintf(`WITH taken AS (%s) SELECT payload FROM taken`, strings.TrimRight(job, ";\n"))
		env.DB.Expect(taken, `{"id": 1, "status": "paid"}`)
		env.DB.Expect(taken)
	},
}

func TestEquivalentsOfConnectsTransforms(t *testing.T) {
	t.Parallel()
	const id = `{value: {id: 1}}`
	cases := map[string]struct{ columns, records, rows string }{
		"InsertField":              {`id int, source text, kafka_offset int`, id, `[1, web, 0]`},
		"ReplaceField, to rename":  {`customer text`, `{value: {user: ada}}`, `[ada]`},
		"ReplaceField, to exclude": {`id int, card text`, `{value: {id: 1, card: "4111"}}`, `[1, null]`},
		"ReplaceField, to include": {`id int, "user" text, card text`, `{value: {id: 1, user: ada, card: "4111", x: 1}}`, `[1, ada, null]`},
		"MaskField":                {`card text`, `{value: {card: "41112222"}}`, `["****2222"]`},
		"Cast":                     {`id int, amount int`, `{value: {id: "1", amount: 2.7}}`, `[1, 2]`},

		"TimestampConverter, from a number": {`at timestamptz`, `{value: {at: 86400000}}`, `["1970-01-02 00:00Z"]`},
		"TimestampConverter, from text":     {`at timestamptz`, `{value: {at: 01/02/2026}}`, `["2026-02-01 00:00Z"]`},

		"Flatten":       {`id int, user_name text`, `{value: {id: 1, user: {name: ada}}}`, `[1, ada]`},
		"ExtractField":  {`name text`, `{value: {id: 1, user: {name: ada}}}`, `[ada]`},
		"HoistField":    {`body text`, `{value: '"hello"'}`, `[hello]`},
		"ValueToKey":    {`id int, "user" text UNIQUE`, `{key: a, value: {id: 1, user: ada}}, {key: b, value: {id: 2, user: ada}}`, `[2, ada]`},
		"HeaderToValue": {`id int, trace text`, `{value: {id: 1}, headers: {trace-id: abc}}`, `[1, abc]`},

		"Filter":                      {`id int`, id + `, {value: {id: 2}}`, `[2]`},
		"Filter by HasHeaderKey":      {`id int`, id + `, {value: {id: 2}, headers: {trace-id: abc}}`, `[1]`},
		"Filter by TopicNameMatches":  {`id int`, `{topic: shop.orders, value: {id: 1}}, {topic: test, value: {id: 2}}`, `[1]`},
		"Filter by RecordIsTombstone": {`id int PRIMARY KEY`, `{key: "1", value: {id: 1}}, {key: "1", value: null}`, `[1]`},

		"RegexRouter, ByLogicalTableRouter": {`id int`, id, `[1]`},
		"TimestampRouter":                   {`id int`, `{value: {id: 1}, timestamp: 2026-03-01T00:00:00Z}`, `[1]`},
		"ExtractTopic, ContentBasedRouter":  {`id int`, `{value: {id: 1, type: orders}}`, `[1]`},
		"EventRouter": {
			`id int`, `{value: {aggregatetype: order, payload: '{"id":1}'}}, {value: {aggregatetype: user, payload: '{"id":2}'}}`, `[1]`,
		},
	}
	_, section, _ := strings.Cut(shipped(t, "docs/moving-in.md"), "\n## Connect's transforms\n")
	rows := regexp.MustCompile("(?m)^\\| (`.*?) \\| `(.*?)`").FindAllStringSubmatch(section, -1)
	if len(rows) != len(cases) {
		t.Errorf("%d transforms have %d cases", len(rows), len(cases))
	}
	for _, row := range rows {
		name, entry, table := strings.ReplaceAll(row[1], "`", ""), row[2], "orders"
		if !strings.HasPrefix(entry, "name_from") {
			entry += ", name: orders"
		} else if name == "TimestampRouter" {
			table = "orders_2026"
		}
		t.Run(name, func(t *testing.T) {
			c, found := cases[name]
			if !found {
				t.Fatal("it has no case")
			}
			env := harness.New(t)
			env.DB.Exec(fmt.Sprintf(`CREATE TABLE %s (%s)`, table, c.columns))
			file := env.WriteFile("transform_test.yaml",
				fmt.Sprintf(`tests: [{name: it, records: [%s], expect: [{query: TABLE %s, rows: [%s]}]}]`, c.records, table, c.rows))
			env.Topics = []string{"shop.orders"}
			if strings.Contains(c.records, "topic: test") {
				env.Topics = append(env.Topics, "test")
			}
			env.Command("tables: [{"+entry+"}]", "test", file).ExpectExit(0)
		})
	}
}
