//go:build ignore

// This program is built in a module of its own, so that Lockstep does not depend on River. It loads orders, and
// in the same transaction queues one job that reports on them, and one to review each order from a given amount.
package main

import (
	"context"
	"flag"
	"log"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/lockstep/lockstep/etl"
)

type Order struct {
	ID        int64     `json:"id"`
	UserID    int64     `json:"user_id"`
	Status    string    `json:"status"`
	Country   string    `json:"country"`
	Amount    float64   `json:"amount"`
	Qty       int       `json:"qty"`
	Paid      bool      `json:"paid"`
	CreatedAt time.Time `json:"created_at"`
	Note      string    `json:"note"`
}

type Report struct{ Orders, SumOfIDs int64 }

func (Report) Kind() string { return "report" }

type Review struct{ OrderID int64 }

func (Review) Kind() string { return "review" }

var (
	brokers    = flag.String("brokers", "", "Kafka's addresses")
	topic      = flag.String("topic", "", "the topic of orders")
	url        = flag.String("postgres", "", "the database's URL")
	reviewFrom = flag.Float64("review-from", 0, "the least amount that is reviewed")
	batch      = flag.Int("batch", 0, "the most records in a transaction")

	client *river.Client[pgx.Tx]
)

func main() {
	flag.Parse()
	log.Fatal(run(context.Background()))
}

func run(ctx context.Context) error {
	pool, err := etl.Postgres{URL: *url}.Connect(0)
	if err != nil {
		return err
	}
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	if client, err = river.NewClient(driver, &river.Config{}); err != nil {
		return err
	}
	pipeline, err := etl.New(pool, etl.Config{
		Group:   "orders",
		Kafka:   etl.Kafka{Brokers: strings.Split(*brokers, ","), Topics: []string{*topic}},
		Batch:   etl.Batch{MaxRecords: *batch},
		Tables:  []etl.Table{{Name: "orders"}},
		Handler: etl.Typed[Order]{Handle: load, Hook: enqueue},
	})
	if err != nil {
		return err
	}
	return pipeline.Run(ctx)
}

func load(_ context.Context, r *etl.Record[Order]) ([]etl.Row, error) {
	return []etl.Row{{Table: "orders", Value: &r.Value}}, nil
}

func enqueue(ctx context.Context, tx etl.Tx, records []*etl.Record[Order]) error {
	if _, err := client.InsertTx(ctx, tx, reportOn(records), nil); err != nil {
		return err
	}
	return enqueueReviews(ctx, tx, records)
}

func reportOn(records []*etl.Record[Order]) (report Report) {
	for _, r := range records {
		report.Orders++
		report.SumOfIDs += r.Value.ID
	}
	return report
}

func enqueueReviews(ctx context.Context, tx etl.Tx, records []*etl.Record[Order]) error {
	var jobs []river.InsertManyParams
	for _, r := range records {
		if r.Value.Amount >= *reviewFrom {
			jobs = append(jobs, river.InsertManyParams{Args: Review{OrderID: r.Value.ID}})
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	_, err := client.InsertManyFastTx(ctx, tx, jobs)
	return err
}
