// Embedded is the benchmark's user of the library. Its transform changes a field
// of each order, and its hook stores a receipt for each. It leaves Go's garbage
// collector on its defaults, as most programs do.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"strings"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
)

func main() {
	brokers := flag.String("brokers", "", "Kafka's address")
	topic := flag.String("topic", "", "the topic of orders")
	url := flag.String("postgres", "", "the database's URL")
	flag.Parse()

	pool, err := etl.Postgres{URL: *url}.Connect(0)
	if err != nil {
		log.Fatal(err)
	}
	pipeline, err := etl.New(pool, etl.Config{
		Group:     "bench",
		Kafka:     etl.Kafka{Brokers: []string{*brokers}, Topics: []string{*topic}},
		Tables:    []etl.Table{{Name: "orders"}},
		Transform: lowerCountry,
		Hook:      storeReceipts,
		Logger:    slog.Default(),
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(pipeline.Run(context.Background()))
}

func lowerCountry(_ context.Context, m *etl.Message) error {
	order, err := m.Value()
	if err != nil {
		return err
	}
	m.SetValue(transform.With(order, transform.Field("country", strings.ToLower(order.Field("country").Text))))
	return nil
}

func storeReceipts(ctx context.Context, tx etl.Tx, records []record.Record) error {
	partitions, offsets := make([]int32, len(records)), make([]int64, len(records))
	for i, r := range records {
		partitions[i], offsets[i] = r.Partition, r.Offset
	}
	_, err := tx.Exec(ctx, `INSERT INTO receipts SELECT unnest($1::int[]), unnest($2::bigint[])`, partitions, offsets)
	return err
}
