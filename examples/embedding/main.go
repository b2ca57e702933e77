// Embedding stores records such as "kitchen=21.5" as rows, exactly once.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/lockstep/lockstep/etl"
)

type reading struct{ Sensor, Celsius string }

func parse(_ context.Context, r *etl.Record[string]) ([]etl.Row, error) {
	sensor, celsius, _ := strings.Cut(r.Value, "=")
	return []etl.Row{{Table: "readings", Value: reading{sensor, celsius}}}, nil
}

var config = etl.Config{
	Group:    "readings",
	Kafka:    etl.Kafka{Brokers: []string{os.Getenv("KAFKA_BROKERS")}, Topics: []string{os.Getenv("TOPIC")}},
	Postgres: etl.Postgres{URL: os.Getenv("DATABASE_URL")},
	Format:   etl.Format{Value: "text"},
	Tables:   []etl.Table{{Name: "readings"}},
	Handler:  etl.Typed[string]{Handle: parse},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := etl.Run(ctx, config); err != nil {
		log.Fatal(err)
	}
}
