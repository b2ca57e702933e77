package etl_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/mail"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/txsink/table"
)

// This copies a topic of JSON orders into the table orders, up to the topic's
// present end. Without Until it would run until ctx ends.
func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	pipeline, err := etl.New(pool, etl.Config{
		Group:  "orders",
		Kafka:  etl.Kafka{Brokers: []string{os.Getenv("KAFKA_BROKERS")}, Topics: []string{os.Getenv("TOPIC")}},
		Tables: []etl.Table{{Name: "orders", Mode: "upsert"}},
		Until:  source.Latest(),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := pipeline.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// New needs no server, and reports every fault at once.
func ExampleNew() {
	_, err := etl.New(nil, etl.Config{
		Kafka:  etl.Kafka{Brokers: []string{"localhost:9092"}, Topics: []string{"orders"}},
		Tables: []etl.Table{{Name: "orders", Mode: "upset"}},
	})
	fmt.Println(errors.Is(err, etl.ErrSetup))
	for fault := range strings.Lines(err.Error()) {
		setting, _, _ := strings.Cut(fault, ":")
		fmt.Println(setting)
	}
	// Output:
	// true
	// group
	// tables.0.mode
}

// This transform checks and changes each value, and leaves the rest to the mapping.
func ExampleTransform() {
	config := exampleConfig()
	config.Tables = []etl.Table{{Name: "users", Mode: "upsert"}}
	config.Transform = func(_ context.Context, m *etl.Message) error {
		user, err := m.Value()
		if err != nil || user.Kind == record.Absent { // a tombstone
			return err
		}
		address, err := mail.ParseAddress(user.Field("email").Text)
		if err != nil {
			return record.Rejectf("bad_email", "email: %v", err)
		}
		m.SetValue(transform.With(user, transform.Field("email", address.Address)))
		return nil
	}
	run(config)
}

// This transform makes the rows itself: one for each word of a record.
func ExampleTransform_emit() {
	config := exampleConfig()
	config.Tables = []etl.Table{{Name: "words", Mode: "aggregate", Aggregate: map[string]table.Function{"uses": table.Count}}}
	config.Transform = func(_ context.Context, m *etl.Message) error {
		m.Skip() // so that a record with no words does not reach the mapping
		for word := range strings.FieldsSeq(string(m.Record.Value)) {
			m.Emit("words", transform.Field("word", word))
		}
		return nil
	}
	run(config)
}

// This hook queues one job for each record, exactly once.
func ExampleHook() {
	config := exampleConfig()
	config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
		payloads := make([][]byte, len(records))
		for i, r := range records {
			payloads[i] = r.Value
		}
		_, err := tx.Exec(ctx, `INSERT INTO jobs (payload) SELECT unnest($1::bytea[])`, payloads)
		return err
	}
	run(config)
}

// A label lets several pipelines share one registry.
func ExampleConfig_logsAndMetrics() {
	config := exampleConfig()
	config.Tables = []etl.Table{{Name: "orders"}}
	config.Logger = slog.Default()
	config.Metrics = prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": config.Group}, prometheus.DefaultRegisterer)
	run(config)
}

func exampleConfig() etl.Config {
	return etl.Config{
		Group: "example",
		Kafka: etl.Kafka{Brokers: []string{os.Getenv("KAFKA_BROKERS")}, Topics: []string{os.Getenv("TOPIC")}},
		Until: source.Latest(),
	}
}

func run(config etl.Config) {
	pool, err := etl.Postgres{URL: os.Getenv("DATABASE_URL")}.Connect(config.Workers)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	pipeline, err := etl.New(pool, config)
	if err == nil {
		err = pipeline.Run(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}
