package etl_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/lockstep/lockstep/etl"
)

type Order struct {
	ID       int64
	Total    json.Number
	PlacedAt time.Time
	Items    []Item `db:"-"`
}

type Item struct {
	OrderID int64
	SKU     string
}

func split(_ context.Context, r *etl.Record[Order]) ([]etl.Row, error) {
	order := r.Value
	if len(order.Items) == 0 {
		return nil, etl.Rejectf("no_items", "order %d has no items", order.ID)
	}
	rows := []etl.Row{{Table: "orders", Value: order}}
	for _, item := range order.Items {
		item.OrderID = order.ID
		rows = append(rows, etl.Row{Table: "items", Value: item})
	}
	return rows, nil
}

// This writes each order and its items, up to the topic's present end.
func ExampleRun() {
	ctx := context.Background()
	err := etl.Run(ctx, etl.Config{
		Group:    "orders",
		Kafka:    etl.Kafka{Brokers: []string{os.Getenv("KAFKA_BROKERS")}, Topics: []string{os.Getenv("TOPIC")}},
		Postgres: etl.Postgres{URL: os.Getenv("DATABASE_URL")},
		Tables:   []etl.Table{{Name: "orders"}, {Name: "items"}},
		Handler:  etl.Typed[Order]{Handle: split},
		Until:    etl.Latest(), // or else it runs until ctx ends
	})
	if err != nil {
		log.Fatal(err)
	}
}

// A handler is tested as the plain function that it is.
func ExampleRecord() {
	ctx := context.Background()
	rows, err := split(ctx, &etl.Record[Order]{Value: Order{ID: 7, Items: []Item{{SKU: "tea"}}}})
	fmt.Println(rows[1].Value, err)

	_, err = split(ctx, &etl.Record[Order]{})
	reject, _ := errors.AsType[*etl.Reject](err)
	fmt.Println(reject.Code)
	// Output:
	// {7 tea} <nil>
	// no_items
}

func ExampleRecord_DecodeKey() {
	var key struct{ OrderID int64 }
	err := (&etl.Record[*Order]{Key: []byte(`{"order_id":7}`)}).DecodeKey(&key)
	fmt.Println(key.OrderID, err)
	// Output: 7 <nil>
}
