package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

const itemsPerOrder = 3

const transformSchema = `
CREATE TABLE orders (id bigint PRIMARY KEY, user_id bigint, country text, status text,
	amount numeric(12,2), gross numeric(12,2), large boolean, created_at timestamptz);
CREATE TABLE order_items (order_id bigint, line int, sku text, qty int, price numeric(12,2), total numeric(12,2),
	PRIMARY KEY (order_id, line))`

const transformConfig = `
tables:
  - name: orders
    where: value.status != "test"
    columns:
      user_id: value.customer.id
      country: value.customer.country
      gross: value.amount * 1.2
      large: value.amount > 500
  - name: order_items
    where: value.status != "test"
    each: value.items
    columns:
      order_id: value.id
      line: index
      total: item.qty * item.price
`

// transformWorkload filters out a tenth of its nested orders, computes three
// columns, and writes the items to a second table.
func transformWorkload() workload {
	return workload{
		name: "transform", schema: transformSchema, config: transformConfig,
		record: nestedRecord, expected: inserts(nestedRows).expected, ceiling: inserts(nestedRows).copyCeiling, divisor: 2,
	}
}

func nestedOrder(n int64) orders.Order {
	o := orders.New(n)
	if n%10 == 9 {
		o.Status = "test"
	}
	return o
}

func itemOf(o orders.Order, line int64) (sku string, qty, cents int64) {
	return "SKU-" + integer((o.UserID+line)%10_000), o.Qty + line, 1 + o.Cents/(line+2)
}

func nestedRecord(n int64, b []byte) broker.Record {
	o := nestedOrder(n)
	b = fmt.Appendf(b, `{"id":%d,"customer":{"id":%d,"country":"%s"},"status":"%s","amount":%s,"created_at":"%s","items":[`,
		o.ID, o.UserID, o.Country, o.Status, money(o.Cents), o.CreatedAt.Format(time.RFC3339Nano))
	for line := range int64(itemsPerOrder) {
		sku, qty, cents := itemOf(o, line)
		b = fmt.Appendf(b, `{"sku":"%s","qty":%d,"price":%s},`, sku, qty, money(cents))
	}
	return keyed(o, append(b[:len(b)-1], "]}"...))
}

func nestedRows(n int64, row rowFunc) {
	o := nestedOrder(n)
	if o.Status == "test" {
		return
	}
	gross, large := (o.Cents*12+5)/10, strconv.FormatBool(o.Cents > 500_00)[:1]
	row("orders", integer(o.ID), integer(o.UserID), o.Country, o.Status,
		money(o.Cents), money(gross), large, orders.Timestamp(o.CreatedAt))
	for line := range int64(itemsPerOrder) {
		sku, qty, cents := itemOf(o, line)
		row("order_items", integer(o.ID), integer(line), sku, integer(qty), money(cents), money(qty*cents))
	}
}
