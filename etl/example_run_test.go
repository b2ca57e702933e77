package etl_test

import (
	"context"
	"errors"
	"log"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// These examples have no Output, since `go test` would run them without servers.
func TestExamplesThatNeedServers(t *testing.T) {
	for _, c := range []struct {
		name    string
		example func()
		ddl     string
		records []string
		query   string
		want    []string
	}{
		{
			"package", Example, `CREATE TABLE orders (id int PRIMARY KEY, status text)`,
			[]string{`{"id":1,"status":"new"}`, `{"id":1,"status":"paid"}`},
			`TABLE orders`, []string{"1|paid"},
		},
		{
			"handler", ExampleRun, `CREATE TABLE orders (id int, total numeric, placed_at timestamptz); CREATE TABLE items (order_id int, sku text)`,
			[]string{`{"id":1,"total":1.50,"placed_at":"2026-03-01T10:00:00Z","items":[{"sku":"tea"}]}`, `{"id":2}`},
			`SELECT orders.*, items.*, code FROM orders, items, kafka_dead_letters`, []string{"1|1.50|2026-03-01 10:00:00+00|1|tea|no_items"},
		},
		{
			"transform", ExampleTransform, `CREATE TABLE users (id int PRIMARY KEY, email text)`,
			[]string{`{"id":1,"email":"Ada <ada@example.com>"}`, `{"id":2,"email":"bo"}`},
			`SELECT users.*, code FROM users, kafka_dead_letters`, []string{"1|ada@example.com|bad_email"},
		},
		{
			"emit", ExampleTransform_emit, `CREATE TABLE words (word text PRIMARY KEY, uses int)`,
			[]string{"tea for two", " ", "two for two"},
			`SELECT words.*, skipped FROM words, kafka_offsets ORDER BY 1`, []string{"for|2|1", "tea|1|1", "two|3|1"},
		},
		{
			"hook", ExampleHook, `CREATE TABLE jobs (payload bytea)`,
			[]string{"a", "b"},
			`TABLE jobs ORDER BY 1`, []string{`\x61`, `\x62`},
		},
		{
			"logs and metrics", ExampleConfig_logsAndMetrics, `CREATE TABLE orders (id int)`,
			[]string{`{"id":1}`},
			`TABLE orders`, []string{"1"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			env := harness.New(t)
			env.DB.Exec(c.ddl)
			topic := env.Topic(1)
			topic.Send(c.records...)
			t.Setenv("DATABASE_URL", env.DatabaseURL)
			t.Setenv("KAFKA_BROKERS", env.Brokers)
			t.Setenv("TOPIC", topic.Name)
			c.example()
			env.DB.Expect(c.query, c.want...)
		})
	}
}

func TestTheManualQuotesTheExamples(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	examples := read("example_test.go") + read("example_typed_test.go") + read("../integration/river/program.go")
	blocks := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(read("../docs/library.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(examples, block[1]) {
			t.Errorf("no example has this code of the manual: %s", block[1])
		}
	}
}

func TestAHoldIsLoggedByDefault(t *testing.T) {
	env := harness.New(t)
	env.Topic(1).Send(`{}`)
	var logged strings.Builder
	log.SetOutput(&logged) // where slog's default logger writes
	defer log.SetOutput(os.Stderr)
	err := etl.Run(t.Context(), etl.Config{
		Group:    env.Group,
		Kafka:    etl.Kafka{Brokers: strings.Split(env.Brokers, ","), Topics: env.Topics},
		Postgres: etl.Postgres{URL: env.DatabaseURL},
		Handler:  etl.Typed[Order]{Hook: func(context.Context, etl.Tx, []*etl.Record[Order]) error { return errors.New("out of order") }},
		Until:    etl.Latest(),
	})
	if !errors.Is(err, etl.ErrHeld) || !regexp.MustCompile(`partition held.*out of order`).MatchString(logged.String()) {
		t.Errorf("got %v, and the log:\n%s", err, &logged)
	}
}
