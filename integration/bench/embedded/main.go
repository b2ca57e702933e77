// Embedded is the benchmark's user of the library. Its handler changes a field
// of each order, and its hook stores a receipt for each, or one job for them all.
// It leaves Go's garbage collector on its defaults, as most programs do.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"strings"
	"time"

	"github.com/lockstep/lockstep/etl"
)

type order struct {
	ID        int64       `json:"id"`
	UserID    int64       `json:"user_id"`
	Status    string      `json:"status"`
	Country   string      `json:"country"`
	Amount    json.Number `json:"amount"`
	Qty       int32       `json:"qty"`
	Paid      bool        `json:"paid"`
	CreatedAt time.Time   `json:"created_at"`
	Note      string      `json:"note"`
}

func main() {
	brokers := flag.String("brokers", "", "Kafka's address")
	topic := flag.String("topic", "", "the topic of orders")
	url := flag.String("postgres", "", "the database's URL")
	hook := flag.String("hook", "receipts", "what the hook stores: receipts, or a job")
	flag.Parse()
	handler := etl.Typed[order]{Handle: lowerCountry, Hook: storeReceipts}
	if *hook == "job" {
		handler.Hook = queueJob
	}

	log.Fatal(etl.Run(context.Background(), etl.Config{
		Group:    "bench",
		Kafka:    etl.Kafka{Brokers: []string{*brokers}, Topics: []string{*topic}},
		Postgres: etl.Postgres{URL: *url},
		Tables:   []etl.Table{{Name: "orders"}},
		Handler:  handler,
	}))
}

func lowerCountry(_ context.Context, r *etl.Record[order]) ([]etl.Row, error) {
	r.Value.Country = strings.ToLower(r.Value.Country)
	return []etl.Row{{Table: "orders", Value: &r.Value}}, nil
}

func queueJob(ctx context.Context, tx etl.Tx, records []*etl.Record[order]) error {
	var ids int64
	for _, r := range records {
		ids += r.Value.ID
	}
	_, err := tx.Exec(ctx, `INSERT INTO jobs (args) VALUES ($1)`, map[string]int64{"orders": int64(len(records)), "ids": ids})
	return err
}

func storeReceipts(ctx context.Context, tx etl.Tx, records []*etl.Record[order]) error {
	partitions, offsets := make([]int32, len(records)), make([]int64, len(records))
	for i, r := range records {
		partitions[i], offsets[i] = r.Partition, r.Offset
	}
	_, err := tx.Exec(ctx, `INSERT INTO receipts SELECT unnest($1::int[]), unnest($2::bigint[])`, partitions, offsets)
	return err
}
