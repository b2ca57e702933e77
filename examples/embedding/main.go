// Embedding stores records such as "kitchen=21.5" as rows, exactly once.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/transform"
)

var config = etl.Config{
	Group:  "readings",
	Kafka:  etl.Kafka{Brokers: []string{os.Getenv("KAFKA_BROKERS")}, Topics: []string{os.Getenv("TOPIC")}},
	Tables: []etl.Table{{Name: "readings"}},
	Transform: func(_ context.Context, m *etl.Message) error {
		sensor, celsius, _ := strings.Cut(string(m.Record.Value), "=")
		m.Emit("readings", transform.Field("sensor", sensor), transform.Field("celsius", celsius))
		return nil
	},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	pool, err := etl.Postgres{URL: os.Getenv("DATABASE_URL")}.Connect(0)
	pipeline, faults := etl.New(pool, config)
	if err = errors.Join(err, faults); err == nil {
		err = pipeline.Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}
